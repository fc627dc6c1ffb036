"""Landing a segment on a number of bytes, or on a squared error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ....common.container.packets import Key, Kind, lead_size
from ....common.kernels.projection import BLOCK
from ..klt import one_blas_thread
from ..plan import CodedSegment, code_segment, plan_mean, plan_observations
from ..strip import Coded, StripEncoder
from .estimate import Estimate, Probe, useful_components

_PLANS, _CORRECTIONS, _ESTIMATES = 6, 4, 10
_OVERLOOKED = 0.12  # of the error, beyond which a basis is fitted again
_COARSEST_STEP = 2.0**34  # at which every level is 0
_DRIFT = 1.5  # of the step, beyond which the basis no longer suits it


@dataclass(frozen=True)
class Goal:
    """A segment's bytes or squared error must not pass `most`, and should not stay under `least`."""

    is_error: bool
    least: float
    most: float
    segment: int = 0

    @property
    def aim(self) -> float:
        return (self.least + self.most) / 2

    def of_strip(self, coded: Coded) -> float:
        return coded.error if self.is_error else coded.size

    def of(self, coded: CodedSegment) -> float:
        if self.is_error:
            return coded.error
        strips = range(len(coded.strips))
        layers = range(len(coded.bases))
        leads = [Key(layer, self.segment, Kind.STRIP, strip) for layer in layers for strip in (0, *strips)]
        return sum(map(lead_size, leads)) + sum(map(len, coded.bases)) + sum(map(self.of_strip, coded.strips))

    def curve(self, estimate: Estimate, probe: Probe) -> np.ndarray:
        """The estimate, for each number of components."""
        if self.is_error:
            samples = probe.segment.pixels * len(probe.segment.spectrum.mean)
            return (estimate.error + np.minimum(samples / 12, estimate.error)) * probe.segment.grid.step**2
        return estimate.size + 1


def ratio_of(first: float, second: float) -> float:
    """Kept within a millionfold, since sizes and errors may be 0."""
    return min(max(float(first) / max(float(second), 1e-300), 1e-6), 1e6)


def finest_step(probe: Probe) -> float:
    """Below it levels would overflow, or add nothing."""
    return max(1 / 16, math.sqrt(probe.segment.spectrum.variances[0]) * 2.0**-23)


def solve(probe: Probe, goal: Goal, aim: float) -> tuple[Estimate, int]:
    """The step and the number of components with which the probe comes nearest to `aim`."""
    segment, factor = probe.segment, probe.effort.step_factor
    area, sign = (segment.pixels * segment.grid.step**2, 1) if goal.is_error else (segment.pixels, -1)
    step_for = segment.spectrum.step_for
    step, wanted = step_for(aim / area, goal.is_error) / factor, aim / area
    sides: dict[bool, tuple[float, Estimate]] = {}  # by whether the step is too fine
    for _ in range(_ESTIMATES):
        step = min(max(step, finest_step(probe)), _COARSEST_STEP)
        estimate = probe.estimate(step, useful_components(segment, step * factor))
        miss = math.log(ratio_of(goal.curve(estimate, probe)[estimate.count], aim))
        if abs(miss) < 0.08:
            return estimate, estimate.count
        sides[sign * miss < 0] = miss, estimate
        if len(sides) == 2:
            (fine_miss, fine), (coarse_miss, coarse) = sides[True], sides[False]
            if coarse.step < 1.03 * fine.step:
                break
            share = min(max(fine_miss / (fine_miss - coarse_miss), 0.15), 0.85)
            step = fine.step * (coarse.step / fine.step) ** share
        elif step == (finest_step(probe) if sign * miss > 0 else _COARSEST_STEP):
            break
        else:
            guess, wanted = step_for(wanted, goal.is_error), wanted * math.exp(-miss)
            change = abs(math.log(step_for(wanted, goal.is_error) / guess))
            step *= math.exp(math.copysign(min(max(change, abs(miss) / 3), 2), -sign * miss))
    # Components of about equal strength come into use all at once, so take only some of them.
    estimate = sides.get(True, sides.get(False, (0, estimate)))[1]
    return estimate, int(np.abs(goal.curve(estimate, probe)[: estimate.count + 1] - aim).argmin())


def exponent_of(probe: Probe, goal: Goal, estimate: Estimate, count: int) -> float:
    """With so many components, the size or the error goes as the step to about this power."""
    if goal.is_error:
        change = 1.2 * estimate.price * estimate.slope[count] * probe.segment.grid.step**2
    else:
        change = estimate.slope[count] / 8
    power = min(max(ratio_of(change, goal.curve(estimate, probe)[count]), 0.1), 4)
    return float(power if goal.is_error else -power)


