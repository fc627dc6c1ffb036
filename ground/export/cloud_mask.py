"""The cloud mask that stands beside a decoded cube, in the cube's own format."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...common.base.outputs import Output
from ...common.cube.georeference import map_fields
from ...common.formats.envi import Layout
from .product import Product
from .writers import cube_files, writer_of

MEANING = "1 where the pixel was masked, and so has only its preview"


def mask_files(cube: Path) -> list[Path]:
    return cube_files(Path(f"{cube_files(cube)[0].with_suffix('')}.cloud.mask{cube.suffix}"))


def write_mask(outputs: Sequence[Output], cube: Path, product: Product, pieces: Iterable[np.ndarray]) -> None:
    """Fill an output for each of `mask_files`, from runs of (lines, samples)."""
    layout = Layout((*product.layout.shape[:2], 1), np.dtype(np.uint8), "bsq")
    fields = {"description": f"{{{MEANING}}}"} | map_fields(product.fields)
    writer_of(cube).write(
        outputs, Product(layout, fields, (piece[..., None].view(np.uint8) for piece in pieces))
    )
