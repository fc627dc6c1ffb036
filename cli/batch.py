"""Many files at once: each input gets an output in a folder, and a bad one does not stop the others."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from typer import Exit

from ..common.errors import CubelinkError, InputError, OutputError
from .console import warn
from .status import EXPECTED, FAILED, INCOMPLETE, explain

_Source = TypeVar("_Source", Path, str)


def names_folder(target: str) -> bool:
    return target.endswith(("/", os.sep)) or os.path.isdir(target)


def holds_cubes(source: Path) -> bool:
    """Whether it is a folder of inputs. A Zarr store is one input."""
    from ..common.formats import is_store

    return source.is_dir() and not is_store(source)


def files_in(sources: Sequence[Path], suffixes: Sequence[str]) -> list[Path]:
    """The files, with each folder replaced by those in it that have one of the suffixes."""
    files = []
    for source in sources:
        if not holds_cubes(source):
            files.append(source)
            continue
        found = [path for path in source.iterdir() if path.suffix.lower() in suffixes and path.name[0] != "."]
        if not found:
            raise InputError(f"{source} holds no {' or '.join(suffixes)} file")
        files += sorted(found)
    return files


def run_batch(
    sources: Sequence[_Source],
    folder: Path,
    suffix: str,
    work: Callable[[_Source, Path], bool],
    main_file: Callable[[_Source], Path] = Path,
) -> None:
    """`work` makes one output, and says whether it is whole. `main_file` is the file that names a source."""
    folder.mkdir(parents=True, exist_ok=True)
    scenes: dict[str, tuple[_Source, Path]] = {}
    for source in sources:
        main = Path(source)
        with suppress(CubelinkError):  # `work` will say so
            main = main_file(source)
        scenes.setdefault(os.path.realpath(main), (source, folder / f"{main.stem}{suffix}"))
    written: dict[str, _Source] = {}
    failed, incomplete = [], []
    for source, target in scenes.values():
        try:
            if earlier := written.get(target.name.casefold()):
                raise OutputError(f"{source} would take the name {target}, which {earlier} has. Rename one.")
            if not work(source, target):
                incomplete.append(source)
            written[target.name.casefold()] = source
        except EXPECTED as error:
            warn(f"cubelink: {explain(error)}")
            failed.append(source)
    for paths, verdict in ((incomplete, "are incomplete"), (failed, "failed")):
        if paths:
            warn(f"cubelink: {len(paths)} of {len(scenes)} {verdict}:")
        for path in paths:
            warn(f"  {path}")
    if failed or incomplete:
        raise Exit(FAILED if failed else INCOMPLETE)
