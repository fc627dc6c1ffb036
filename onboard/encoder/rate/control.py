"""Landing a segment on a number of bytes, or on a squared error."""

import math
from collections.abc import Callable

from ....common.codec.workspace import Workspace
from ..coded import CodedSegment, overheads
from ..plan import Plan, make_plan, with_true_errors
from ..progress import Progress
from ..strip import StripEncoder
from ..transform import CachedTransform, ForwardTransform
from .guess import expected_power
from .layers import Layering
from .probe import Probe
from .search import Solution, exponent_of, ratio_of, solve
from .steering import Steering
from .targets import DistortionTarget, RateTarget, Target

PROBE_TOLERANCE = 0.08  # as a logarithm. The components hardly change within it.
_TOLERANCE = 0.03  # within which steering can start from an exponent
_PLANS = 6
_TRUSTED_PLANS = 3  # after which the probe is taken to have missed what the segment holds
_OVERLOOKED = 0.12  # of the error: a basis that misses more than this has overlooked a rare material
_OVERSHOOT = 1.25  # of a plan's aim, past the miss of the one before
_STARVED = 2.5  # times finer than was planned, from which more components are better than that step
_LEAST_LEFT = 0.1  # of a target, that levels are taken to get where the fixed bytes leave less

TargetOf = Callable[[float], Target]  # given the summed squares of the segment's samples


def levels_aim(target: Target, fixed: float) -> float:
    return max(target.aim - fixed, _LEAST_LEFT * target.aim)


def first_target(probe: Probe, target_of: TargetOf) -> Target:
    segment, klt = probe.segment, probe.klt
    variances = klt.outside(0) * klt.scales**2
    return target_of(expected_power(segment, variances, klt.mean) * segment.pixels * segment.grid.step**2)


def meet(
    probe: Probe, solution: Solution, target_of: TargetOf, progress: Progress, space: Workspace
) -> tuple[CodedSegment | None, Target]:
    """The coding that comes nearest to the target without passing it, if there is one."""
    best, aim, margin = None, 0.0, 1.0

    def aim_of(target: Target, transform: ForwardTransform | CachedTransform) -> float:
        return levels_aim(target, target.fixed(overheads(transform, progress.segment, 2)))

    def solve_again(probe: Probe) -> Solution:
        target = first_target(probe, target_of)
        return solve(probe, target, aim_of(target, probe.transform), PROBE_TOLERANCE)

    for attempt in range(_PLANS):
        probe, solution, plan = make_plan(
            probe, solution, solve_again, math.inf if attempt else _OVERLOOKED, space
        )
        target = target_of(plan.observations.power)
        aim = aim or aim_of(target, plan.observations)
        coded, value = _land(plan, target, margin, progress, is_last=attempt + 1 == _PLANS)
        if coded and value <= target.most and (best is None or value > target.of(best)):
            best = coded
        if coded and target.least <= value <= target.most:
            break
        miss = min(max(ratio_of(target.aim, value), 0.1), 10)
        overshoot = _OVERSHOOT ** (-1 if value > target.most else 1)
        aim *= miss**1.5 * overshoot
        if coded:  # the estimate is off by more than steering could make up
            margin *= miss * overshoot
        solution = solve(probe, target, aim, PROBE_TOLERANCE)
        if attempt + 1 >= _TRUSTED_PLANS and (best is None) == isinstance(target, DistortionTarget):
            count = min(4 ** (attempt + 2 - _TRUSTED_PLANS) * (solution.count + 1), probe.most)
            solution = Solution(probe.at(solution.step, count), count)
        if (solution.count, round(ratio_of(solution.step, plan.step), 2)) == (plan.basis.count, 1):
            break
    return best, target


def _land(
    plan: Plan, target: Target, margin: float, progress: Progress, is_last: bool
) -> tuple[CodedSegment | None, float]:
    """A coding and its value. If the plan has too few components for an error, only what it would leave."""
    estimator, layers = plan.estimator, len(plan.estimator.segment.header.rates) + 1
    fixed = target.fixed(overheads(plan.observations, progress.segment, max(layers, 2)))
    aim = margin * levels_aim(target, fixed)
    solution = solve(estimator, target, aim, _TOLERANCE, plan.step)
    is_starved = solution.step * _STARVED < plan.step and plan.basis.count < len(plan.klt.variances)
    if isinstance(target, DistortionTarget) and is_starved and not is_last:
        return None, max(target.curve(estimator.at(plan.step))[-1], target.most * _OVERSHOOT)
    exponent, layering = (
        exponent_of(estimator, target, solution),
        Layering(estimator, plan.observations, progress),
    )

    def estimated_aim() -> float:
        return aim / layering.last_calibration if isinstance(target, RateTarget) else aim

    def last() -> tuple[StripEncoder, Solution]:
        if estimated_aim() == aim:
            return plan.encoder, solution
        return plan.encoder, solve(estimator, target, estimated_aim(), _TOLERANCE / 3, solution.step)

    def code(encoder: StripEncoder, solution: Solution) -> CodedSegment:
        steering = Steering(
            with_true_errors(encoder, solution), target, solution, estimator.finest_step, exponent
        )
        return steering.run(estimated_aim(), progress)

    coded = layering.code(last, code)
    return coded, target.of(coded)
