"""Three bands as a PNG image."""

import io

import numpy as np
from PIL import Image

from ...common.cube.nodata import holds_data, is_measured

QUICKLOOK_SIDES = 4096, 1024  # the most lines and samples; a larger scene is thinned
THUMBNAIL_SIDES = 128, 128
MISSING = (140, 44, 90), (58, 34, 50)  # the stripes across lines that have not come
MASKED = 40, 200, 240  # blended into masked pixels
_STRETCH = 3, 99  # percentiles; dropouts in one band would tint the whole picture


def steps_of(lines: int, samples: int, sides: tuple[int, int]) -> tuple[int, int]:
    across = -(-samples // sides[1])
    return max(across, -(-lines // sides[0])), across


def as_floats(samples: np.ndarray, nodata: float | None) -> np.ndarray:
    return np.where(holds_data(samples, nodata), samples.astype(float), np.nan)


@np.errstate(all="ignore")
def png_of(image: np.ndarray, missing: np.ndarray | None = None, mask: np.ndarray | None = None) -> bytes:
    """NaN is transparent. `missing` marks rows, and `mask` pixels."""
    pixels = np.zeros((*image.shape[:2], 4), np.uint8)
    for channel in range(3):
        values = image[:, :, channel]
        if len(usual := values[is_measured(values, None)]):
            low, high = np.percentile(usual, _STRETCH)
            low, high = (low, high) if high > low else (usual.min(), usual.max())
            pixels[:, :, channel] = np.nan_to_num(255 * (values - low) / (high - low)).clip(0, 255).round()
            pixels[np.isfinite(values), 3] = 255
    if mask is not None:
        pixels[mask, :3] = (pixels[mask, :3] + np.array(MASKED)) // 2
    if missing is not None:
        (rows,), width = np.nonzero(missing), max(2, image.shape[1] // 60)
        stripes = (rows[:, None] + np.arange(image.shape[1])) // width % 2
        pixels[rows, :, :3], pixels[rows, :, 3] = np.array(MISSING)[stripes], 255
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "png", compress_level=1)
    return png.getvalue()
