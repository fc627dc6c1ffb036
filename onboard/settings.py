"""What the user asks of the encoder."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..common.base.threads import count_threads
from ..common.container.header import MAX_RATES
from ..common.errors import OptionError
from ..common.fidelity import Fidelity, Mode, numbers_of

EFFORT_NAMES = ("fast", "best")
LINK_LAYERS = (0.05, 0.25, 1.0)  # of a scene that is sent, unless the user says otherwise


@dataclass(frozen=True)
class Settings:
    """Plain values, so that a spool can keep them. Lists and arrays become tuples, and a name a Path."""

    fidelity: Fidelity = field(default_factory=Fidelity)
    effort: str = "fast"
    model: Path | None = None  # a file from `cubelink train`; None is the shipped model
    threads: int | None = None  # None is every core. The stream does not depend on it.
    weights: Literal["noise"] | tuple[float, ...] | None = None  # what each band's error is multiplied by
    layers: tuple[float, ...] = ()  # bits a sample at which the stream can be cut
    mask_above: tuple[tuple[float, float], ...] = ()  # nanometres and a value: pixels above all are masked
    saturation: float | None = None  # None looks for samples that pile up at 2**n - 1

    def __post_init__(self) -> None:
        if not isinstance(self.fidelity, Fidelity):
            raise OptionError(f"the fidelity must come from Fidelity.of, and {self.fidelity!r:.80} was given")
        if self.effort not in EFFORT_NAMES:
            raise OptionError(
                f"the effort must be {' or '.join(EFFORT_NAMES)}, and {self.effort!r} was given"
            )
        if not isinstance(self.model, str | Path | None):
            raise OptionError(f"the model must be the path of a file, and {self.model!r:.80} was given")
        count_threads(self.threads)
        plain = {
            "model": Path(self.model) if self.model else None,
            "weights": self._weights(),
            "layers": _layers(self.layers),
            "mask_above": _thresholds(self.mask_above),
            "saturation": None if self.saturation is None else _finite(self.saturation, "saturation", 1)[0],
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)

    def _weights(self) -> str | tuple[float, ...] | None:
        if self.weights is None:
            return None
        if self.fidelity.mode == Mode.SAMPLING_RATE:
            raise OptionError("a sampling rate treats every band alike, and so takes no weights")
        if isinstance(self.weights, str):
            if self.weights != "noise":
                raise OptionError(
                    f"the weights are 'noise' or a number for each band, and not {self.weights!r}"
                )
            return self.weights
        weights = _finite(self.weights, "weight")
        if not any(weights) or min(weights) < 0:
            raise OptionError("the weights must be 0 or more, and not all 0")
        return weights


def _finite(given: object, name: str, count: int | None = None) -> tuple[float, ...]:
    numbers = numbers_of(given, name)
    if not all(map(math.isfinite, numbers)) or count not in (None, len(numbers)):
        raise OptionError(f"the {name} must be a finite number, and {given!r:.80} was given")
    return numbers


def _layers(given: object) -> tuple[float, ...]:
    rates = tuple(sorted(set(_finite(() if given is None else given, "rate of a layer"))))
    if len(rates) > MAX_RATES or min(rates, default=1) <= 0:
        raise OptionError(f"layers take up to {MAX_RATES} rates above 0 bits a sample, and not {given!r:.80}")
    return rates


def _thresholds(given: object) -> tuple[tuple[float, float], ...]:
    numbers = _finite(list(given.items()) if isinstance(given, dict) else given, "threshold of a mask")
    if len(numbers) % 2:
        raise OptionError(f"a mask's thresholds are pairs of nanometres and a value, and not {given!r:.80}")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))
