"""Verbatim samples to and from a strip, as runs of one value."""

import numpy as np

from .simd.jit import inline, kernel


@inline
def _marked(pattern: np.ndarray, bands: np.ndarray) -> int:
    count = 0
    for band in range(len(pattern)):
        bands[count] = band
        count += pattern[band]
    return count


@kernel
def collect_runs(
    strip: np.ndarray,
    spans: np.ndarray,
    patterns: np.ndarray,
    bands: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
) -> int:
    """The samples that each span of pixels marks, as runs of one value. Gives the number of runs."""
    runs = seen = 0
    for span in range(len(spans)):
        count = _marked(patterns[span], bands)
        for pixel in range(spans[span, 0], spans[span, 1]):
            samples = strip[pixel // strip.shape[1], pixel % strip.shape[1]]
            for at in range(count):
                if runs == 0 or samples[bands[at]] != values[np.uint64(runs - 1)]:
                    values[runs], ends[max(runs - 1, 0)], runs = samples[bands[at]], seen + at, runs + 1
            seen += count
    ends[runs - 1] = seen
    return runs


@kernel
def spread_runs(
    strip: np.ndarray,
    spans: np.ndarray,
    patterns: np.ndarray,
    bands: np.ndarray,
    values: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Put them back. No run is empty, and the last ends with the last sample."""
    run = seen = 0
    for span in range(len(spans)):
        count = _marked(patterns[span], bands)
        for pixel in range(spans[span, 0], spans[span, 1]):
            samples = strip[pixel // strip.shape[1], pixel % strip.shape[1]]
            for at in range(count):
                if seen + at == ends[np.uint64(run)]:
                    run += 1
                samples[bands[at]] = values[np.uint64(run)]
            seen += count
