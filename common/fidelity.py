"""How faithful a stream has to be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from .errors import OptionError


@dataclass(frozen=True)
class Fidelity:
    mode: str = "lossless"  # or "rate", "snr", "max_error", "sampling_rate"
    values: tuple[float, ...] = ()  # one, except that a maximum error may have one for each band

    def __post_init__(self) -> None:
        if self.mode == "lossless" and not self.values:
            return
        if self.mode not in _RANGES:
            raise OptionError(f"{self.mode!r} is no mode of coding")
        name = self.mode.replace("_", " ")
        if not self.values or (len(self.values) > 1 and self.mode != "max_error"):
            raise OptionError(f"the {name} takes one number, and {len(self.values)} were given")
        wanted, holds = _RANGES[self.mode]
        for value in self.values:
            if not (math.isfinite(value) and holds(value)):
                raise OptionError(f"the {name} must be {wanted}, and {value:g} was given")

    @classmethod
    def of(
        cls,
        rate: float | None = None,
        snr: float | None = None,
        max_error: float | Sequence[float] | np.ndarray | None = None,
        sampling_rate: float | None = None,
    ) -> "Fidelity":
        """The fidelity that at most one of these options asks for. None of them means lossless."""
        options: dict[str, Any] = dict(rate=rate, snr=snr, max_error=max_error, sampling_rate=sampling_rate)
        given = {mode: value for mode, value in options.items() if value is not None}
        if len(given) > 1:
            raise OptionError(f"give only one of {' and '.join(given)}".replace("_", " "))
        if not given:
            return cls()
        ((mode, value),) = given.items()
        values = np.asarray(value, object).ravel().tolist()
        if not all(isinstance(number, Real) and not isinstance(number, bool) for number in values):
            raise OptionError(f"the {mode.replace('_', ' ')} must be a number, and {value!r} was given")
        if mode == "max_error" and values and not any(values):
            return cls()
        return cls(mode, tuple(map(float, values)))

    @property
    def value(self) -> float:
        return max(self.values, default=0.0)

    def __str__(self) -> str:
        if self.mode == "lossless":
            return self.mode
        unit = {"rate": " bits a sample", "snr": " dB"}.get(self.mode, "")
        by_band = " (set for each band)" if len(self.values) > 1 else ""
        return f"{self.mode.replace('_', ' ')} {self.value:g}{unit}{by_band}"


_RANGES = {
    "rate": ("above 0 bits a sample", lambda value: value > 0),
    "snr": ("above 0 dB", lambda value: value > 0),
    "max_error": ("0 or more", lambda value: value >= 0),
    "sampling_rate": ("above 0 and at most 1", lambda value: 0 < value <= 1),
}
