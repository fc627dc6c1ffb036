"""Landing a segment on a number of bytes, or on a squared error."""

from collections.abc import Callable

from ....common.codec.workspace import Workspace
from ..coded import CodedSegment, overheads
from ..plan import Plan, refitted, with_true_errors
from ..progress import Progress
from ..strip import StripEncoder
from .guess import expected_power
from .layers import Layering
from .probe import Probe
from .search import Solution, exponent_of, ratio_of, solve
from .steering import Steering
from .targets import DistortionTarget, Target

PROBE_TOLERANCE = 0.08  # as a logarithm. The components hardly change within it.
_TOLERANCE = 0.03  # within which steering can start from an exponent
_PLANS = 6
_TRUSTED_PLANS = 3  # after which the probe is taken to have missed what the segment holds
_OVERLOOKED = 0.12  # of the error: a basis that misses more than this has overlooked a rare material
_OVERSHOOT = 1.25  # of a plan's aim, past the miss of the one before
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
    best, aim, may_refit = None, 0.0, True
    for attempt in range(_PLANS):
        plan = Plan.of(probe, solution, space)
        target = target_of(plan.observations.power)
        aim = aim or levels_aim(target, target.fixed(overheads(plan.observations, progress.segment, 2)))
        if may_refit and (
            better := refitted(plan, solution.estimate.error[solution.count] * _OVERLOOKED, space)
        ):
            probe, solution, may_refit = better, solve(better, target, aim, PROBE_TOLERANCE), False
            continue
        coded, may_refit = _land(plan, target, solution.step, progress), False
        value = target.of(coded)
        if value <= target.most and (best is None or value > target.of(best)):
            best = coded
        if target.least <= value <= target.most:
            break
        aim *= min(max(ratio_of(target.aim, value), 0.1), 10) ** 1.5 * _OVERSHOOT ** (
            -1 if value > target.most else 1
        )
        solution = solve(probe, target, aim, PROBE_TOLERANCE)
        if attempt + 1 >= _TRUSTED_PLANS and (best is None) == isinstance(target, DistortionTarget):
            count = min(4 ** (attempt + 2 - _TRUSTED_PLANS) * (solution.count + 1), probe.most)
            solution = Solution(probe.at(solution.step, count), count)
        if (solution.count, round(ratio_of(solution.step, plan.step), 2)) == (plan.basis.count, 1):
            break
    return best, target


def _land(plan: Plan, target: Target, step: float, progress: Progress) -> CodedSegment:
    estimator, layers = plan.estimator, len(plan.estimator.segment.header.rates) + 1
    aim = levels_aim(target, target.fixed(overheads(plan.observations, progress.segment, max(layers, 2))))
    solution = solve(estimator, target, aim, _TOLERANCE, step)
    if (
        not solution.count
        and plan.basis.count
        and isinstance(target, DistortionTarget)
        and target.curve(solution.estimate)[0] > aim
    ):
        solution = Solution(solution.estimate, plan.basis.count)
    exponent = exponent_of(estimator, target, solution)

    def code(encoder: StripEncoder, solution: Solution) -> CodedSegment:
        encoder = with_true_errors(encoder, solution)
        return Steering(encoder, target, solution, estimator.finest_step, exponent).run(aim, progress)

    return Layering(estimator, plan.observations, progress).code(lambda: (plan.encoder, solution), code)
