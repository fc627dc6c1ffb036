"""What a JPEG file did to its frame: the tables and the chroma subsampling."""

import io
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy.ndimage import spline_filter1d

BLOCK = 8
# JFIF's luma and chroma from red, green and blue, less the constant.
TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_PILLOW_SUBSAMPLING = {(1, 1): "4:4:4", (1, 2): "4:2:2", (2, 2): "4:2:0"}


@dataclass(frozen=True)
class Jpeg:
    tables: np.ndarray  # (3, 8, 8): each plane's quantiser steps, in 255ths of full scale
    subsampling: tuple[int, int]  # of the chroma, in lines and in samples
    is_rgb: bool = False  # its planes are the colours themselves
    phase: tuple[int, int] = (0, 0)  # lines and samples of the first blocks that lie before the frame

    @property
    def planes(self) -> np.ndarray:
        """planes = this @ rgb."""
        return np.eye(3) if self.is_rgb else TO_YCC

    @property
    def can_recode(self) -> bool:
        return max(self.subsampling) <= 2

    def mirrored(self, shape: tuple[int, int], axes: tuple[bool, bool]) -> "Jpeg":
        """Along a mirrored axis the block that the frame does not fill comes first."""
        lines, samples = -np.array(shape) % np.multiply(BLOCK, self.subsampling) * axes
        return replace(self, phase=(int(lines), int(samples)))

    def transposed(self) -> "Jpeg":
        return Jpeg(self.tables.swapaxes(1, 2), self.subsampling[::-1], self.is_rgb, self.phase[::-1])

    def recode(self, values: np.ndarray) -> np.ndarray:
        """decoder(encoder(values)) of equation 15, by libjpeg, for (lines, samples, 3) from 0 to 1."""
        if self.subsampling not in _PILLOW_SUBSAMPLING:
            return self.transposed().recode(values.swapaxes(0, 1)).swapaxes(0, 1)
        file = io.BytesIO()
        Image.fromarray(to_bytes(values)).save(
            file,
            "JPEG",
            qtables=self.tables.reshape(3, -1).tolist(),
            subsampling=_PILLOW_SUBSAMPLING[self.subsampling],
            keep_rgb=self.is_rgb,
        )
        return np.asarray(Image.open(file), np.float32) / 255


def pool(plane: np.ndarray, factors: tuple[int, int]) -> np.ndarray:
    """The mean of each cell of so many lines and samples."""
    plane = np.pad(
        plane, [(0, -size % factor) for size, factor in zip(plane.shape, factors, strict=True)], "edge"
    )
    return plane.reshape(-1, factors[0], plane.shape[1] // factors[1], factors[1]).mean(axis=(1, 3))


def as_stored(plane: np.ndarray, factors: tuple[int, int]) -> np.ndarray:
    """A decoded plane as its file holds it. libjpeg's doubling, once pooled, blurs as a quadratic spline."""
    plane = pool(plane, factors)
    for axis, factor in enumerate(factors):
        if factor == 2 == max(factors):
            plane = spline_filter1d(plane, 2, axis, mode="reflect")
    return plane


def to_bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(255 * np.clip(values, 0, 1)).astype(np.uint8)
