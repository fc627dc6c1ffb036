"""Sharing a scene's bytes, or its squared error, among its segments."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ....common.codec.model import Model
from ....common.codec.workspace import workspace
from ....common.container.header import Header
from ....common.errors import OptionError
from ...settings import Effort
from ..plan import CodedSegment, code_segment, code_with_residual, plan_mean
from ..segment import Segment
from ..strip import Coded, preview_body
from .control import Goal, meet, ratio_of, solve
from .estimate import Probe

RATE_WINDOW = (0.982, 1.0)  # of the budget
SNR_WINDOW = (10**-0.009, 1.0)  # of the error allowed. A tally is within 0.04 dB of the truth.
_LOSSLESS_ERROR = 0.05  # a sample, in squared steps of the grid. Below it lossless is smaller.


def _near_lossless(segment: Segment, step: float, size: float) -> bool:
    """Whether lossless might fit where this step takes so many bytes. Repeats can save a third of it."""
    variances, coarse = segment.spectrum.variances * 12, max(step, 1) ** 2
    more = np.log2(np.clip(variances, 1, coarse)).sum() * segment.pixels / 16
    return bool(more < 0.6 * size)


class Budget:
    def __init__(
        self,
        header: Header,
        model: Model,
        effort: Effort,
        segment: Callable[[int], Segment],
        header_bytes: int,
    ) -> None:
        self._header, self._model, self._effort, self._segment = header, model, effort, segment
        self._header_bytes, self._is_error = header_bytes, header.fidelity.mode == "snr"
        self._indices = range(header.segments)
        self._window = SNR_WINDOW if self._is_error else RATE_WINDOW

    def segments(self) -> Iterator[CodedSegment]:
        total, floors = self._total(), np.zeros(len(self._indices))
        spent = 0.0 if self._is_error else self._header_bytes
        shares, fine = np.ones(1), True
        if len(self._indices) > 1:
            floors, shares, fine = self._survey(total - spent)
            if not self._is_error:
                self._check_floor(floors.sum(), total)
            if fine and not self._is_error and self._lossless_size(total) <= total:
                yield from (self._lossless(self._segment(index)) for index in self._indices)
                return
        later_shares, later_floors = (np.cumsum(values[::-1])[::-1] for values in (shares, floors))
        for index in self._indices:
            share = shares[index] / later_shares[index] if later_shares[index] else 1.0
            least, most = (
                floors[index] + share * max(total * edge - spent - later_floors[index], 0)
                for edge in self._window
            )
            slack = 0.02 * most * (1 - share)  # later segments make up for it
            goal = Goal(self._is_error, least - slack, most, index)
            coded = self._code(self._segment(index), goal, total)
            spent += goal.of(coded)
            yield coded

    def _total(self) -> float:
        value = self._header.fidelity.value
        if self._is_error:
            return sum(self._segment(index).power() for index in self._indices) * 10 ** (-value / 10)
        return math.floor(min(value, 1e6) * math.prod(self._header.shape) / 8)

    def _sized(self, coded: CodedSegment, index: int) -> float:
        return Goal(False, 0, 0, index).of(coded)

    def _floor(self, segment: Segment, index: int) -> float:
        """Its fewest bytes: those of its mean and its no-data."""
        strips = [Coded([preview_body(strip, 1.0, b"", [])]) for strip in segment.strips]
        return self._sized(CodedSegment.of(plan_mean(segment, self._model), strips), index)

    def _check_floor(self, floor: float, total: float) -> None:
        if (smallest := int(floor) + self._header_bytes) > total:
            # The header holds the rate, in a number of bytes that varies a little.
            rate = 8 * (smallest + 8) / math.prod(self._header.shape)
            digits = 2 - math.floor(math.log10(rate))
            raise OptionError(
                f"a rate of {self._header.fidelity.value:g} gives this cube {total:,.0f} bytes, and its "
                f"headers need {smallest:,}: the smallest rate that works is "
                f"{math.ceil(rate * 10**digits) / 10**digits:g}"
            )

    def _survey(self, amount: float) -> tuple[np.ndarray, np.ndarray, bool]:
        """Each segment's floor, what more it takes when all have one step, and whether lossless is near."""
        lines = self._header.shape[0]
        floors, values, logs, exponents = np.zeros((4, len(self._indices)))
        fine = False
        for index in self._indices:
            segment = self._segment(index)
            floors[index] = 0 if self._is_error else self._floor(segment, index)
            aim = amount * len(segment.lines) / lines
            if segment.pixels and (aim := max(aim - floors[index], aim / 4)) > 0:
                goal = Goal(self._is_error, aim, aim)
                with workspace() as space:
                    probe = Probe(segment, self._model, self._effort, space)
                    estimate, count = solve(probe, goal, aim)
                    values[index] = goal.curve(estimate, probe)[count]
                    coarser = probe.estimate(1.5 * estimate.step, len(estimate.size) - 1, grows=False)
                    change = ratio_of(goal.curve(coarser, probe)[coarser.count], values[index])
                    exponents[index] = math.copysign(abs(math.log(change, 1.5)) + 0.01, self._is_error - 0.5)
                logs[index] = math.log(estimate.step * segment.grid.step)
                fine |= _near_lossless(segment, estimate.step * self._effort.step_factor, aim)
        if not values.any():
            return floors, np.ones(len(values)), True
        amount -= floors.sum()
        low, high = logs[values > 0].min() - 8, logs[values > 0].max() + 8
        for _ in range(30):
            middle = (low + high) / 2
            shares = values * np.exp(np.clip(exponents * (middle - logs), -4, 4))
            low, high = (middle, high) if (shares.sum() < amount) == self._is_error else (low, middle)
        return floors, shares, fine

    def _lossless(self, segment: Segment) -> CodedSegment:
        return code_with_residual(segment, self._model, self._effort)

    def _lossless_size(self, total: float) -> float:
        size = float(self._header_bytes)
        for index in self._indices:
            if (size := size + self._sized(self._lossless(self._segment(index)), index)) > total:
                break
        return size

    def _code(self, segment: Segment, goal: Goal, total: float) -> CodedSegment:
        coded, samples = None, segment.pixels * self._header.shape[2]
        if not samples:
            coded = code_segment(plan_mean(segment, self._model), 1.0)
        elif goal.most > (_LOSSLESS_ERROR * samples * segment.grid.step**2 if self._is_error else 0):
            with workspace() as space:
                probe = Probe(segment, self._model, self._effort, space, whole=True)
                estimate, count = solve(probe, goal, goal.aim)
                if (
                    not self._is_error
                    and len(self._indices) == 1
                    and _near_lossless(segment, estimate.step * self._effort.step_factor, goal.most)
                ):
                    coded = self._lossless(segment)
                if coded is None or goal.of(coded) > goal.most:
                    coded = meet(probe, goal, estimate, count)
        if coded is not None and goal.of(coded) <= goal.most:
            return coded
        if not self._is_error:
            self._check_floor(self._floor(segment, goal.segment), total)
            return code_segment(plan_mean(segment, self._model), 1.0)
        return self._lossless(segment)
