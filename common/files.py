"""Opening a cube's file as a scene, whose samples stay on the disk until they are used."""

import os
from pathlib import Path

import numpy as np

from .base.inputs import check_file, naming, reading
from .container.packets import MAGIC
from .cube.fields import nodata_of
from .cube.nodata import holds_data
from .cube.scene import Scene
from .errors import InputError
from .formats import FORMATS, format_of, is_store, read_format
from .formats.choice import Choice
from .formats.envi import DATA_SUFFIXES, data_file, header_candidates, read_header
from .formats.mask import SUFFIXES as MASK_SUFFIXES
from .formats.mask import read_image
from .formats.raw import raw_scene
from .formats.request import Request
from .formats.signatures import identify

CUBE_SUFFIXES = (".hdr", *FORMATS)  # of the one file by which each cube in a folder is known
_MASK_LINES = 256  # read at a time


def open_scene(
    path: str | Path,
    nodata: float | None = None,
    choice: Choice | None = None,
    *,
    mapped: bool = True,
    scratch: Path | None = None,
) -> Scene:
    """The scene in a file, or in an ENVI pair named by either file. `nodata` overrides the file's.

    Raw samples are `mapped` into memory, which is quickest, but a file cut meanwhile kills the process.
    Chunks that are too tall for memory are unpacked in the folder `scratch`, or else in the system's.
    """
    path, choice = Path(path), choice or Choice()
    with reading(path):
        *headers, data = scene_files(path)
        if not headers and (kind := format_of(data)):
            return read_format(kind, Request(data, kind.name, nodata, choice, mapped, scratch))
        if not headers:
            raise InputError(
                f"{path} is a cubelink stream, not a cube. `cubelink decode` makes a cube of it."
            )
        choice.check((), f"{path} (ENVI)")
        layout, fields = read_header(headers[0])
        if nodata is None:
            with naming(headers[0]):
                nodata = nodata_of(fields)
        request = Request(data, "ENVI", nodata, choice, mapped, scratch)
        return raw_scene(request, headers[0].name, layout, fields)


def scene_files(path: str | Path) -> list[Path]:
    """The files of the scene that `path` names: a header and its data file, or one of another format."""
    path = Path(path)
    if is_store(path):
        return [path]
    check_file(path)
    if path.suffix.lower() in FORMATS or is_stream(path):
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


def open_mask(path: str | Path, shape: tuple[int, ...]) -> np.ndarray:
    """An image of one band, as bools for a cube of this shape: true where it holds data other than zero."""
    path, nodata = Path(path), None
    if path.suffix.lower() in MASK_SUFFIXES:
        image = read_image(path)
    else:
        scene = open_scene(path)
        image, nodata = scene.cube, scene.nodata
    if image.shape != (*shape[:2], 1) or image.dtype.kind not in "biuf":
        raise InputError(
            f"{path} is {' x '.join(map(str, image.shape))}, {image.dtype.name}, and a mask for this cube is"
            f" {shape[0]} lines x {shape[1]} samples x 1 band of numbers"
        )
    mask = np.empty(shape[:2], bool)
    for start in range(0, len(mask), _MASK_LINES):
        lines = image[start : start + _MASK_LINES][:, :, 0]
        mask[start : start + _MASK_LINES] = (lines != 0) & holds_data(lines, nodata)
    return mask