def meet(probe: Probe, goal: Goal, estimate: Estimate, count: int) -> CodedSegment | None:
    """The coding that comes nearest to the goal without passing it, if there is one."""
    best, aim = None, goal.aim
    for attempt in range(_PLANS):
        if attempt:
            estimate, count = solve(probe, goal, aim)
        if attempt >= _PLANS // 2 and (best is None) == goal.is_error:
            # The probe has missed what the segment holds, so code what it sees no use for.
            count = min(4 ** (attempt - 2) * (count + 1), probe.most)
            estimate = probe.estimate(estimate.step, count)
        encoder = plan_observations(probe, estimate, count)
        misleads = _tally_misleads(encoder, goal, estimate.error[count], estimate.errors[:count])
        encoder = replace(encoder, rebuilds=misleads)
        steering = _Steering(
            encoder, goal, estimate.step, finest_step(probe), exponent_of(probe, goal, estimate, count)
        )
        expected = goal.curve(estimate, probe)[count] * (1 if goal.is_error else probe.saving)
        coded = steering.run(ratio_of(aim, expected))
        value = goal.of(coded)
        if not attempt and coded.overlooks(probe.segment, _OVERLOOKED) and probe.segment.fit_all_pixels():
            probe.restart()
            return meet(probe, goal, *solve(probe, goal, aim))
        if value <= goal.most and (best is None or value > goal.of(best)):
            best = coded
        if goal.least <= value <= goal.most:
            break
        aim *= min(max(ratio_of(goal.aim, value), 0.1), 10) ** 1.5 * (0.8 if value > goal.most else 1.25)
    if (
        best is None
        and goal.of(mean := code_segment(plan_mean(probe.segment, probe.model), 1.0)) <= goal.most
    ):
        return mean
    return best


def _tally_misleads(encoder: StripEncoder, goal: Goal, error: float, errors: np.ndarray) -> bool:
    """Whether the error has to be measured on a rebuilt segment, which takes half as long again."""
    segment, basis = encoder.segment, encoder.basis
    spectrum, mean_error = segment.spectrum, error / segment.pixels
    blocks = sum(sum(strip.groups().blocks) for strip in segment.strips)
    if segment.pixels < max(4096, 0.97 * BLOCK * blocks) or any(strip.nodata for strip in segment.strips):
        return True  # the errors of pixels that are not there would count
    if mean_error < max(len(spectrum.mean), 8e-6 * spectrum.variances.sum()):
        return True  # rounding no longer just adds noise, or float32 is too coarse
    # What is left is clipping, so try it on some pixels, with errors of the usual size.
    pixels, vectors = segment.some_pixels(), basis.vectors.astype(np.float32)
    signs = np.resize(np.array([1, -1, -1, 1, 1, 1, -1], np.float32), (len(pixels), len(errors)))
    with one_blas_thread():
        rebuilt = (
            (pixels - basis.centre) @ vectors + signs * np.sqrt(errors, dtype=np.float32)
        ) @ vectors.T + basis.centre
    clipped = np.square(rebuilt.clip(basis.grid.low, basis.grid.high) - pixels).sum()
    return bool(clipped < (0.992 if goal.is_error else 0.985) * np.square(rebuilt - pixels).sum())


class _Steering:
    """Strips are coded in waves, and each wave's step makes up for the waves before.

    The waves do not depend on the number of threads, so neither does the stream.
    """

    def __init__(
        self, encoder: StripEncoder, goal: Goal, step: float, finest: float, exponent: float
    ) -> None:
        self._encoder, self._goal, self._exponent, self._step = encoder, goal, exponent, step
        self._range = max(step / _DRIFT, finest), step * _DRIFT
        self._strips = encoder.segment.strips
        self._steps = np.full(len(self._strips), step)
        self._values = np.zeros(len(self._strips))
        self._coded = [Coded([])] * len(self._strips)

    def _code(self, wave: list[int], ratio: float) -> None:
        """Code strips so that they come to `ratio` times what their present steps give."""
        change = math.exp(min(max(math.log(ratio) / self._exponent, -1), 1))
        self._steps[wave] = np.clip(self._steps[wave] * change, *self._range)
        results = self._encoder.segment.workers.all(
            lambda at: self._encoder.encode(self._strips[at], self._steps[at]), wave
        )
        for at, coded in zip(wave, results, strict=True):
            self._coded[at], self._values[at] = coded, self._goal.of_strip(coded)

    def run(self, ratio: float) -> CodedSegment:
        """`ratio` is that of the goal to what the step is expected to give."""
        goal, count = self._goal, len(self._strips)
        aim = goal.aim - goal.of(CodedSegment.of(self._encoder, self._coded))
        order = sorted(range(count), key=lambda at: f"{at:010b}"[::-1])  # halves, then quarters, and so on
        pixels = np.array([strip.pixels + 1e-3 for strip in self._strips])
        done = 0
        while done < count:
            wave = order[done : done + max((count - done) // 4 * 2, 2)]
            self._code(wave, ratio)
            done += len(wave)
            # The strips to come are taken to be like their neighbours.
            known, rest = sorted(order[:done]), order[done:]
            density = (self._values * (self._step / self._steps) ** self._exponent / pixels)[known]
            to_come = np.interp(rest, known, density) @ pixels[rest]
            ratio = ratio_of(aim - self._values.sum(), to_come)
        for _ in range(_CORRECTIONS):
            miss = aim - self._values.sum()
            if abs(miss) <= (goal.most - goal.least) / 2:
                break
            self._correct(miss)
        return CodedSegment.of(self._encoder, self._coded)

    def _correct(self, miss: float) -> None:
        """Code again as few strips as can make up for the miss, those that have drifted least its way."""
        order = np.argsort(self._steps * miss * self._exponent, kind="stable")
        enough = int(np.searchsorted(self._values[order].cumsum() * 0.15 * abs(self._exponent), abs(miss)))
        wave = order[: enough // 2 * 2 + 2].tolist()
        before, steps = self._values[wave].sum(), self._steps[wave]
        self._code(wave, ratio_of(before + miss, before))
        if abs(moved := np.log(self._steps[wave] / steps).mean()) > 1e-3:
            seen = math.log(ratio_of(self._values[wave].sum(), before)) / moved
            self._exponent *= min(max(seen / self._exponent, 0.3), 3)
