"""A scene's size and quality at one setting, and the settings that suit a scene."""

import math
from dataclasses import dataclass

import numpy as np

from ...common.cube.nodata import is_measured
from ...common.cube.scene import Scene

_BOUND_SHARES = (0.001, 0.003, 0.01, 0.03)  # of the samples' RMS
_SAMPLED = 1_000_003  # a prime, so that every band has its share


@dataclass(frozen=True)
class Point:
    mode: str
    value: float  # what was asked for
    weighted: bool
    bytes: int
    rate: float
    ratio: float
    snr: float
    max_error: float
    mean_angle: float  # radians
    rx_correlation: float
    anomalies_kept: float
    classes_kept: float
    target_correlation: float
    targets_kept: float

    @property
    def option(self) -> str:
        """What asks for this kind of point, less its value."""
        option = self.mode if self.mode == "lossless" else f"--{self.mode.replace('_', '-')}"
        return f"weighted {option}" if self.weighted else option


def root_mean_square(scene: Scene) -> float:
    values = scene.cube[is_measured(scene.cube, scene.nodata)]
    values = values[:: 1 + len(values) // _SAMPLED].astype(np.float64)
    return math.sqrt(np.mean(values**2)) if len(values) else 0


def usual_bounds(scene: Scene) -> list[float]:
    """Round error bounds that suit the scene's units."""
    rms = root_mean_square(scene)
    bounds = {float(f"{share * rms:.0e}") for share in _BOUND_SHARES}
    return sorted({bound if scene.cube.dtype.kind == "f" else math.ceil(bound) for bound in bounds} - {0})
