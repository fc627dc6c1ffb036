"""How faithful a stream has to be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from numbers import Real
from typing import Any

import numpy as np

from .errors import OptionError


class Mode(StrEnum):
    """A stream names its mode by its place here."""

    LOSSLESS = "lossless"
    RATE = "rate"
    SNR = "snr"
    MAX_ERROR = "max_error"
    SAMPLING_RATE = "sampling_rate"
    WITHIN_NOISE = "within_noise"

    @property
    def words(self) -> str:
        return self.replace("_", " ")

    @property
    def is_bounded(self) -> bool:
        """Whether a residual holds the error within a bound for each band."""
        return self in (Mode.MAX_ERROR, Mode.WITHIN_NOISE)

    @property
    def has_residual(self) -> bool:
        return self.is_bounded or self == Mode.LOSSLESS

    @property
    def layers(self) -> int:
        """That a stream has unless others are asked for."""
        return 3 if self.has_residual else 1 if self == Mode.SAMPLING_RATE else 2


_RANGES = {
    Mode.RATE: ("above 0 bits a sample", lambda value: value > 0),
    Mode.SNR: ("above 0 dB", lambda value: value > 0),
    Mode.MAX_ERROR: ("0 or more", lambda value: value >= 0),
    Mode.SAMPLING_RATE: ("above 0 and at most 1", lambda value: 0 < value <= 1),
    Mode.WITHIN_NOISE: ("above 0", lambda value: value > 0),
}


def numbers_of(value: object, name: str) -> tuple[float, ...]:
    """An option's number, or its list or array of numbers."""
    values = np.asarray(value, object).ravel().tolist()
    if not all(isinstance(number, Real) and not isinstance(number, bool) for number in values):
        raise OptionError(f"the {name} must be a number, and {value!r:.80} was given")
    return tuple(map(float, values))


@dataclass(frozen=True)
class Fidelity:
    mode: Mode = Mode.LOSSLESS
    values: tuple[float, ...] = ()  # one, except that a maximum error may have one for each band

    def __post_init__(self) -> None:
        if self.mode not in list(Mode):
            raise OptionError(f"{self.mode!r} is no mode of coding")
        object.__setattr__(self, "mode", mode := Mode(self.mode))
        count = len(self.values)
        if count != (mode != Mode.LOSSLESS) and not (count and mode == Mode.MAX_ERROR):
            wanted = "no number" if mode == Mode.LOSSLESS else "one number"
            raise OptionError(f"the {mode.words} takes {wanted}, and {count} were given")
        for value in self.values:
            wanted, holds = _RANGES[mode]
            if not (math.isfinite(value) and holds(value)):
                raise OptionError(f"the {mode.words} must be {wanted}, and {value:g} was given")

    @classmethod
    def of(
        cls,
        rate: float | None = None,
        snr: float | None = None,
        max_error: float | Sequence[float] | np.ndarray | None = None,
        sampling_rate: float | None = None,
        within_noise: float | None = None,
    ) -> "Fidelity":
        """The fidelity that at most one of these options asks for. None of them means lossless."""
        options: list[Any] = [rate, snr, max_error, sampling_rate, within_noise]
        given = {mode: value for mode, value in zip(_RANGES, options, strict=True) if value is not None}
        if len(given) > 1:
            raise OptionError(f"give only one of {' and '.join(mode.words for mode in given)}")
        if not given:
            return cls()
        ((mode, value),) = given.items()
        values = numbers_of(value, mode.words)
        return cls() if mode == Mode.MAX_ERROR and values and not any(values) else cls(mode, values)

    @property
    def value(self) -> float:
        return max(self.values, default=0.0)

    def __str__(self) -> str:
        if self.mode == Mode.LOSSLESS:
            return self.mode.words
        unit = {Mode.RATE: " bits a sample", Mode.SNR: " dB"}.get(self.mode, "")
        by_band = " (set for each band)" if len(self.values) > 1 else ""
        return f"{self.mode.words} {self.value:g}{unit}{by_band}"
