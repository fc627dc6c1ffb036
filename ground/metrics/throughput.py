"""How fast a codec is on one cube at one setting, and what it gives."""

import math
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Speed:
    seconds: float
    samples_per_second: float
    lines_per_second: float

    @classmethod
    def of(cls, shape: tuple[int, ...], seconds: float) -> "Speed":
        return cls(seconds, math.prod(shape) / seconds, shape[0] / seconds)


@dataclass(frozen=True)
class Throughput:
    cube: str
    shape: tuple[int, ...]
    codec: str  # cubelink, or a peer
    mode: str
    value: float  # what was asked for
    threads: int
    bytes: int
    rate: float
    ratio: float
    snr: float
    max_error: float
    encode: Speed
    decode: Speed
    link: Speed | None = None
    peak_bytes: dict[str, int] = field(default_factory=dict)  # by command

    @property
    def setting(self) -> str:
        return self.mode if self.mode == "lossless" else f"--{self.mode.replace('_', '-')} {self.value:g}"
