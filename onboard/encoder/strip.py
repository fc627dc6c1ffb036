"""One strip's observations to the bodies of its packets."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.codec.basis import Basis
from ...common.codec.coefficients import Levels, rebuild_components
from ...common.codec.entropy import Words
from ...common.codec.strip_body import LevelsBody, PreviewBody, pack_extent
from ...common.codec.workspace import Workspace, workspace
from ...common.kernels.measure import measure
from ...common.kernels.pattern import PatternTile
from ...common.kernels.projection import BLOCK
from ...common.kernels.rebuild import VALUE_UNIT, Components, Inverse
from ...common.kernels.simd.vectors import LANES
from .residual import ResidualPlan, ResidualWriter
from .transform import CachedTransform


@dataclass(frozen=True)
class CodedStrip:
    bodies: list[bytes]  # of the layers of observations, and then of the residual if there is one
    errors: np.ndarray  # (body, band): the summed squares after each, in the samples' units

    @property
    def size(self) -> int:
        return sum(map(len, self.bodies))

    @property
    def error(self) -> float:
        return float(self.errors[-1].sum())


@dataclass(frozen=True)
class StripEncoder:
    observations: CachedTransform
    basis: Basis
    classes: np.ndarray  # each component's context class
    measured: frozenset[int] = frozenset()  # layers whose error has to come from a rebuild
    unknown: frozenset[int] = frozenset()  # and those that state none
    residual: ResidualPlan | None = None

    def encode(self, index: int, step: float) -> CodedStrip:
        """y → levels → rANS, for each layer. rANS codes backwards, so the groups go last first."""
        clear, masked = self.observations.clear[index], self.observations.masked[index]
        with workspace() as space:
            coder = GroupCoder(self, index, step, space)
            writer = ResidualWriter(self.residual, self.observations, index, space) if self.residual else None
            for number in reversed(clear.numbers):
                coder.quantise(number)
                coder.write(len(self.basis.layers))
                coder.account()
                if writer:
                    writer.write(number - clear.first, *coder.rebuild(len(self.basis.layers) - 1))
            for number in reversed(masked.numbers):
                coder.quantise(number)
                coder.write(1)
            bodies, errors = coder.bodies(), coder.errors()
            if writer:
                body, left = writer.finish()
                return CodedStrip([*bodies, body], np.vstack([errors, left]))
        return CodedStrip(bodies, errors)

    @cached_property
    def spreads(self) -> np.ndarray:
        """(band, component + 1): where an error of 1 goes, in each component and outside them."""
        klt, basis = self.observations.transform.fit.klt, self.basis
        outside = klt.outside(self.observations.count) + 1e-30 if basis.rows is not None else 1 + klt.rest[0]
        return np.asarray(
            np.c_[np.square(basis.vectors), outside / outside.sum()] * basis.scales[:, None] ** 2
        )

    @cached_property
    def rounding_errors(self) -> np.ndarray:
        """(layer, band): a pixel's squared error from rounding, and from a pattern that is still coarse."""
        transform, grid = self.observations.transform, self.basis.grid
        roundings = 1 + bool(grid.fine) + bool(transform.fit.detector and grid.is_narrow)
        errors = np.tile(transform.fit.klt.varies * roundings / 12, (len(self.basis.layers), 1))
        if transform.fit.detector and min(len(errors), len(patterns := transform.fit.detector.patterns)) > 1:
            left, klt = patterns[0].plus(patterns[1], -1), transform.fit.klt
            light = (
                (klt.mean + grid.offset) * grid.step - left.pivots[:, 0]
            ) ** 2 / grid.step**2 + klt.outside(0) * klt.scales**2
            errors[0] += (
                np.square(left.offsets).mean(1) / grid.step**2 + np.square(left.changes).mean(1) * light
            )
        return errors


