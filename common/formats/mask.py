"""Images that only masks come as."""

from pathlib import Path

import numpy as np

from ..base.inputs import check_file, naming
from .signatures import blaming

SUFFIXES = (".npy", ".png")  # a mask may have types that a cube may not, such as bool


def read_image(path: Path) -> np.ndarray:
    """As (lines, samples, bands). A colour picture has one band, zero where it is black or clear."""
    check_file(path)
    kind = path.suffix.lower()[1:]
    with naming(path), blaming(path, kind):
        if kind == "npy":
            return np.atleast_3d(np.lib.format.open_memmap(path, "r"))
        from PIL import Image

        with Image.open(path, formats=["PNG"]) as image:
            pixels = np.atleast_3d(np.asarray(image.convert("RGBA") if len(image.getbands()) > 1 else image))
    return (
        pixels[:, :, :3].any(axis=2, keepdims=True) & (pixels[:, :, 3:] > 0)
        if pixels.shape[2] > 1
        else pixels
    )
