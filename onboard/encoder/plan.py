"""A segment's basis, its observations in it, and whether their errors can be told without a rebuild."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...common.codec.basis import Basis, Quantiser
from ...common.codec.coefficients import Levels
from ...common.codec.workspace import Workspace, workspace
from ...common.fidelity import Mode
from ...common.kernels.projection import BLOCK
from .coded import CodedSegment
from .fit import refit
from .klt import Klt, bits_of_rows
from .progress import Progress
from .rate.estimate import Estimator
from .rate.guess import PREVIEW_RATE
from .rate.probe import Probe
from .rate.search import Solution
from .strip import GroupCoder, StripEncoder
from .transform import CachedTransform, ForwardTransform

_WORST_PIXELS = 1024  # that a KLT is fitted to again
_OUTLIER_BITS = 100  # for its place
_USUALLY_MISSED = 12  # times a usual pixel's energy outside the basis, under which none is an outlier
_OUTLIER_SHARE = 0.2  # of the first layer
_NO_CLASSES = np.zeros(0, np.int64)
# Where a tally of the error misleads:
_FEWEST_PIXELS = 4096
_MOST_HOLES = 0.03  # of the blocks' pixels, whose errors would count
_MOST_SATURATED = 5e-4  # of the samples, likewise
_MOST_PILED = 0.01  # of the samples at the ends of their range, where clipping removes error
_LEAST_ERROR = 1.0  # of a sample in squared steps of the grid, under which rounding no longer just adds noise
_FLOAT_PRECISION = 8e-6  # of the variance
_SNR_MISMATCH, _MISMATCH = 0.008, 0.015  # from the true error, where that is the target, and elsewhere
_CHECKED_AT = (0.25, 0.75)  # of the error, among the groups in order of theirs


@dataclass(frozen=True)
class Plan:
    klt: Klt  # as it was turned
    basis: Basis
    classes: np.ndarray
    step: float  # that they were chosen for
    observations: CachedTransform
    estimator: Estimator

    @classmethod
    def of(cls, probe: Probe, solution: Solution, space: Workspace, outlying: float | None = None) -> "Plan":
        """By default a pixel is an outlier if its error would be worth more than its bits as they are."""
        klt, basis, classes = probe.choose(solution.step, solution.count)
        segment, effort = probe.segment, probe.effort
        if outlying is None:
            bits = 8 * segment.lines.itemsize * segment.bands + _OUTLIER_BITS
            usual = (
                _USUALLY_MISSED * klt.all_variances[basis.count :].sum()
                + _FLOAT_PRECISION * klt.variances.sum()
            )
            outlying = max(effort.bit_price * (solution.step * effort.step_factor) ** 2 * bits, usual)
        error = float(solution.estimate.error[solution.count] / probe.pixels + segment.bands / 12)
        observations = CachedTransform(probe.transform, basis, space, outlying, error)
        assert basis.rows is not None
        estimator = Estimator(probe.transform, klt, observations, bits_of_rows(basis.rows))
        return cls(klt, basis, classes, solution.step, observations, estimator)

    @property
    def encoder(self) -> StripEncoder:
        return StripEncoder(self.observations, self.basis, self.classes)

    @property
    def most_outliers(self) -> int:
        """They travel in the first layer, and may take only a share of it."""
        segment = self.estimator.segment
        rate = min(
            *segment.header.rates[:1] or [PREVIEW_RATE],
            segment.header.fidelity.value if segment.header.fidelity.mode == Mode.RATE else math.inf,
        )
        return int(_OUTLIER_SHARE * rate * segment.present / (8 * segment.lines.itemsize))

    @property
    def outliers(self) -> int:
        return sum(int(own.outliers.sum()) for own in self.observations.exact if own.outliers is not None)


def make_plan(
    probe: Probe, solution: Solution, solve: Callable[[Probe], Solution], overlooked: float, space: Workspace
) -> tuple[Probe, Solution, Plan]:
    """The segment is transformed again only if its KLT has overlooked a rare material.

    That shows in more outliers than there is room for, or in the `overlooked` share of the error.
    """
    plan, segment = Plan.of(probe, solution, space), probe.segment
    if not segment.pixels:
        return probe, solution, plan
    expected, observations = plan.klt.all_variances[plan.basis.count :].sum(), plan.observations
    tolerated = max(
        overlooked * solution.estimate.error[solution.count],
        1e-7 * segment.pixels * plan.klt.variances.sum(),
        1,
    )
    is_crowded = plan.outliers > plan.most_outliers
    if (
        is_crowded
        or observations.missed_by_group[: observations.clear_groups].sum()
        > segment.pixels * expected + tolerated
    ):
        worst, energies = observations.worst_pixels(_WORST_PIXELS)
        unlisted = np.sort(energies)[: len(energies) - min(plan.outliers, plan.most_outliers)]
        if segment.present > _WORST_PIXELS and (unlisted - expected).sum() > tolerated:
            transform = probe.transform
            probe = Probe(
                ForwardTransform(segment, refit(segment, transform.fit, worst), transform.model), space
            )
            plan = Plan.of(probe, solution := solve(probe), space)
    if plan.outliers > plan.most_outliers:
        outlying = plan.observations.worst_pixels(plan.most_outliers + 1)[1].min() * (1 + 1e-6)
        plan = Plan.of(probe, solution, space, outlying)
    return probe, solution, plan


def with_true_errors(encoder: StripEncoder, solution: Solution) -> StripEncoder:
    """Where the tally would mislead, a layer that was asked for is rebuilt, and another states no error."""
    segment, layers = encoder.observations.transform.segment, range(len(encoder.basis.layers))
    asked = {
        layer
        for layer in layers
        if layer < len(segment.header.rates) or (layer == layers[-1] and not encoder.residual)
    }
    misled = set(layers) if _is_unfit_for_tally(encoder, solution) else _mismatched(encoder, solution)
    return replace(encoder, measured=frozenset(misled & asked), unknown=frozenset(misled - asked))


def _is_unfit_for_tally(encoder: StripEncoder, solution: Solution) -> bool:
    observations, transform = encoder.observations, encoder.observations.transform
    segment, klt = transform.segment, transform.fit.klt
    slots = BLOCK * sum(observations.blocks[: observations.clear_groups])
    saturated = sum(own.saturated.count for own in observations.exact if own.saturated)
    least = max(_LEAST_ERROR * segment.bands, _FLOAT_PRECISION * klt.variances.sum())
    return bool(
        klt.scale_codes is not None
        or segment.has_partial_pixels
        or segment.pixels < max(_FEWEST_PIXELS, (1 - _MOST_HOLES) * slots)
        or transform.fit.piled > _MOST_PILED
        or saturated > _MOST_SATURATED * segment.lines.size
        or solution.estimate.error[solution.count] < least * segment.pixels
    )


def _mismatched(encoder: StripEncoder, solution: Solution) -> set[int]:
    """What is left is clipping and the pattern's gains, so rebuild two groups that stand for all."""
    observations, errors = encoder.observations, solution.estimate.group_errors(solution.count)
    order, layers = np.argsort(errors), range(len(encoder.basis.layers))
    header = observations.transform.segment.header
    is_target = header.fidelity.mode == Mode.SNR
    shares = _CHECKED_AT if is_target and len(observations.clear) > 1 else [np.mean(_CHECKED_AT)]
    mismatches = np.zeros(len(layers))
    for number in order[np.searchsorted(errors[order].cumsum(), np.multiply(shares, errors.sum()))]:
        index = next(at for at, own in enumerate(observations.clear) if number in own.numbers)
        with workspace() as space:
            coder = GroupCoder(encoder, index, solution.step, space)
            coder.quantise(number)
            coder.account()
            true = [coder.measure(layer).sum() for layer in layers]
            mismatches += (np.array(true) / (coder.tallied().sum(1) + 1e-30) - 1) / len(shares)
    return {
        at
        for at in layers
        if abs(mismatches[at]) > (_SNR_MISMATCH if is_target and at == layers[-1] else _MISMATCH)
    }


