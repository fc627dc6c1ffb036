"""What the user asks of the encoder."""

from dataclasses import dataclass, field
from pathlib import Path

from ..common.base.threads import count_threads
from ..common.errors import OptionError
from ..common.fidelity import Fidelity


@dataclass(frozen=True)
class Effort:
    sample_pixels: int  # that a segment's spectrum is fitted to
    probe_blocks: int
    style_groups: int  # of the probe, on which each component's style is chosen
    trellis: bool
    step_factor: float  # a plain step with the same error, in its steps
    bit_price: float  # squared plain steps of error that a component has to remove with each bit
    component_bits: float  # a pixel, that a component must be worth for the time it takes
    indifference: float  # share of the error that the last components must remove for more to be tried
    searches: bool  # for the base and the predictor that make a residual smallest


EFFORTS = {
    "fast": Effort(8192, 32, 1, False, 1.0, 0.125, 0.2, 0.004, False),
    "best": Effort(65536, 64, 2, True, 0.63, 0.11, 0.0, 0.0, True),
}


@dataclass(frozen=True)
class Settings:
    fidelity: Fidelity = field(default_factory=Fidelity)
    effort: str = "fast"
    model: Path | None = None  # a file from `cubelink train`; None is the shipped model
    threads: int | None = None  # None is every core. The stream does not depend on it.

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise OptionError(f"the effort must be {' or '.join(EFFORTS)}, and {self.effort!r} was given")
        count_threads(self.threads)
