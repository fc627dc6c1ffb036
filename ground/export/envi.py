"""Writing a cube, a piece at a time, as ENVI."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...common.base.outputs import Output, write_behind
from ...common.cube.fields import TRANSFORM, lookup
from ...common.cube.interleave import as_stored
from ...common.formats.envi import Layout, format_header
from .product import Product

_log = logging.getLogger(__name__)


def write(outputs: Sequence[Output], product: Product) -> None:
    (data, header), product = outputs, product.masked()
    if lookup(product.fields, TRANSFORM):
        _log.warning(
            f"only cubelink can place {header.path.name}: ENVI has no sheared grids. Decode to .tif."
        )
    write_envi(data, header, product.layout, product.fields, product.pieces, product.margins)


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
    write_samples(data, layout, pieces)
    data.write(margins[1], layout.end)


def write_samples(output: Output, layout: Layout, pieces: Iterable[np.ndarray]) -> None:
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
