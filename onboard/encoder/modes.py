"""One segment, coded as its fidelity asks."""

from collections.abc import Callable
from functools import partial

from ...common.codec.workspace import Workspace, workspace
from ...common.fidelity import Mode
from .base import code_with_residual
from .coded import CodedSegment, overheads
from .fit import fit_segment
from .plan import Plan, code_sampled, code_strips, mean_encoder, with_true_errors
from .progress import Progress
from .rate.allocation import Shares, is_near_lossless, target_of
from .rate.control import PROBE_TOLERANCE, first_target, levels_aim, meet
from .rate.layers import budgets_of
from .rate.probe import Probe
from .rate.search import solve
from .rate.targets import DistortionTarget, RateTarget, Target, size_target
from .transform import ForwardTransform

# A sample's squared error in steps of the grid, under which lossless is smaller, or alone is sure to do.
_LOSSLESS_ERROR, _FINE_LOSSLESS_ERROR = 0.05, 2.0


def code_segment(
    transform: ForwardTransform, shares: Shares | None, progress: Progress, space: Workspace
) -> CodedSegment:
    """Under a rate that is too small for it, it is as small as it can be."""
    segment, mode = transform.segment, transform.segment.header.fidelity.mode
    if mode == Mode.SAMPLING_RATE:
        return code_sampled(transform, progress, space)
    if mode.has_residual:
        return code_with_residual(transform, progress, space)
    target = partial(target_of, segment.header, shares, progress, len(segment.lines))
    coded = None
    if segment.pixels:
        coded = _code_to_target(transform, target, shares is None, progress, space)
    elif segment.present:
        coded = _code_preview(transform, target(0), progress, space)
    if coded is None and segment.pixels and transform.fit.detector and mode == Mode.RATE:
        plain = ForwardTransform(segment, fit_segment(segment, None, transform.model, None), transform.model)
        return code_segment(plain, shares, progress, space)
    if coded is None:
        coded = code_mean(transform, progress, space)
        if mode == Mode.SNR and coded.error > target(coded.encoder.observations.power).most:
            return code_with_residual(transform, progress, space)
    return coded


def code_mean(transform: ForwardTransform, progress: Progress, space: Workspace) -> CodedSegment:
    return code_strips(mean_encoder(transform, space), 1.0, progress)


def _code_to_target(
    transform: ForwardTransform,
    target_for: Callable[[float], Target],
    is_alone: bool,
    progress: Progress,
    space: Workspace,
) -> CodedSegment | None:
    segment, probe = transform.segment, Probe(transform, space)
    target, grid = first_target(probe, target_for), segment.grid
    least = (
        (_FINE_LOSSLESS_ERROR if grid.fine else _LOSSLESS_ERROR)
        * segment.pixels
        * segment.bands
        * grid.step**2
    )
    if target.most <= (least if isinstance(target, DistortionTarget) else 0):
        return None
    aim = levels_aim(target, target.fixed(overheads(transform, progress.segment, 2)))
    solution = solve(probe, target, aim, PROBE_TOLERANCE)
    if isinstance(target, RateTarget) and is_alone and is_near_lossless(probe, solution.step, target.most):
        with workspace() as other:
            lossless = code_with_residual(transform, progress, other)
            if target.of(lossless) <= target.most:
                return lossless
    return meet(probe, solution, target_for, progress, space)[0]


def _code_preview(
    transform: ForwardTransform, target: Target, progress: Progress, space: Workspace
) -> CodedSegment | None:
    """For a segment whose pixels are all masked."""
    probe, size = Probe(transform, space), budgets_of(transform, progress)[0]
    solution = solve(
        probe, size_target(transform.segment.header), size * (1 - 2 * PROBE_TOLERANCE), PROBE_TOLERANCE
    )
    coded = code_strips(
        with_true_errors(Plan.of(probe, solution, space).encoder, solution), solution.step, progress
    )
    return coded if target.of(coded) <= target.most else None
