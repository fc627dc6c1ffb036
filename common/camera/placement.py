"""Where a frame lies on its cube."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from ..cube.fields import braced, number_text, numbers_of
from .curves import Array

LEAST_SCALE, MOST_SCALE = 1.0, 8.0
MOST_ROTATION = 10.0  # degrees
Offset = tuple[float, float]


@dataclass(frozen=True)
class Placement:
    """Positions are in lines and samples from an image's outer corner, so a pixel's centre is at a half."""

    offset: Offset = (0, 0)  # of the frame's corner, in the cube
    scale: float = 1.0  # the frame's pixels along one of the cube's
    rotation: float = 0.0  # degrees by which the frame lies anticlockwise on the cube, as both are shown

    @classmethod
    def of(cls, fields: dict[str, str]) -> "Placement | None":
        """From the header of an estimate, if it had a guide."""
        if not (offset := numbers_of(fields, "cubelink offset", 2)):
            return None
        (scale,) = numbers_of(fields, "cubelink scale", 1) or [1.0]
        (rotation,) = numbers_of(fields, "cubelink rotation", 1) or [0.0]
        is_sound = scale > 0 and np.isfinite([*offset, scale, rotation]).all()
        return cls((offset[0], offset[1]), scale, rotation) if is_sound else None

    def __str__(self) -> str:
        offset = f"offset {self.offset[0]:.2f},{self.offset[1]:.2f}"
        return f"{offset}, scale {self.scale:.4f} and rotation {self.rotation:.2f} degrees"

    def fields(self) -> dict[str, str]:
        return {
            "cubelink offset": braced(map(number_text, self.offset)),
            "cubelink scale": number_text(self.scale),
            "cubelink rotation": number_text(self.rotation),
        }

    @property
    def step(self) -> complex:
        """In the cube, as lines + samples j, from one line of the frame to the next."""
        return cmath.rect(1 / self.scale, math.radians(self.rotation))

    def to_cube(self, lines: Array, samples: Array) -> tuple[Array, Array]:
        place = complex(*self.offset) + self.step * (lines + 1j * samples)
        return place.real, place.imag

    def to_frame(self, lines: Array, samples: Array) -> tuple[Array, Array]:
        place = (lines + 1j * samples - complex(*self.offset)) / self.step
        return place.real, place.imag
