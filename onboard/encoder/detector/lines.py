"""Some of a segment's lines, as the survey and the estimate read them."""

import numpy as np

from ..saturation import is_full_scale
from ..segment import Segment

_MOST_HOT = 3  # saturated samples of a pixel, up to which they are blamed on hot elements and not on light


def read_lines(
    segment: Segment, lines: np.ndarray, columns: slice | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(line, sample, band) on the grid, and which pixels are whole. An element that never has data is 0."""
    samples = segment.lines[lines, columns]
    if not any(strip.nodata for strip in segment.strips):
        return placed(segment, samples), np.ones(samples.shape[:2], bool)
    missing = ~segment.is_valid(samples)
    whole = ~(missing & ~missing.all(0)).any(2) & ~missing.all(2)
    return placed(segment, np.where(missing, 0, samples)) * ~missing, whole


def read_line(segment: Segment, line: int) -> np.ndarray:
    """(sample, band) on the grid, in the order that it has in memory. What has no data is 0."""
    samples = segment.lines[line]
    if not segment.strips[line // segment.header.strip_lines].nodata:
        return segment.grid.place(samples).astype(np.float32, copy=False)
    valid = segment.is_valid(samples)
    return placed(segment, np.where(valid, samples, 0)) * valid


def placed(segment: Segment, samples: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(segment.grid.place(np.ascontiguousarray(samples)), np.float32)


def saturation_in(segment: Segment, pixels: np.ndarray) -> float:
    """On the grid, or infinite if none of them has reached it."""
    grid, level = segment.grid, segment.settings.saturation
    largest = float(pixels.max(initial=grid.low))
    if level is None:
        return largest if is_full_scale((largest + grid.offset) * grid.step) else np.inf
    return level if largest >= (level := level / grid.step - grid.offset) else np.inf


def unsaturated(pixels: np.ndarray, level: float) -> np.ndarray:
    """(line, sample): the pixels that light has not saturated. Stuck elements do not count."""
    if level == np.inf or np.count_nonzero(full := pixels >= level) <= _MOST_HOT:
        return np.ones(pixels.shape[:2], bool)
    full &= ~full.all(0)
    return np.asarray(full.view(np.uint8).sum(2, np.uint16) <= _MOST_HOT)
