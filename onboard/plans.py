"""The choices for one segment: its basis, its preview, and the base under its residual."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..common.basis import Basis
from ..common.kernels.projection import BLOCK
from ..common.model import Model
from ..common.workspace import Workspace
from .probe import Estimate, Probe, useful_components
from .segments import Segment
from .settings import Effort
from .spectrum import Spectrum, one_blas_thread
from .strips import Coded, StripEncoder

_NO_STYLES = np.zeros(0, np.int64)
RULE = [20.0, 2.0, 0.0, 24, 6]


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


def code_segment(encoder: StripEncoder, step: float) -> CodedSegment:
    segment = encoder.segment
    return CodedSegment.of(
        encoder, segment.workers.all(lambda strip: encoder.encode(strip, step), segment.strips)
    )


def plan_mean(segment: Segment, model: Model) -> StripEncoder:
    """No components at all: the smallest that a segment can be."""
    basis = Basis(segment.grid, *segment.spectrum.round(math.inf, 1, 0), 0, 0)
    return StripEncoder(segment, model, basis, _NO_STYLES, _NO_STYLES, rebuilds=True)


def plan_observations(
    probe: Probe, estimate: Estimate, count: int, side_bytes: float = 0, layered: bool = True
) -> StripEncoder:
    segment, step, effort = probe.segment, estimate.step, probe.effort
    styles = preview_styles = probe.styles[:count] = probe.choose_styles(step, count)
    first, shift = probe.choose_preview(estimate, count, side_bytes) if layered else (count, 0)
    if shift:
        preview_styles = probe.choose_styles(step, first, shift)
    rounded = segment.spectrum.round(step * effort.step_factor, segment.pixels, count)
    basis = Basis(segment.grid, *rounded, first, shift, effort.trellis, probe.kept)
    return StripEncoder(segment, probe.model, basis, styles, preview_styles)


def plan_sampling(
    segment: Segment, model: Model, effort: Effort, space: Workspace
) -> tuple[StripEncoder, float]:
    """The paper's scheme: each band alone, the first rows of U, and a step too fine to matter."""
    bands, kept = segment.lines.shape[2], max(round(segment.header.fidelity.value * BLOCK), 1)
    step = max(0.5, (segment.grid.high - segment.grid.low) * 2.0**-17)
    segment.spectrum = Spectrum(np.zeros(bands), np.full(bands, math.inf), np.eye(bands))
    styles = (
        Probe(segment, model, effort, space, kept).choose_styles(step, bands)
        if segment.pixels
        else np.zeros(bands, int)
    )
    basis = Basis(segment.grid, 0, np.zeros(bands, np.int64), None, bands, 0, False, kept)
    return StripEncoder(segment, model, basis, styles, styles, rebuilds=True), step


def plan_residual(
    segment: Segment, model: Model, effort: Effort, space: Workspace
) -> tuple[StripEncoder, float]:
    spectrum, bounds = segment.spectrum, segment.grid.bounds(segment.header.fidelity, segment.lines.shape[2])

    def with_prediction(encoder: StripEncoder, errors: np.ndarray, order: int) -> StripEncoder:
        with one_blas_thread():
            prediction = spectrum.predict(errors, bounds, max(segment.pixels, 1), min(order, len(bounds) - 1))
        return replace(encoder, basis=replace(encoder.basis, prediction=prediction))

    if not segment.pixels:
        return with_prediction(plan_mean(segment, model), np.zeros(0), 0), 1.0
    probe, width = Probe(segment, model, effort, space), 2 * float(np.median(np.maximum(bounds, 0))) + 1
    noise = math.sqrt(np.median(spectrum.variances))

    def plan(step: float, order: int, layered: bool = False) -> StripEncoder:
        estimate = probe.estimate(step, useful_components(segment, step), floor=RULE[2] * step**2)
        encoder = plan_observations(probe, estimate, estimate.count, layered=layered)
        return with_prediction(encoder, estimate.errors[: estimate.count], order)

    step = (
        max(RULE[0] * noise, RULE[1] * width, math.sqrt(spectrum.variances[0]) * 2.0**-16)
        / effort.step_factor
    )
    order = RULE[3] if noise > 0.3 * width else RULE[4]
    return plan(step, order, layered=True), step
