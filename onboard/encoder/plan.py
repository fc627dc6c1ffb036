"""The choices for one segment: its basis, its preview, and the base under its residual."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ...common.codec.basis import Basis
from ...common.codec.coefficients import Levels
from ...common.codec.model import Model
from ...common.codec.workspace import Workspace, workspace
from ...common.kernels.projection import BLOCK
from ..settings import Effort
from .klt import one_blas_thread
from .rate.estimate import Estimate, Probe, useful_components
from .segment import Segment
from .strip import Coded, StripEncoder
from .transform import ForwardTransform

_NO_STYLES = np.zeros(0, np.int64)
_ORDERS = (2, 4, 8, 16, 32, 64)


@dataclass(frozen=True)
class CodedSegment:
    basis: Basis
    bases: list[bytes]  # the body of each layer's BASIS packet
    strips: list[Coded]

    @classmethod
    def of(cls, encoder: StripEncoder, strips: list[Coded]) -> "CodedSegment":
        energies = sum(strip.power for strip in strips), sum(strip.error for strip in strips)
        return cls(encoder.basis, encoder.basis.pack(encoder.segment.header, *energies), strips)

    @property
    def error(self) -> float:
        return sum(strip.error for strip in self.strips)

    def overlooks(self, segment: Segment, share: float) -> bool:
        """Whether the basis misses more than in the pixels it was fitted to, by this share of the error."""
        expected = segment.pixels * segment.spectrum.variances[self.basis.count :].sum()
        missed, tallied = np.sum([strip.tally for strip in self.strips], 0)
        return bool(
            missed - expected
            > share * max(tallied, 1e-6 * segment.pixels * segment.spectrum.variances.sum(), 1)
        )


def code_segment(encoder: StripEncoder, step: float) -> CodedSegment:
    segment = encoder.segment
    return CodedSegment.of(
        encoder, segment.workers.all(lambda strip: encoder.encode(strip, step), segment.strips)
    )


def plan_mean(segment: Segment, model: Model) -> StripEncoder:
    """No components at all: the smallest that a segment can be."""
    basis = Basis(segment.grid, *segment.spectrum.round(math.inf, 1, 0), 0, 0)
    return StripEncoder(segment, model, basis, _NO_STYLES, _NO_STYLES, rebuilds=True)


def plan_observations(probe: Probe, estimate: Estimate, count: int) -> StripEncoder:
    segment, step, effort = probe.segment, estimate.step, probe.effort
    styles, probe.saving = probe.choose_styles(step, count)
    probe.styles[:count] = styles
    first, shift = probe.choose_preview(estimate, count)
    preview_styles = (
        probe.choose_styles(step, first, shift)[0] if effort.searches and shift else styles[:first]
    )
    basis = probe.basis(step, count).cut(count, first, shift)
    return StripEncoder(
        segment, probe.model, basis, styles, preview_styles, recorder=probe.recorder if probe.whole else None
    )


def code_sampled(segment: Segment, model: Model) -> CodedSegment:
    """The paper's scheme: each band alone, the first rows of U, and a step too fine to matter."""
    bands, kept = segment.lines.shape[2], max(round(segment.header.fidelity.value * BLOCK), 1)
    step = max(0.5, (segment.grid.high - segment.grid.low) * 2.0**-17)
    basis = Basis(segment.grid, 0, np.zeros(bands, np.int64), None, bands, 0, False, kept)
    styles = np.zeros(bands, np.int64)
    if segment.pixels:
        with workspace() as space:
            observer = ForwardTransform(segment, segment.probe(16), model.projections(kept)[0], False, space)
            levels, (coding,) = Levels(styles, model, space), basis.codings(observer.groups.blocks[0])
            levels.quantise(coding, step, observer.observe(0, basis)[0])
            styles = levels.bits_by_style(coding, np.arange(bands)).argmin(0)
    return code_segment(StripEncoder(segment, model, basis, styles, styles, rebuilds=True), step)


def code_with_residual(segment: Segment, model: Model, effort: Effort) -> CodedSegment:
    with workspace() as space:
        plan = _plan_residual(segment, model, effort, space)
    coded = code_segment(*plan)
    # The residual makes up for a poor basis, but a preview would show it.
    if coded.overlooks(segment, 0.3) and segment.fit_all_pixels():
        return code_with_residual(segment, model, effort)
    return coded


def _plan_residual(
    segment: Segment, model: Model, effort: Effort, space: Workspace
) -> tuple[StripEncoder, float]:
    """A base that takes out what the pixels share, and a predictor for what it leaves."""
    spectrum, bounds = segment.spectrum, segment.grid.bounds(segment.header.fidelity, segment.lines.shape[2])

    def with_prediction(encoder: StripEncoder, errors: np.ndarray, order: int) -> StripEncoder:
        with one_blas_thread():
            prediction = spectrum.predict(errors, bounds, max(segment.pixels, 1), min(order, len(bounds) - 1))
        return replace(encoder, basis=replace(encoder.basis, prediction=prediction))

    if not segment.pixels:
        return with_prediction(plan_mean(segment, model), np.zeros(0), 0), 1.0
    probe, width = Probe(segment, model, effort, space), 2 * float(np.median(np.maximum(bounds, 0))) + 1
    noise = math.sqrt(np.median(spectrum.variances))
    usual = max((16 if width == 1 else 11) * noise, 2 * width, math.sqrt(spectrum.variances[0]) * 2.0**-16)

    @cache
    def base(turn: int) -> tuple[StripEncoder, Estimate]:
        step = usual * 1.3**turn
        estimate = probe.estimate(step / effort.step_factor, useful_components(segment, step))
        return plan_observations(probe, estimate, estimate.count), estimate

    @cache
    def plan(turn: int, order: int) -> tuple[StripEncoder, float]:
        encoder, estimate = base(turn)
        return with_prediction(encoder, estimate.errors[: estimate.count], _ORDERS[order]), estimate.step

    @cache
    def size(turn: int, order: int) -> float:
        encoder, step = plan(turn, order)
        return encoder.encode(probe.strip, step).size * probe.scale + sum(
            map(len, encoder.basis.pack(segment.header))
        )

    turn, order = 0, 3 if noise > 0.3 * width else 2
    if effort.searches:
        turn = _descend(lambda turn: size(turn, order), turn, range(-3, 6))
        order = _descend(lambda order: size(turn, order), order, range(len(_ORDERS)))
    return plan(turn, order)


def _descend(size: Callable[[int], float], at: int, within: range) -> int:
    """Walk downhill, for as long as a move gains enough to be worth the time of another."""
    for move in (1, -1):
        while at + move in within and (gain := 1 - size(at + move) / size(at)) > 0:
            at += move
            if gain < 0.002:
                return at
    return at
