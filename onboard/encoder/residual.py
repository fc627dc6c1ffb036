"""The residual: its predictor, and one strip's body."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.codec.entropy import Words, code_of
from ...common.codec.marks import restore_nodata, verbatim_of
from ...common.codec.residual import (
    WEIGHT_UNIT,
    Prediction,
    ResidualBody,
    place_fine_bits,
    samples_checksum,
    without_fine_bits,
)
from ...common.codec.verbatim import Verbatim
from ...common.codec.workspace import Workspace
from ...common.cube.interleave import as_bits, as_stored, empty_cube, interleave_of
from ...common.fidelity import Mode
from ...common.kernels.fine import SPARE_BYTES, write_fine
from ...common.kernels.integers import pack_integers
from ...common.kernels.observations import MEANS
from ...common.kernels.pattern import PatternTile
from ...common.kernels.projection import BLOCK
from ...common.kernels.rans import MAX_STEPS
from ...common.kernels.rebuild import Components, Inverse
from ...common.kernels.repeats import copy_repeats, find_repeats
from ...common.kernels.residuals import Predictor, write_residual
from .klt import Klt
from .transform import CachedTransform

_LEAST_VARIANCE = 0.02  # squared steps of the grid, which keeps the regression steady
_MOST_FEEDBACK = 0.4  # of a band's variance, that the quantiser's error is taken to add to it
_WEIGHT_DEVIATIONS = 3  # of its estimate, to which a weight is rounded
_MOST_WEIGHT_UNIT = 32
_LAPLACE_SCALE = 0.75  # of the deviation of a prediction's error
_UNSEEN = 0.01  # share of the samples whose errors do not show in a band's
_ROW, _FLAT = (
    32,
    0.03,
)  # repeats in a row that tell of a flat area, and the share of pixels that may lie in such
_MANY_PIXELS = 4096  # among which repeats that are scattered have the errors of the others
_FINE_BYTES = 7  # of a sample, at most


def predict(klt: Klt, errors: np.ndarray, steps: np.ndarray, pixels: int, order: int) -> Prediction:
    """Least squares on what a base leaves, whose first components have these mean squared errors."""
    variances, bands = np.append(errors, klt.variances[len(errors) :]), len(klt.mean)
    roots, scales = klt.vectors * np.sqrt(variances), klt.scales
    lagged = np.zeros((order + 1, order + bands))  # (lag, band), after `order` bands that are not there
    for lag, row in enumerate(lagged[:, order:]):
        row[lag:] = np.einsum("bk,bk->b", roots[lag:], roots[: bands - lag])
        row[lag:] = (
            (row[lag:] + (klt.rest[lag, lag:] if lag < len(klt.rest) else 0))
            * scales[lag:]
            * scales[: bands - lag]
        )
    own, steps = lagged[0, order:] + _LEAST_VARIANCE, np.maximum(steps, 1, dtype=np.float64)
    noise = np.minimum((steps**2 - 1) / 12, _MOST_FEEDBACK * own) + _LEAST_VARIANCE + 1e-6 * own
    lagged[0] += np.append(np.ones(order), noise)
    first, second = np.indices((order + 1, order + 1))
    windows = lagged[np.abs(first - second), np.arange(bands)[:, None, None] + np.maximum(first, second)]
    among, towards = windows[:, :order, :order], windows[:, :order, order]
    weights = np.linalg.solve(among, towards[..., None])[..., 0]
    spread = np.sqrt(np.maximum(own - (weights * towards).sum(1), _LEAST_VARIANCE))
    codes = code_of(np.sqrt(np.sqrt(own) * spread))
    earlier = np.lib.stride_tricks.sliding_window_view(np.append(np.ones(order), MEANS[codes]), order)[:-1]
    unit = min(max(round(_WEIGHT_DEVIATIONS / math.sqrt(pixels) / WEIGHT_UNIT), 1), _MOST_WEIGHT_UNIT)
    whole = np.rint(weights * earlier / MEANS[codes, None] / (unit * WEIGHT_UNIT)).clip(-(2**20), 2**20)
    # The expected magnitude of a rounded Laplacian.
    means = 0.5 / np.sinh(np.minimum(0.5 / (_LAPLACE_SCALE * spread / steps), 20))
    return Prediction(unit, codes, code_of(means), whole.astype(np.int64))


@dataclass(frozen=True)
class ResidualPlan:
    prediction: Prediction
    steps: np.ndarray  # of each band, on the grid. Where it is 0, the fine bits follow.

    @cached_property
    def predictor(self) -> Predictor:
        return self.prediction.predictor(self.steps)


class ResidualWriter:
    """Takes a strip's clear groups, last first, each as a decoder rebuilds it from the observations."""

    def __init__(
        self, plan: ResidualPlan, observations: CachedTransform, index: int, space: Workspace
    ) -> None:
        self._plan, self._space, self._words = plan, space, Words()
        self._segment, self._model = observations.transform.segment, observations.transform.model
        self._strip, exact = self._segment.strips[index], observations.exact[index]
        self._extent = exact.extent
        self._lists = [own for own in (self._strip.nodata, exact.verbatim) if own]
        region, grid = observations.clear[index], self._segment.grid
        source, nodata = self._strip.samples, self._segment.nodata
        self._repeats = np.zeros(source.shape[:2], np.uint8)
        find_repeats(as_bits(region.samples), self._strip.unclear, self._repeats)
        skipped = self._repeats if self._repeats.any() else None
        self._samples, self._places = (
            grid.samples(region.samples, False, self._extent),
            region.groups.places(region.samples, skipped),
        )
        # Narrow samples are sure to come back within their bounds, unless one lands on no-data.
        may_stray = not grid.is_narrow or (
            nodata is not None and self._extent.smallest <= nodata <= self._extent.largest
        )
        mode = self._segment.header.fidelity.mode
        self._checks = mode.is_bounded and (may_stray or self._hides_errors(exact.verbatim, mode))
        self._rebuilt = empty_cube(
            source.shape if self._checks else (1, 1, 1), source.dtype, interleave_of(source)
        )
        self._target = grid.samples(self._rebuilt, True, self._extent)
        self._target_places = region.groups.places(self._rebuilt, skipped) if self._checks else self._places
        self._tiles, self._errors = space.tiles(source.shape[2], self._checks), np.zeros(source.shape[2])

    def _hides_errors(self, exact: Verbatim | None, mode: Mode) -> bool:
        """The kernel's sum knows nothing of verbatim samples, nor of a pixel that is often repeated."""
        strip, repeats = self._strip, self._repeats.ravel() > 0
        if strip.has_partial_pixels or (exact and exact.count > _UNSEEN * strip.samples.size):
            return True
        if mode != Mode.WITHIN_NOISE or np.count_nonzero(repeats) <= _UNSEEN * strip.pixels:
            return False
        rows = np.count_nonzero(repeats[: len(repeats) // _ROW * _ROW].reshape(-1, _ROW).all(1))
        return bool(strip.pixels < _MANY_PIXELS or rows * _ROW > _FLAT * strip.pixels)

    def write(self, group: int, inverse: Inverse, pattern: PatternTile, components: Components) -> None:
        writer, places = self._space.writer(len(self._errors) * BLOCK * MAX_STEPS), self._places[group]
        write_residual(
            writer,
            self._model.tables,
            self._plan.predictor,
            self._samples,
            places,
            inverse,
            pattern,
            components,
            self._tiles,
            self._target,
            self._target_places[group],
        )
        self._words.prepend(writer, self._space)
        self._errors += self._tiles.moments[:, -1]

    def finish(self) -> tuple[bytes, np.ndarray]:
        """The body, and each band's squared error."""
        header, grid, strip = self._segment.header, self._segment.grid, self._strip
        fine, wrong = (
            (b"", None) if grid.is_narrow or (self._plan.steps.all() and self._checks) else self._fine_bits()
        )
        wrong = self._strays(fine) if self._checks else wrong
        bounded, repeats = header.fidelity.mode.is_bounded, int(np.count_nonzero(self._repeats))
        body = ResidualBody(
            b"" if bounded else samples_checksum(strip.samples, header.dtype, strip.mask),
            pack_integers(self._repeats) if repeats else b"",
            wrong.packed if wrong else b"",
            fine,
            self._words.pieces(),
        )
        errors = self._errors * strip.pixels / max(strip.pixels - repeats, 1) * grid.step**2
        return body.pack(), self._true_errors if self._checks else errors

    def _without_fine_bits(self) -> np.ndarray:
        strip, steps = self._strip, self._plan.steps * bool(self._segment.grid.fine)
        return without_fine_bits(
            strip.samples.shape, self._segment.header.interleave, steps, self._lists, strip.mask
        )

    def _fine_bits(self) -> tuple[bytes, Verbatim | None]:
        """Also gives the samples that they cannot make exact."""
        source, interleave = self._strip.samples, self._segment.header.interleave
        marks, data = (
            self._without_fine_bits(),
            self._space.array("fine", (_FINE_BYTES * source.size + SPARE_BYTES,), np.uint8),
        )
        size = write_fine(
            as_stored(source, interleave).ravel(), self._segment.grid.lattice(self._extent), marks, data
        )
        return data[:size].tobytes(), verbatim_of(source, interleave, marks) if marks.any() else None

    def _strays(self, fine: bytes) -> Verbatim | None:
        """Finish the rebuild as the ground will. Gives the samples that are past their bound."""
        segment, source, rebuilt = self._segment, self._strip.samples, self._rebuilt
        grid, fidelity = segment.grid, segment.header.fidelity
        if self._strip.mask is not None:
            rebuilt[self._strip.mask] = 0
        if self._repeats.any():
            copy_repeats(as_bits(rebuilt), self._repeats)
        if fine:
            place_fine_bits(
                rebuilt,
                segment.header.interleave,
                grid.lattice(self._extent),
                self._without_fine_bits(),
                fine,
            )
        restore_nodata(rebuilt, segment.nodata, self._extent, self._lists)
        steps = self._plan.steps
        bounds = np.array(
            fidelity.values if fidelity.mode == Mode.MAX_ERROR else (steps // 2 + 1) * (steps > 0) * grid.step
        )
        with np.errstate(invalid="ignore", over="ignore"):
            misses = np.abs(np.subtract(rebuilt, source, dtype=np.float64))
        if self._strip.nodata:
            np.nan_to_num(misses, copy=False, posinf=np.inf)
        if self._strip.mask is not None:
            misses[self._strip.mask] = 0
        wrong = misses > bounds
        if not bounds.all():
            wrong |= (bounds == 0) & (as_bits(rebuilt) != as_bits(source)) & ~self._strip.unclear[..., None]
        if is_wrong := wrong.any():
            misses[wrong] = 0
        self._true_errors = np.einsum("lsb,lsb->b", misses, misses)
        return Verbatim.of_mask(source, wrong) if is_wrong else None
