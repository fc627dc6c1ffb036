"""Opening a cube's file as a memory-mapped scene."""

import os
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError

import numpy as np

from .envi import DATA_SUFFIXES, Layout, read_header
from .errors import InputError
from .fields import has_classes, nodata_of
from .inputs import check_file, naming, reading
from .layouts import AXES
from .packets import MAGIC
from .scene import MAX_MARGIN_BYTES, Scene, check_dtype, check_shape


def open_scene(path: str | Path, nodata: float | None = None) -> Scene:
    """The scene in a .npy file, or in an ENVI pair named by either file. `nodata` overrides the header's."""
    path = Path(path)
    with reading(path):
        *header, data = scene_files(path)
        return _open_envi(header[0], data, nodata) if header else replace(_open_npy(data), nodata=nodata)


def scene_files(path: str | Path) -> list[Path]:
    """The files of the scene that `path` names: a header and its data file, or one .npy file."""
    path = Path(path)
    check_file(path)
    match path.suffix.lower():
        case ".npy":
            return [path]
        case ".hdr":
            return [path, _data_file(path)]
    return [_header_file(path), path]


def data_candidates(header: Path) -> list[Path]:
    """The files beside a header that a reader could take for its data, in the order that it would try."""
    suffixes = ("", *DATA_SUFFIXES)
    return [found for suffix in suffixes for found in _spellings(header.with_suffix(""), suffix)]


def header_candidates(data: Path) -> list[Path]:
    """The same for the header of a data file."""
    return _spellings(data, ".hdr") + _spellings(data.with_suffix(""), ".hdr")


def is_stream(path: Path) -> bool:
    """Whether a file is a .clk stream, by its name or its first bytes."""
    if path.suffix.lower() == ".clk":
        return True
    if not os.path.isfile(path) or path.suffix.lower() in DATA_SUFFIXES:
        return False
    with reading(path), path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _spellings(stem: Path, suffix: str) -> list[Path]:
    """The first of a suffix's spellings that names a file."""
    paths = (Path(f"{stem}{spelling}") for spelling in (suffix, suffix.upper(), suffix.title()))
    return [path for path in paths if os.path.isfile(path)][:1]


def _header_file(data: Path) -> Path:
    if is_stream(data):
        raise InputError(f"{data} is a cubelink stream, not a cube. `cubelink decode` makes a cube of it.")
    headers = header_candidates(data)
    if not headers:
        raise InputError(
            f"{data} is not a .npy file, and has no ENVI header ({data.with_suffix('.hdr').name}) beside it"
        )
    return headers[0]


def _data_file(header: Path) -> Path:
    layout, _ = read_header(header)
    candidates = data_candidates(header)
    if not candidates:
        raise InputError(
            f"{header} has no data file beside it, such as {header.stem}.img."
            " If it has another suffix, name it in place of the header."
        )
    fitting = [path for path in candidates if path.stat().st_size >= layout.end] or candidates[:1]
    if len(fitting) > 1:
        names = " or ".join(path.name for path in fitting)
        raise InputError(f"the data of {header} could be {names}. Name that file in place of the header.")
    return fitting[0]


def _open_envi(header: Path, data: Path, nodata: float | None) -> Scene:
    layout, fields = read_header(header)
    _check_size(header, data, layout)
    if nodata is None:
        with naming(header):
            nodata = nodata_of(fields)
    whole = np.memmap(data, np.uint8, "r")
    samples = np.ndarray(layout.file_shape, layout.dtype, whole, layout.offset)
    return Scene(
        samples.transpose(np.argsort(AXES[layout.interleave])),
        fields,
        layout.interleave,
        nodata,
        has_classes(fields),
        whole[: layout.offset].tobytes(),
        whole[layout.end :].tobytes(),
    )


def _check_size(header: Path, data: Path, layout: Layout) -> None:
    size = data.stat().st_size
    sizes = f"{data} holds {size:,} bytes, but {header.name} describes {layout.end:,} ({layout})"
    if size < layout.end:
        raise InputError(f"{sizes}. Was the copy cut short?")
    if layout.offset + size - layout.end > MAX_MARGIN_BYTES:
        raise InputError(f"{sizes}. At most {MAX_MARGIN_BYTES:,} may be other than samples.")


def _open_npy(path: Path) -> Scene:
    try:
        cube = np.asarray(np.lib.format.open_memmap(path, "r"))
    except (ValueError, OverflowError, TypeError, SyntaxError, TokenError) as error:  # its header is Python
        raise InputError(f"{path} is cut short, or is not a .npy array of numbers ({error})") from None
    if cube.ndim not in (2, 3):
        raise InputError(f"{path} has the shape {cube.shape}, and a cube is (lines, samples, bands)")
    cube = np.atleast_3d(cube)
    with naming(path):
        check_shape(*cube.shape)
        check_dtype(cube.dtype)
    return Scene(cube)
