"""The step, and the number of components, at which an estimate comes to a value."""

import math
from dataclasses import dataclass

import numpy as np

from .estimate import COARSEST_STEP, Estimate, Estimator
from .targets import Target

_ESTIMATES = 12  # at most
_CLOSED = 1.02  # ratio of two steps, between which the value jumps
_LEAST_SHARE = 0.15  # of the way between two steps, so that a bent curve is still closed in on
_USUAL_EXPONENT = 1.0  # of the step, by which a size falls and an error grows
_EXPONENTS = (0.1, 4)
_MOST_CHANGE = 2.0  # of the step's logarithm, at once
_NUDGE = 1.15  # of the step, to find an exponent


def ratio_of(first: float, second: float) -> float:
    """Kept within a millionfold, since sizes and errors may be 0."""
    return min(max(float(first) / max(float(second), 1e-300), 1e-6), 1e6)


@dataclass(frozen=True)
class Solution:
    estimate: Estimate
    count: int  # of components

    @property
    def step(self) -> float:
        return self.estimate.step


def solve(
    estimator: Estimator,
    target: Target,
    aim: float,
    tolerance: float,
    step: float | None = None,
    most: int | None = None,
) -> Solution:
    """`step` is a first guess, and `most` limits the components."""
    if step is None:
        step = (
            target.first_step(estimator.segment, estimator.klt.all_variances, aim)
            / estimator.effort.step_factor
        )
    solution, is_near = _secant(estimator, target, aim, tolerance, step, most, None)
    if is_near:
        return solution
    # Components of about equal strength come into use all at once, so take only as many as it needs.
    curve = target.curve(solution.estimate)[: solution.count + 1]
    count = int(np.argmax(curve <= aim)) if target.SIGN > 0 else int(np.abs(curve - aim).argmin())
    if target.SIGN > 0 and not (curve <= aim).any():
        return solution
    if not count:
        return Solution(solution.estimate, 0)
    return _secant(estimator, target, aim, tolerance, solution.step, len(solution.estimate.size) - 1, count)[
        0
    ]


def _secant(
    estimator: Estimator,
    target: Target,
    aim: float,
    tolerance: float,
    step: float,
    most: int | None,
    count: int | None,
) -> tuple[Solution, bool]:
    """In logarithms. Gives whether it came near. If not, it gives the nearest step that is too fine."""
    sides: dict[bool, tuple[float, Solution]] = {}  # by whether the step is too fine
    exponent = _USUAL_EXPONENT
    for _ in range(_ESTIMATES):
        estimate = estimator.at(step := min(max(step, estimator.finest_step), COARSEST_STEP), most)
        solution = Solution(estimate, estimate.count if count is None else count)
        excess = target.SIGN * math.log(ratio_of(target.curve(estimate)[solution.count], aim))  # of the step
        if abs(excess) < tolerance:
            return solution, True
        if before := sides.get(excess < 0):
            exponent = (excess - before[0]) / (math.log(step / before[1].step) or 1)
        sides[excess < 0] = excess, solution
        if len(sides) == 2:
            (fine_excess, fine), (coarse_excess, coarse) = sides[True], sides[False]
            if coarse.step < _CLOSED * fine.step:
                break
            share = min(max(fine_excess / (fine_excess - coarse_excess), _LEAST_SHARE), 1 - _LEAST_SHARE)
            step = fine.step * (coarse.step / fine.step) ** share
        elif step == (estimator.finest_step if excess > 0 else COARSEST_STEP):
            break
        else:
            step /= math.exp(min(max(excess / _limited(exponent), -_MOST_CHANGE), _MOST_CHANGE))
    return sides.get(True, (0, solution))[1], False


def exponent_of(estimator: Estimator, target: Target, solution: Solution) -> float:
    """With its components, the target's value goes as the step to about this power."""
    before, after = (
        target.curve(own)[solution.count] for own in (solution.estimate, estimator.at(solution.step * _NUDGE))
    )
    return target.SIGN * _limited(target.SIGN * math.log(ratio_of(after, before), _NUDGE))


def _limited(exponent: float) -> float:
    return min(max(exponent, _EXPONENTS[0]), _EXPONENTS[1])
