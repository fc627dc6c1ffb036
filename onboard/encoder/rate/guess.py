"""The step that a fidelity will come to, before anything is transformed."""

import numpy as np

from ....common.fidelity import Mode
from ..klt import step_for
from ..segment import Segment

_SPATIAL_GAIN = 5  # times finer that a rate's step usually is, as neighbouring pixels have much in common
PREVIEW_RATE = 0.053  # bits a sample, at most, unless layers are asked for


def expected_power(segment: Segment, variances: np.ndarray, mean: np.ndarray) -> float:
    """Of a pixel, in squared steps of the grid."""
    return float(variances.sum() + np.square(mean + np.float64(segment.grid.offset)).sum())


def expected_step(segment: Segment, variances: np.ndarray, mean: np.ndarray) -> float:
    """For components with these variances."""
    fidelity = segment.header.fidelity
    if fidelity.mode == Mode.SNR:
        return step_for(
            variances, error=expected_power(segment, variances, mean) * 10 ** (-fidelity.value / 10)
        )
    rate = fidelity.value if fidelity.mode == Mode.RATE else PREVIEW_RATE
    return step_for(variances, rate * segment.bands / 8) / _SPATIAL_GAIN
