"""Writing a cube, a piece at a time, as ENVI or .npy, and finding the writer of any other format."""

import io
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from ...common.base.extras import require
from ...common.base.outputs import Output, write_behind
from ...common.cube.interleave import as_stored
from ...common.errors import OptionError, OutputError
from ...common.files import data_candidates, header_candidates
from ...common.formats import FORMATS
from ...common.formats.envi import DATA_SUFFIXES, Layout, format_header

# Modules of this package with a function `write`, which load their library.
LIBRARY_WRITERS = {".tif": "geotiff", ".tiff": "geotiff", ".nc": "netcdf"}


def cube_files(target: Path) -> list[Path]:
    """The files that a cube named `target` takes: its data file, then any header."""
    suffix = target.suffix.lower()
    if suffix == ".npy" or suffix in LIBRARY_WRITERS:
        return [target]
    if suffix in DATA_SUFFIXES:
        return [target, target.with_suffix(".hdr")]
    if suffix != ".hdr":
        raise OptionError(
            f"name the output {target.stem or 'OUT'}.hdr for ENVI, or .tif, .nc or .npy, or name a folder"
            f" as in out/, and not {target}"
        )
    stem = target.with_suffix("")
    return [stem if stem.suffix.lower() in DATA_SUFFIXES else target.with_suffix(".img"), target]


def check_unshadowed(files: list[Path]) -> None:
    """Refuse a header and a data file of which readers would pair either with another file."""
    data, header = files[0], files[-1]
    if data == header:
        return
    order = ["", *DATA_SUFFIXES]

    def rank(path: Path) -> int:
        return order.index(path.name.removeprefix(header.stem).lower())

    for other in data_candidates(header):
        if rank(other) < rank(data) and not (os.path.exists(data) and other.samefile(data)):
            raise OutputError(f"{other} would be taken for the data of {header}. Choose another name.")
    for other in header_candidates(data)[:1]:
        if other.stem == data.name != header.stem:
            raise OutputError(f"{other} would be taken for the header of {data}. Choose another name.")


def library_writer(target: Path) -> Callable[..., None] | None:
    if not (module := LIBRARY_WRITERS.get(target.suffix.lower())):
        return None
    require(f"writing {target}", *FORMATS[target.suffix.lower()].needs)
    write: Callable[..., None] = import_module(f".{module}", __package__).write
    return write


def sidecars(cube: Path) -> list[Path]:
    """What GDAL has noted of an earlier file of this name, and would believe of the new one too."""
    paths = (Path(f"{cube}{suffix}") for suffix in (".aux.xml", ".ovr", ".msk"))
    return [path for path in paths if os.path.isfile(path)]


def write_npy(output: Output, layout: Layout, pieces: Iterable[np.ndarray]) -> None:
    lead = io.BytesIO()
    description = {"descr": layout.dtype.str, "fortran_order": False, "shape": layout.shape}
    np.lib.format.write_array_header_1_0(lead, description)
    output.write(lead.getvalue())
    _write_samples(output, replace(layout, interleave="bip", offset=lead.tell()), pieces)


def write_envi(
    data: Output,
    header: Output,
    layout: Layout,
    fields: dict[str, str],
    pieces: Iterable[np.ndarray],
    margins: tuple[bytes, bytes] = (b"", b""),
) -> None:
    dtype = np.dtype("<i2") if layout.dtype == np.int8 else layout.dtype  # ENVI has no signed byte
    layout = replace(layout, dtype=dtype, offset=len(margins[0]))
    header.write(format_header(layout, fields))
    data.write(margins[0])
    _write_samples(data, layout, pieces)
    data.write(margins[1], layout.end)


def _write_samples(output: Output, layout: Layout, pieces: Iterable[np.ndarray]) -> None:
    line = 0

    def write(piece: np.ndarray) -> None:
        nonlocal line
        stored = as_stored(piece, layout.interleave, layout.dtype)
        # Consecutive lines are one run of the file, or in BSQ one run in each band.
        runs = stored.reshape(layout.shape[2] if layout.interleave == "bsq" else 1, -1).view(np.uint8)
        line_bytes = runs.shape[1] // len(piece)
        for number, run in enumerate(runs):
            output.write(run.data, layout.offset + (number * layout.shape[0] + line) * line_bytes)
        line += len(piece)

    write_behind(pieces, write)
