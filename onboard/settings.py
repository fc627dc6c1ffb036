"""What the user asks of the encoder."""

from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import OptionError
from ..common.fidelity import Fidelity

EFFORTS = ("fast", "best")


@dataclass(frozen=True)
class Settings:
    fidelity: Fidelity = field(default_factory=Fidelity)
    effort: str = "fast"
    model: Path | None = None  # a file from `cubelink train`; None is the shipped model
    threads: int | None = None  # None is every core. The stream does not depend on it.

    def __post_init__(self) -> None:
        if self.effort not in EFFORTS:
            raise OptionError(f"the effort must be {' or '.join(EFFORTS)}, and {self.effort!r} was given")
