"""Fail if one side imports the other, or if either imports the command line."""

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

FORBIDDEN = {
    "common": {"cli", "ground", "onboard"},
    "ground": {"cli", "onboard"},
    "onboard": {"cli", "ground"},
}


def imports(path, package):
    """The line and full name of each import, those inside functions too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((node.lineno, f"{module}.{alias.name}") for alias in node.names)


def crossings(root):
    for side, others in FORBIDDEN.items():
        for path in sorted((root / side).rglob("*.py")):
            relative = path.relative_to(root)
            for line, name in imports(path, ".".join(("cubelink", *relative.parent.parts))):
                if name.removeprefix("cubelink.").partition(".")[0] in others:
                    yield f"{relative}:{line}: {side} must not import {name}"


if __name__ == "__main__":
    sys.exit("\n".join(crossings(Path.cwd())) or None)
