"""What can be asked of a reconstruction."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from ...common.errors import OptionError
from .diffusion.schedule import CROWDING, STEPS

SAMPLERS = ("posterior", "simple", "noise", "jpeg")
MAX_SAMPLES = 256


@dataclass(frozen=True)
class Sampling:
    """None is the preset's own."""

    sampler: str = SAMPLERS[0]
    steps: int | None = None
    samples: int | None = None
    noise: float | None = None  # of the frame, in full scales; None estimates it
    seed: int = 0
    weights: Path | None = None
    network: bool = True  # or else the Gaussian prior alone
    crowding: float = CROWDING
    corrected: Container[int] = range(STEPS + 1)  # the times at which the frame corrects the walk

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise OptionError(f"the sampler is one of {', '.join(SAMPLERS)}, and not {self.sampler!r}")
        if self.steps is not None and not 2 <= self.steps <= STEPS:
            raise OptionError(f"the steps must be 2 to {STEPS:,}, and {self.steps:,} was given")
        if self.samples is not None and self.samples not in range(2, MAX_SAMPLES + 1, 2):
            raise OptionError(
                f"samples come in pairs, 2 to {MAX_SAMPLES} in all, and {self.samples} was given"
            )
        if self.noise is not None and not 0 <= self.noise <= 0.5:
            raise OptionError(
                f"the noise is a share of full scale up to 0.5, such as 0.005, and not {self.noise:g}"
            )
        if self.seed < 0:
            raise OptionError(f"the seed cannot be negative, and {self.seed} was given")
