"""The choices under a residual: a base for what pixels share, a predictor, and each band's step."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from ...common.codec.grid import REACH
from ...common.codec.residual import STEP_UNIT
from ...common.codec.workspace import Workspace
from ...common.fidelity import Mode
from .coded import CodedSegment
from .klt import Klt
from .plan import code_strips, make_plan, mean_encoder, with_true_errors
from .progress import Progress
from .rate.control import PROBE_TOLERANCE
from .rate.estimate import Estimator
from .rate.layers import Layering, budgets_of
from .rate.probe import Probe
from .rate.search import Solution, solve
from .rate.targets import size_target
from .residual import ResidualPlan, predict
from .strip import StripEncoder
from .transform import ForwardTransform

_EXACT_STEP, _BOUNDED_STEP = 16, 11  # times the noise: the base's step that makes a stream smallest
_WIDTH_STEP = 2  # times the residual's step, likewise
_FINEST_WIDTHS = 1.6  # times the residual's step, under which a layer would cost more than it spares
_NEAR = 1.4  # times the usual step, within which the last layer asked for is the base too
_ORDERS = (2, 4, 8, 16, 32, 64)
_USUAL_ORDER, _QUIET_ORDER = 16, 8  # the second where the noise is far below the residual's step
_QUIET = 0.3
_TURN = 1.3  # of the step, in a search
_TURNS = range(-3, 6)
_WORTH_A_TRIAL = 0.002  # of the size
_OVERLOOKED = 0.3  # of the base's error. The residual makes up for a poor basis, but a preview would show it.
_NOISE_MARGIN = 0.97  # of the error allowed, that a step aims at
_SMALL_STEP, _NOISE_TRIALS = 14, 0.95 ** np.arange(8)
_NOISE_RETREAT, _NOISE_ATTEMPTS = 0.85, 3
_LAYER_TOLERANCE = 0.015


def code_with_residual(transform: ForwardTransform, progress: Progress, space: Workspace) -> CodedSegment:
    segment = transform.segment
    is_noise = segment.header.fidelity.mode == Mode.WITHIN_NOISE
    allowed = min(segment.header.fidelity.value, REACH) * transform.fit.noise
    steps = (
        _steps_within(allowed * _NOISE_MARGIN, transform.fit.noise, segment.grid.fine)
        if is_noise
        else segment.grid.steps(segment.header.fidelity, segment.bands)
    )
    if not segment.present:
        encoder = mean_encoder(transform, space)
        return code_strips(
            replace(encoder, residual=_residual(encoder, transform.fit.klt, np.zeros(0), steps, 0)),
            1.0,
            progress,
        )
    base = _Base(Probe(transform, space), steps, progress, space)
    for attempt in range(_NOISE_ATTEMPTS + 1):
        coded = base.code()
        # A step bounds the RMS error only if the errors fill it evenly, as they nearly always do.
        over = np.sqrt(coded.errors[-1] / segment.samples_by_band) > allowed * segment.grid.step
        if not (is_noise and (over & (base.steps > 0)).any()):
            break
        finer = (
            _steps_within(_NOISE_RETREAT ** (attempt + 1) * allowed, transform.fit.noise, segment.grid.fine)
            if attempt + 1 < _NOISE_ATTEMPTS
            else 0
        )
        base.steps = np.where(over, finer, base.steps)
    return coded


def _steps_within(errors: np.ndarray, noise: np.ndarray, fine: int) -> np.ndarray:
    """With which whole numbers get these RMS errors. 0 is exact, with the fine bits too.

    Under a small step the errors do not fill it evenly, so each is tried on Gaussian prediction errors.
    """
    squares = np.minimum(errors, REACH) ** 2 - bool(fine) / 12
    even = np.where(squares < 0.5, 1 / (1 - squares.clip(0, 0.5)), np.sqrt(12 * squares.clip(0.5) - 2))
    steps = np.maximum(np.floor(even[:, None] * _NOISE_TRIALS / STEP_UNIT) * STEP_UNIT, 1)
    misses, small = np.arange(4 * _SMALL_STEP), even < _SMALL_STEP
    chances = np.exp(-0.5 * (misses / (noise[small, None] + 0.3)) ** 2) * np.minimum(misses + 1, 2)
    tried = np.square(np.rint(np.rint(misses / steps[small, :, None]) * steps[small, :, None]) - misses)
    fits = np.einsum("btm,bm->bt", tried, chances) <= (squares[small] * chances.sum(1))[:, None]
    steps[small, 0] = np.where(fits, steps[small], 1).max(1)
    return np.asarray(steps[:, 0] * (squares > 0))


def _residual(
    encoder: StripEncoder, klt: Klt, errors: np.ndarray, steps: np.ndarray, order: int
) -> ResidualPlan:
    segment = encoder.observations.transform.segment
    prediction = predict(klt, errors, steps, max(segment.pixels, 1), min(order, segment.bands - 1))
    if segment.header.fidelity.mode == Mode.WITHIN_NOISE:
        prediction = replace(prediction, steps=np.rint(steps / STEP_UNIT).astype(np.int64))
    return ResidualPlan(prediction, steps)


class _Base:
    def __init__(self, probe: Probe, steps: np.ndarray, progress: Progress, space: Workspace) -> None:
        self.steps, self._progress, segment = steps, progress, probe.segment
        klt, factor = probe.klt, segment.effort.step_factor
        width, noise = (
            float(np.median(np.maximum(steps, 1) / klt.scales)),
            math.sqrt(np.median(klt.all_variances)),
        )
        per_noise = _EXACT_STEP if steps.max() <= 1 else _BOUNDED_STEP
        self._usual = (
            max(per_noise * noise, _WIDTH_STEP * width, math.sqrt(klt.variances[0]) * 2.0**-16) / factor
        )
        self._finest = min(max(_FINEST_WIDTHS * width, 2) / factor, self._usual)
        self._order = _USUAL_ORDER if noise > _QUIET * width else _QUIET_ORDER
        first = self._solve_probe(probe)
        self._plan = make_plan(probe, first, self._solve_probe, _OVERLOOKED, space)[2]
        if segment.effort.searches and segment.pixels:
            self._search()

    def _solve_probe(self, probe: Probe) -> Solution:
        solution = self._solve(probe, budgets_of(probe.transform, self._progress), PROBE_TOLERANCE)
        if not probe.effort.searches:
            return solution
        # So that the search has the components for its finest step.
        count = max(
            probe.at(max(solution.step * _TURN ** _TURNS[0], probe.finest_step)).count, solution.count
        )
        return Solution(probe.at(solution.step, count), count)

    def _solve(self, estimator: Estimator, budgets: np.ndarray, tolerance: float) -> Solution:
        """At the usual step, unless the last layer asked for is finer or near, or all is masked."""
        segment, usual = estimator.segment, estimator.at(self._usual)
        size, budget = usual.size[usual.count], budgets[-1 if segment.pixels else 0]
        if (not segment.header.rates or size > _NEAR * budget) if segment.pixels else size <= budget:
            return Solution(usual, usual.count)
        finest = estimator.at(self._finest) if isinstance(estimator, Probe) and size * 30 < budget else None
        solution = (
            None
            if finest and finest.size[finest.count] <= budget
            else solve(
                estimator,
                size_target(segment.header),
                budget * (1 - tolerance),
                tolerance,
                self._usual * (size / budget) ** 0.7 if size else None,
            )
        )
        if solution is None or solution.step < self._finest:
            return Solution(finest := estimator.at(self._finest), finest.count)
        fitting = int(np.searchsorted(solution.estimate.size, budget, "right")) - 1
        return Solution(solution.estimate, min(solution.count, fitting))

    def _encoder(self, solution: Solution, order: int) -> StripEncoder:
        plan = self._plan
        errors = solution.estimate.totals[2, :, : solution.count].sum(0) / plan.estimator.pixels
        return replace(plan.encoder, residual=_residual(plan.encoder, plan.klt, errors, self.steps, order))

    def _search(self) -> None:
        """For the step and the order that make one strip smallest."""
        plan, usual = self._plan, self._usual
        strips = plan.estimator.segment.strips
        index = max(range(len(strips)), key=lambda at: (strips[at].pixels, -abs(2 * at - len(strips))))

        @cache
        def size(turn: int, order: int) -> float:
            estimate = plan.estimator.at(usual * _TURN**turn)
            encoder = self._encoder(Solution(estimate, estimate.count), _ORDERS[order])
            encoder = replace(
                encoder, basis=plan.basis.with_layers((plan.basis.layers[0]._replace(count=estimate.count),))
            )
            assert encoder.residual
            shared = len(encoder.basis.packed[0]) + len(encoder.residual.prediction.packed)
            return (
                encoder.encode(index, estimate.step).size * plan.estimator.pixels / strips[index].pixels
                + shared
            )

        order = _ORDERS.index(self._order)
        turn = _descend(lambda turn: size(turn, order), 0, _TURNS)
        self._order = _ORDERS[_descend(lambda order: size(turn, order), order, range(len(_ORDERS)))]
        self._usual = max(usual * _TURN**turn, self._finest)

    def code(self) -> CodedSegment:
        plan = self._plan
        layering = Layering(plan.estimator, plan.observations, self._progress)

        def last() -> tuple[StripEncoder, Solution]:
            return plan.encoder, self._solve(plan.estimator, layering.budgets, _LAYER_TOLERANCE)

        def code(encoder: StripEncoder, solution: Solution) -> CodedSegment:
            encoder = replace(encoder, residual=self._encoder(solution, self._order).residual)
            return code_strips(with_true_errors(encoder, solution), solution.step, self._progress)

        return layering.code(last, code)


def _descend(size: Callable[[int], float], at: int, within: range) -> int:
    """Walk downhill, for as long as a move gains enough to be worth the time of another."""
    for move in (1, -1):
        while at + move in within and (gain := 1 - size(at + move) / size(at)) > 0:
            at += move
            if gain < _WORTH_A_TRIAL:
                return at
    return at
