"""Opening a cube's file as a scene, whose samples stay on the disk until they are used."""

import os
from pathlib import Path

from .base.inputs import check_file, naming, reading
from .container.packets import MAGIC
from .cube.fields import nodata_of
from .cube.scene import Scene
from .errors import InputError
from .formats import FORMATS, read_format
from .formats.choice import Choice
from .formats.envi import DATA_SUFFIXES, data_file, header_candidates, read_header
from .formats.raw import map_scene
from .formats.signatures import identify

CUBE_SUFFIXES = (".hdr", *FORMATS)  # of the one file by which each cube in a folder is known


def open_scene(path: str | Path, nodata: float | None = None, choice: Choice | None = None) -> Scene:
    """The scene in a file, or in an ENVI pair named by either file. `nodata` overrides the file's."""
    path, choice = Path(path), choice or Choice()
    with reading(path):
        *headers, data = scene_files(path)
        if not headers:
            return read_format(data, nodata, choice)
        choice.check((), f"{path} (ENVI)")
        layout, fields = read_header(headers[0])
        if nodata is None:
            with naming(headers[0]):
                nodata = nodata_of(fields)
        return map_scene(data, headers[0].name, layout, fields, nodata)


def scene_files(path: str | Path) -> list[Path]:
    """The files of the scene that `path` names: a header and its data file, or one of another format."""
    path = Path(path)
    check_file(path)
    if path.suffix.lower() in FORMATS:
        return [path]
    return [path, data_file(path)] if path.suffix.lower() == ".hdr" else [_header_file(path), path]


def is_stream(path: Path) -> bool:
    """Whether a file is a .clk stream, by its name or its first bytes."""
    if path.suffix.lower() == ".clk":
        return True
    if not os.path.isfile(path) or path.suffix.lower() in DATA_SUFFIXES:
        return False
    with reading(path), path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _header_file(data: Path) -> Path:
    if is_stream(data):
        raise InputError(f"{data} is a cubelink stream, not a cube. `cubelink decode` makes a cube of it.")
    headers = header_candidates(data)
    if not headers:
        with reading(data):
            known = identify(data)
        raise InputError(
            f"{data}: {known}"
            if known
            else f"{data} has no ENVI header ({data.with_suffix('.hdr').name}) beside it,"
            f" and its suffix is none of {', '.join(FORMATS)}"
        )
    return headers[0]
