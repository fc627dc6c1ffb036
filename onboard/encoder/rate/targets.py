"""What a segment has to land on: a number of bytes, or a squared error."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ....common.container.header import Header
from ....common.container.packets import Key
from ..coded import CodedSegment
from ..klt import step_for
from ..progress import Ledger
from ..segment import Segment
from ..strip import CodedStrip
from .estimate import Estimate


@dataclass(frozen=True)
class _Window:
    """The value must not pass `most`, and should not stay under `least`."""

    least: float
    most: float

    @property
    def aim(self) -> float:
        return (self.least + self.most) / 2


@dataclass(frozen=True)
class RateTarget(_Window):
    """Bytes that a segment adds to a file."""

    SIGN: ClassVar[int] = -1  # of the change, as the step grows
    header: Header
    ledger: Ledger  # before it

    def fixed(self, bodies: Mapping[Key, int]) -> float:
        return self.ledger.after(bodies).size(self.header) - self.ledger.size(self.header)

    def of(self, coded: CodedSegment) -> float:
        return self.fixed(coded.sizes)

    def of_strip(self, coded: CodedStrip) -> float:
        return coded.size

    def curve(self, estimate: Estimate) -> np.ndarray:
        return estimate.size + 1

    def by_group(self, estimate: Estimate, count: int) -> np.ndarray:
        return estimate.group_sizes(count)

    def first_step(self, segment: Segment, variances: np.ndarray, value: float) -> float:
        return step_for(variances, size=value / max(segment.pixels or segment.present, 1))


@dataclass(frozen=True)
class DistortionTarget(_Window):
    """The summed squares of a segment's errors, in the samples' units."""

    SIGN: ClassVar[int] = 1

    def fixed(self, bodies: Mapping[Key, int]) -> float:
        return 0

    def of(self, coded: CodedSegment) -> float:
        return coded.error

    def of_strip(self, coded: CodedStrip) -> float:
        return coded.error

    def curve(self, estimate: Estimate) -> np.ndarray:
        return estimate.plain_error

    def by_group(self, estimate: Estimate, count: int) -> np.ndarray:
        return estimate.group_errors(count)

    def first_step(self, segment: Segment, variances: np.ndarray, value: float) -> float:
        return step_for(variances, error=value / segment.pixels / segment.grid.step**2)


Target = RateTarget | DistortionTarget


def size_target(header: Header) -> RateTarget:
    """For asking which step gives a size."""
    return RateTarget(0, 0, header, Ledger())
