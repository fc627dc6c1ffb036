"""Samples that lie in a file as they are, memory-mapped."""

from pathlib import Path

import numpy as np

from ..cube.fields import has_classes
from ..cube.interleave import AXES
from ..cube.scene import MAX_MARGIN_BYTES, Scene
from ..errors import InputError
from .envi import Layout


def map_scene(data: Path, header: str, layout: Layout, fields: dict[str, str], nodata: float | None) -> Scene:
    """`header` names what the layout came from."""
    size = data.stat().st_size
    sizes = f"{data} holds {size:,} bytes, but {header} describes {layout.end:,} ({layout})"
    if size < layout.end:
        raise InputError(f"{sizes}. Was the copy cut short?")
    if layout.offset + size - layout.end > MAX_MARGIN_BYTES:
        raise InputError(f"{sizes}. At most {MAX_MARGIN_BYTES:,} may be other than samples.")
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
