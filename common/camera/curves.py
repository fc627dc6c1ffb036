"""How a frame's numbers stand for light."""

from dataclasses import dataclass
from typing import Any, TypeVar

Array = TypeVar("Array", bound=Any)  # numpy's or PyTorch's


@dataclass(frozen=True)
class Encoding:
    """A straight toe and then a power, as in IEC 61966-2-1. Both go on beyond 0 and 1."""

    name: str
    power: float
    lift: float
    toe: float  # the slope below the knee
    knee: float  # in light

    def encode(self, light: Array) -> Array:
        rise = light.clip(min=self.knee) ** (1 / self.power) - self.knee ** (1 / self.power)
        return self.toe * light.clip(max=self.knee) + (1 + self.lift) * rise

    def decode(self, values: Array) -> Array:
        bend = self.toe * self.knee
        rise = (values.clip(min=bend) - bend) / (1 + self.lift)
        return (
            values.clip(max=bend) / self.toe
            + (rise + self.knee ** (1 / self.power)) ** self.power
            - self.knee
        )


LINEAR = Encoding("linear", 1.0, 0.0, 1.0, 0.0)
SRGB = Encoding("srgb", 2.4, 0.055, 12.92, 0.0031308)
GAMMA = Encoding("gamma 2.2", 2.2, 0.0, 32.0, 32.0 ** (-2.2 / 1.2))  # the toe is Adobe RGB's
ENCODINGS = {encoding.name: encoding for encoding in (LINEAR, SRGB, GAMMA)}