class GroupCoder:
    """Takes a strip's groups one at a time, and keeps their words and their errors."""

    def __init__(self, encoder: StripEncoder, index: int, step: float, space: Workspace) -> None:
        self._encoder, self._index, self._space = encoder, index, space
        self._transform, self._basis = encoder.observations.transform, encoder.basis
        self._region, layers = encoder.observations.clear[index], range(len(encoder.basis.layers))
        self._step = float(np.float32(step))
        self._steps = [float(np.float32(self._step * self._basis.coarseness(layer))) for layer in layers]
        self._levels = [
            Levels(encoder.classes[: own.count], self._transform.model, space, f"layer {layer}")
            for layer, own in enumerate(self._basis.layers)
        ]
        self._sides: list[list[bytes]] = [[] for _ in layers]
        self._words = [Words() for _ in layers]
        self._numbers: list[int] = []
        self._errors: list[list[np.ndarray]] = [[] for _ in layers]  # each group's, of its levels
        self._sums = np.zeros((len(layers), self._transform.segment.bands))

    def quantise(self, number: int) -> None:
        """The last layer's levels, and from each layer's those of the one before."""
        self._number, blocks = number, self._encoder.observations.blocks[number]
        self._codings = [self._basis.coding(layer, blocks) for layer in range(len(self._levels))]
        observed, levels, codings = (
            self._encoder.observations.values[self._number],
            self._levels,
            self._codings,
        )
        levels[-1].quantise(codings[-1], self._step, observed, self._basis.rows is not None)
        for layer in reversed(range(len(levels) - 1)):
            levels[layer].coarsen(
                codings[layer], self._steps[layer], observed, codings[layer + 1], levels[layer + 1]
            )

    def write(self, layers: int) -> None:
        for layer, levels in enumerate(self._levels[:layers]):
            self._words[layer].prepend(
                levels.write(self._codings[layer], self._levels[layer - 1]), self._space
            )
            self._sides[layer].append(levels.sides.tobytes())

    def rebuild(self, layer: int) -> tuple[Inverse, PatternTile, Components]:
        """The group as a decoder has it after a layer."""
        levels, transform = self._levels[layer], self._transform
        components = rebuild_components(
            transform.model,
            self._codings[layer],
            self._steps[layer],
            levels.sides,
            levels.values,
            self._space,
        )
        is_last, group = layer + 1 == len(self._levels), self._number - self._region.first
        return (
            self._basis.inverse(layer),
            transform.pattern(layer + 1 + is_last, self._region.groups, group),
            components,
        )

    def account(self) -> None:
        self._numbers.append(self._number)
        for layer, levels in enumerate(self._levels):
            self._errors[layer].append(levels.errors.copy())
            if layer in self._encoder.measured:
                self._sums[layer] += self.measure(layer)

    def measure(self, layer: int) -> np.ndarray:
        """Each band's squared error after a layer, on the grid."""
        segment, space, grid = self._transform.segment, self._space, self._basis.grid
        strip, extent = (
            segment.strips[self._index].samples,
            self._encoder.observations.exact[self._index].extent,
        )
        samples = grid.samples(strip, False, extent)
        samples = samples._replace(low=samples.low - 1, high=samples.high + 1)
        nodata = (
            np.inf if segment.nodata is None or grid.fine else float(segment.nodata) / grid.step - grid.offset
        )
        sums = space.array("measured", (segment.bands, 2, LANES))
        sums[:] = 0
        places, tiles = (
            self._region.groups.places(strip, self._encoder.observations.exact[self._index].outliers)[
                self._number - self._region.first
            ],
            space.for_analysis(segment.bands)[0],
        )
        measure(samples, places, *self.rebuild(layer), nodata, tiles, space.tile(segment.bands), sums)
        errors, counts = sums.sum(2, np.float64).T
        return np.asarray(errors + counts * bool(grid.fine) / 12)

    def tallied(self) -> np.ndarray:
        """(layer, band): the squared errors so far, on the grid.

        U and the basis are orthonormal, so only rounding and clipping go unseen in the levels' errors.
        """
        observations, count = self._encoder.observations, self._basis.count
        tallied, pixels = np.zeros((len(self._levels), count + 1)), observations.pixels[self._numbers]
        if self._numbers:
            shares = pixels / (BLOCK * np.take(observations.blocks, self._numbers))  # as holes have no error
            unused = observations.values[:, count : observations.count, :BLOCK]
            lost = (
                [np.vdot(own, own) for own in (unused[number] for number in self._numbers)]
                if unused.size
                else 0 * shares
            )
            tallied[:, -1] = observations.missed_by_group[self._numbers].sum() + shares @ lost
            tallied[:, :count] = shares @ np.array(self._errors[-1])[..., 0]
            for own, by_group, step in zip(tallied, self._errors, self._steps, strict=True):
                energies, errors = np.transpose(by_group, (2, 0, 1))
                own[: errors.shape[1]] = (
                    shares @ errors + pixels @ (errors < energies) * (VALUE_UNIT * step) ** 2 / 12
                )
        return np.asarray(tallied @ self._encoder.spreads.T + pixels.sum() * self._encoder.rounding_errors)

    def errors(self) -> np.ndarray:
        errors, measured = self.tallied(), list(self._encoder.measured)
        errors[measured] = self._sums[measured]
        return errors * self._basis.grid.step**2

    def layers(self) -> Iterator[LevelsBody]:
        for sides, words in zip(self._sides, self._words, strict=True):
            yield LevelsBody(b"".join(reversed(sides)), words.pieces())

    def bodies(self) -> list[bytes]:
        first, *later = self.layers()
        strip, exact = (
            self._transform.segment.strips[self._index],
            self._encoder.observations.exact[self._index],
        )
        preview = PreviewBody(
            self._step,
            first,
            strip.nodata.packed if strip.nodata else b"",
            pack_extent(exact.extent, strip.samples.dtype),
            exact.verbatim.packed if exact.verbatim else b"",
            strip.packed_mask,
        )
        return [preview.pack(), *(own.pack() for own in later)]
