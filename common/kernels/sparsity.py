"""Turning a basis so that its observations are sparse, which the KLT's are not. No part of the format."""

import numpy as np

from .simd.jit import inline, kernel
from .simd.memory import load, store
from .simd.vectors import LANES, cast, fma, total

_SOFTENING = 1.0  # squared steps, below which an observation's size hardly changes its bits
_CURVATURE = 1.3  # between 0, which is safe and slow, and Newton's 2, which a sample makes unsteady
_MOST_ANGLE = 0.4  # radians, in one turn


@inline
def _turn(rows: np.ndarray, first: int, second: int, angle: float) -> None:
    cosine, sine = (1 - angle**2 / 4) / (1 + angle**2 / 4), angle / (1 + angle**2 / 4)
    for at in range(0, rows.shape[1], LANES):
        x, y = load(rows, first, at), load(rows, second, at)
        store(fma(y, sine, x * cosine), rows, first, at)
        store(fma(x, -sine, y * cosine), rows, second, at)


@kernel
def sparsify(observations: np.ndarray, rotation: np.ndarray, sweeps: int, reach: int) -> None:
    """Jacobi sweeps towards the least sum of log(1 + y**2), which stands for the bits.

    `observations` is (component, any), in steps. Each is turned with the next `reach`, as is `rotation`.
    """
    for _ in range(sweeps):
        for first in range(len(observations)):
            for second in range(first + 1, min(first + 1 + reach, len(observations))):
                slope = curvature = cast(0, np.float32)
                for at in range(0, observations.shape[1], LANES):
                    x, y = load(observations, first, at), load(observations, second, at)
                    xx, yy = fma(x, x, _SOFTENING), fma(y, y, _SOFTENING)
                    both = 1 / (xx * yy)
                    u, v = yy * both, xx * both
                    slope = fma(x * y, v - u, slope)
                    p, q, uy, vx = x * x * u, y * y * v, y * y * u, x * x * v
                    curvature += fma(fma(p, uy, q * vx), -_CURVATURE, uy + vx - p - q)
                bend = max(total(curvature), abs(total(slope)) / _MOST_ANGLE, 1.0)
                _turn(observations, first, second, total(slope) / bend)
                _turn(rotation, first, second, total(slope) / bend)
