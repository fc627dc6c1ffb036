"""How a frame's numbers stand for light."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Encoding:
    """A straight toe and then a power, as in IEC 61966-2-1. Both go on beyond 0 and 1."""

    name: str
    power: float
    lift: float
    toe: float  # the slope below the knee
    knee: float  # in light

    def encode(self, light: np.ndarray) -> np.ndarray:
        curved = (1 + self.lift) * np.maximum(light, self.knee) ** (1 / self.power) - self.lift
        return np.where(light > self.knee, curved, self.toe * light)

    def decode(self, values: np.ndarray) -> np.ndarray:
        knee = self.toe * self.knee
        curved = ((np.maximum(values, knee) + self.lift) / (1 + self.lift)) ** self.power
        return np.where(values > knee, curved, values / self.toe)

    def slope(self, values: np.ndarray) -> np.ndarray:
        """Of the values against the light."""
        step = 1e-3
        return step / (self.decode(values + step / 2) - self.decode(values - step / 2))


LINEAR = Encoding("linear", 1.0, 0.0, 1.0, 0.0)
SRGB = Encoding("srgb", 2.4, 0.055, 12.92, 0.0031308)
GAMMA = Encoding("gamma 2.2", 2.2, 0.0, 32.0, 32.0 ** (-2.2 / 1.2))  # the toe is Adobe RGB's
ENCODINGS = {encoding.name: encoding for encoding in (LINEAR, SRGB, GAMMA)}
