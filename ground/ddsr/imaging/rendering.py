"""The frame that a camera would have taken of a cube, and how near an estimate comes to that cube."""

import io
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from .jpeg import to_bytes

NOISE = 0.005
QUALITY = 75
_DARKEST = 1e-3  # of the peak: MRAE divides by no less


def photograph(light: np.ndarray, noise: float = NOISE, quality: int = QUALITY, seed: int = 0) -> bytes:
    """A linear JPEG file with 4:2:0 colours. As in a camera, the noise comes before the coding."""
    file, random = io.BytesIO(), np.random.default_rng(seed)
    pixels = np.stack([to_bytes(line + noise * random.standard_normal(line.shape)) for line in light])
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return file.getvalue()


@dataclass
class Score:
    """The paper's three measures (equations 16 to 18), summed a piece at a time."""

    peak: float = 1.0
    count: int = 0
    relative: float = 0.0
    squared: float = 0.0

    def add(self, truth: np.ndarray, estimate: np.ndarray) -> "Score":
        known = ~np.isnan(truth + estimate)
        errors = np.abs(estimate - truth)[known].astype(np.float64) / self.peak
        self.count += errors.size
        self.relative += float(np.sum(errors / np.maximum(np.abs(truth[known]) / self.peak, _DARKEST)))
        self.squared += float(errors @ errors)
        return self

    def figures(self) -> dict[str, float]:
        rmse = math.sqrt(self.squared / self.count)
        return {"mrae": self.relative / self.count, "rmse": rmse, "psnr": -20 * math.log10(rmse or 1e-300)}
