"""Coding strips in waves, so that each wave's step makes up for the waves before.

The waves do not depend on the number of threads, so neither does the stream.
"""

import math

import numpy as np

from ..coded import CodedSegment
from ..progress import Progress
from ..strip import CodedStrip, StripEncoder
from .search import Solution, ratio_of
from .targets import Target

_DRIFT = 1.5  # of the step, beyond which the components no longer suit it
_FIRST_WAVE = 2  # strips, which show how far off the estimate is
_CORRECTIONS = 5
_RETREATS, _RETREAT = 2, 0.9  # further codings, each aimed lower, where no correction got under the target
_REACH = 0.15  # of the step's logarithm, by which a correction should change a strip at most
_LEARNT = (0.3, 3)  # of the exponent, within which a correction may change it


class Steering:
    def __init__(
        self, encoder: StripEncoder, target: Target, solution: Solution, finest: float, exponent: float
    ) -> None:
        self._encoder, self._target, self._exponent, self._step = encoder, target, exponent, solution.step
        self._range = max(solution.step / _DRIFT, finest), solution.step * _DRIFT
        regions, by_group = encoder.observations.clear, target.by_group(solution.estimate, solution.count)
        expected = np.array([by_group[own.first : own.numbers.stop].sum() for own in regions])
        self._shares = expected / (expected.sum() or 1) + 1e-6
        self._expected = target.curve(solution.estimate)[solution.count]
        self._steps, self._values = np.full(len(regions), solution.step), np.zeros(len(regions))
        self._coded: dict[int, CodedStrip] = {}

    def _code(self, wave: list[int], ratio: float) -> None:
        """Code strips so that they come to `ratio` times what their present steps give."""
        change = math.exp(min(max(math.log(ratio) / self._exponent, -1), 1))
        self._steps[wave] = np.clip(self._steps[wave] * change, *self._range)
        workers = self._encoder.observations.transform.segment.workers
        for at, coded in zip(
            wave, workers.all(lambda at: self._encoder.encode(at, self._steps[at]), wave), strict=True
        ):
            self._coded[at], self._values[at] = coded, self._target.of_strip(coded)

    def run(self, aim: float, progress: Progress) -> CodedSegment:
        """`aim` is what the solution was for."""
        target, count = self._target, len(self._steps)
        order = sorted(range(count), key=lambda at: f"{at:010b}"[::-1])  # halves, then quarters, and so on
        done, ratio = _FIRST_WAVE, ratio_of(aim, self._expected)
        self._code(order[:done], ratio)
        blank = CodedStrip([b""] * len(self._coded[0].bodies), self._coded[0].errors)
        if done < count:
            others = target.of(
                CodedSegment(self._encoder, [blank] * count, progress)
            ) - count * target.of_strip(blank)
        while done < count:
            known, rest = order[:done], order[done:]
            usual = (self._values * (self._step / self._steps) ** self._exponent)[known].sum() / self._shares[
                known
            ].sum()
            wave = rest[: max(len(rest) // 4 * 2, 2)]
            self._code(
                wave, ratio_of(target.aim - others - self._values.sum(), usual * self._shares[rest].sum())
            )
            done += len(wave)
        best = None
        for attempt in range(_CORRECTIONS + _RETREATS + 1):
            coded = CodedSegment(self._encoder, [self._coded[at] for at in range(count)], progress)
            if (value := target.of(coded)) <= target.most and (best is None or value > target.of(best)):
                best = coded
            if target.least <= value <= target.most or (attempt >= _CORRECTIONS and best):
                break
            if attempt < _CORRECTIONS:
                self._correct(target.aim - value)
            elif attempt < _CORRECTIONS + _RETREATS:  # a few blocks hold all, and their values jump
                self._code(order, ratio_of(target.aim, value) * _RETREAT ** (attempt + 1 - _CORRECTIONS))
        return best or coded

    def _correct(self, miss: float) -> None:
        """Code again as few strips as can make up for the miss, those that have drifted least its way."""
        order = np.argsort(self._steps * miss * self._exponent, kind="stable")
        enough = int(np.searchsorted(self._values[order].cumsum() * _REACH * abs(self._exponent), abs(miss)))
        wave = order[: enough // 2 * 2 + 2].tolist()
        before, steps = self._values[wave].sum(), self._steps[wave]
        self._code(wave, ratio_of(before + miss, before))
        if abs(moved := np.log(self._steps[wave] / steps).mean()) > 1e-3:
            seen = math.log(ratio_of(self._values[wave].sum(), before)) / moved
            self._exponent *= min(max(seen / self._exponent, _LEARNT[0]), _LEARNT[1])
