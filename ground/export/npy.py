"""Writing a cube's samples, a piece at a time, as .npy."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...common.base.outputs import Output
from .envi import write_samples
from .product import Product


def write(outputs: Sequence[Output], product: Product) -> None:
    (output,), layout, lead = outputs, product.layout, io.BytesIO()
    description = {"descr": layout.dtype.str, "fortran_order": False, "shape": layout.shape}
    np.lib.format.write_array_header_1_0(lead, description)
    output.write(lead.getvalue())
    write_samples(output, replace(layout, interleave="bip", offset=lead.tell()), product.pieces)
