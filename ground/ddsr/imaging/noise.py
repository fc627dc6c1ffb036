"""How noisy a frame is."""

import math

import numpy as np

from ..frames import Frame
from .jpeg import as_stored, pool

_SIDE = 1024  # of the part that is looked at
_ALIGNMENT = 4  # that part starts with a cell of the subsampled colours
_MOST = 0.03  # few cameras are noisier, so more is taken for the scene's own grain
_MEDIAN_OF_NORMAL = 0.6745


def estimate_noise(frame: Frame) -> float:
    """The deviation, in full scales, of the noise that the file has kept.

    A scene's finest detail has few colours, and noise has all. So it is measured in the weakest colour of
    the finest diagonal detail.
    """
    starts = np.maximum(np.subtract(frame.shape, _SIDE), 0) // (2 * _ALIGNMENT) * _ALIGNMENT
    if frame.jpeg:
        starts += np.minimum(
            -np.array(frame.jpeg.phase) % frame.jpeg.subsampling, np.subtract(frame.shape, 1)
        )
    part = [slice(start, start + _SIDE) for start in starts]
    values, factors = frame.values(*part), frame.jpeg.subsampling if frame.jpeg else (1, 1)
    spoilt = frame.blanks(*part) | ((values == 0) | (values == 1)).any(axis=2)
    if frame.jpeg:
        luma, *chromas = np.moveaxis(values @ frame.jpeg.planes.T, 2, 0)
        planes = [pool(luma, factors), *(as_stored(chroma, factors) for chroma in chromas)]
        values, spoilt = (
            np.stack(planes, axis=2) @ np.linalg.inv(frame.jpeg.planes).T,
            pool(spoilt, factors) > 0,
        )
    values[spoilt] = np.nan
    detail = (np.diff(np.diff(values, axis=0), axis=1) / 2).reshape(-1, 3)
    detail = detail[~np.isnan(detail[:, 0])]
    rounding = frame.quantum / math.sqrt(12)
    if len(detail) < 16:
        return rounding
    weakest = np.linalg.eigh(detail.T @ detail)[1][:, 0]
    noise = np.median(np.abs(detail @ weakest)) / _MEDIAN_OF_NORMAL * math.sqrt(math.prod(factors))
    return float(np.clip(noise, rounding, _MOST))
