"""Compiled kernels on the disk.

numba's own cache fails on a file that a power cut has left short, ignores a folder that is read-only, and
misses edits to a callee in another file. Here each kernel is one file with a checksum, named by all that
its code depends on.
"""

import logging
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

import numba
import platformdirs
import xxhash
from numba.core import caching, compiler, serialize

_KERNELS = __name__.rsplit(".", 2)[0]
_CHECKSUM_BYTES = 8


def cache_folder() -> Path:
    return Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("cubelink"))


@cache
def _source_hash(name: str) -> bytes:
    """Of a module, and of the kernels' modules that it imports."""
    module = sys.modules[name]
    source = Path(str(module.__file__)).read_text(encoding="utf-8")
    imported = [
        resolve_name(own, module.__package__) for own in re.findall(r"(?m)^from (\S+) import", source)
    ]
    hashes = [_source_hash(own) for own in imported if own.startswith(_KERNELS)]
    return xxhash.xxh3_64_digest(b"".join([source.encode(), *hashes]))


@cache
def _announce() -> None:
    folder = cache_folder()
    nearest = next(own for own in (folder, *folder.absolute().parents) if os.path.exists(own))
    outlook = (
        "Later runs reuse them."
        if os.path.isdir(nearest) and os.access(nearest, os.W_OK)
        else f"{folder} cannot be written, so every run will: fill it first with `cubelink compile`."
    )
    logging.getLogger("cubelink").info("Compiling kernels for this processor. %s", outlook)


class KernelCache(caching.NullCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def _path(self, arguments: Any, codegen: Any) -> Path:
        function = self._function
        build = numba.__version__, sys.implementation.cache_tag, bool(numba.config.BOUNDSCHECK)
        key = _source_hash(function.__module__), arguments, codegen.magic_tuple(), build
        return cache_folder() / f"{function.__name__}-{xxhash.xxh3_128_hexdigest(repr(key).encode())}.kernel"

    def load_overload(self, arguments: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = self._path(arguments, context.codegen()).read_bytes()
        except OSError:
            stored = b""
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum == xxhash.xxh3_64_digest(payload):
            return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _announce()
        return None

    def save_overload(self, arguments: Any, compiled: Any) -> None:
        path, payload = self._path(arguments, compiled.codegen), serialize.dumps(compiled._reduce())
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(xxhash.xxh3_64_digest(payload) + payload)
            draft.replace(path)
        except OSError:  # the kernel still runs, and the next run compiles it again
            if os.path.exists(draft):
                draft.unlink()