def code_strips(encoder: StripEncoder, step: float, progress: Progress) -> CodedSegment:
    segment = encoder.observations.transform.segment
    return CodedSegment(
        encoder,
        segment.workers.all(lambda at: encoder.encode(at, step), range(len(segment.strips))),
        progress,
    )


def mean_encoder(transform: ForwardTransform, space: Workspace) -> StripEncoder:
    """No components and no pattern: the smallest that a segment can be."""
    fit, segment = replace(transform.fit, detector=None, correction=None), transform.segment
    basis = Basis(segment.grid, *fit.klt.round(math.inf, 1, 0), (Quantiser(0),))
    observations = CachedTransform(ForwardTransform(segment, fit, transform.model), basis, space)
    return StripEncoder(observations, basis, _NO_CLASSES, frozenset([0]))


def code_sampled(transform: ForwardTransform, progress: Progress, space: Workspace) -> CodedSegment:
    """The paper's scheme: each band alone, the first rows of U, and a step too fine to matter."""
    segment, grid = transform.segment, transform.segment.grid
    bands, kept = segment.bands, max(round(segment.header.fidelity.value * BLOCK), 1)
    step, classes = max(0.5, (grid.high - grid.low) * 2.0**-17), np.zeros(bands, np.int64)
    basis = Basis(grid, 0, np.zeros(bands, np.int64), None, (Quantiser(bands),), False, kept)
    observations = CachedTransform(transform, basis, space)
    if observations.blocks:
        middle, levels = len(observations.blocks) // 2, Levels(classes, transform.model, space)
        levels.quantise(
            coding := basis.coding(0, observations.blocks[middle]), step, observations.values[middle]
        )
        classes = levels.bits_by_class(coding, np.arange(bands)).argmin(0)
    return code_strips(StripEncoder(observations, basis, classes, frozenset([0])), step, progress)
