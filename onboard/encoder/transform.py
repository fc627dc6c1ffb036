"""From a segment's samples to its observations, which are kept so that no sample is transformed twice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.codec.basis import Basis
from ...common.codec.blocks import Fold, Groups
from ...common.codec.grid import Extent
from ...common.codec.model import Model
from ...common.codec.pattern import PatternTiles
from ...common.codec.verbatim import Verbatim
from ...common.codec.workspace import Workspace, whole_panels, workspace
from ...common.fidelity import Mode
from ...common.kernels.pattern import NO_PATTERN, PatternTile
from ...common.kernels.products import COMPONENT_PITCH
from ...common.kernels.projection import BLOCK, Stages, fill_holes, project
from ...common.kernels.simd.vectors import LANES
from ...common.kernels.spectral import NO_MENDING, Forward, analyse
from .fit import Fit
from .inference import Inference
from .saturation import Range, saturation_level, set_saturated_apart
from .segment import Segment

_TOLERANCE = 0.3  # of a pixel's error, to which it is tallied. Those of most pixels are far more exact.


@dataclass(frozen=True)
class Region:
    """The clear pixels of a strip, or its masked ones."""

    samples: np.ndarray  # of the strip, with values for missing bands
    groups: Groups
    first: int  # the number of its first group among all

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + len(self.groups.blocks))


class ForwardTransform:
    """counts → light → components → y = Ux, a group at a time."""

    def __init__(self, segment: Segment, fit: Fit, model: Model) -> None:
        self.segment, self.fit, self.model = segment, fit, model
        alone = segment.header.fidelity.mode == Mode.SAMPLING_RATE
        self.fold = Fold.NONE if alone else Fold.RIGHT if fit.detector else Fold.BOTH
        self._tiles = (
            [PatternTiles(own, segment.grid) for own in fit.detector.patterns] if fit.detector else []
        )

    @cached_property
    def filled(self) -> np.ndarray:
        """The segment's lines, in which a pixel that lacks some bands has the likeliest values there."""
        segment = self.segment
        if not segment.has_partial_pixels:
            return segment.lines
        lines, inference, height = (
            segment.lines.copy("K"),
            Inference(self.fit.klt),
            segment.header.strip_lines,
        )
        for index, strip in enumerate(segment.strips):
            inference.fill(segment, strip, lines[index * height :][:height], self.fit.correction)
        lines.flags.writeable = False
        return lines

    def pattern(self, layers: int, groups: Groups, group: int) -> PatternTile:
        """From light back to counts, as a decoder with so many layers has it."""
        return self._tiles[:layers][-1].of(groups.columns[group]) if self._tiles else NO_PATTERN

    def observe(
        self, region: Region, forward: Forward, stages: Stages, into: "Observations", outlying: float = np.inf
    ) -> float:
        """Gives the samples' summed squares.

        A pixel that the components miss by more than `outlying` is left out: it will travel verbatim.
        """
        groups, correction, grid = region.groups, self.fit.correction, self.segment.grid
        if not groups.blocks:
            return 0.0
        samples, power = grid.samples(region.samples, False), 0.0
        with workspace() as space:
            scratch = space.for_analysis(samples.bands)
            for group, places in enumerate(groups.places(region.samples)):
                pattern = correction.of(groups.columns[group]) if correction else NO_PATTERN
                mending = correction.mending(groups.columns[group]) if correction else NO_MENDING
                target, missed, ranges = (
                    own[region.first + group] for own in (into.values, into.missed, into.ranges)
                )
                power += analyse(samples, places, forward, pattern, mending, *scratch, target, missed, ranges)
                if has_outliers := missed.max() > outlying:
                    places = np.where((missed > outlying).reshape(places.shape), -1, places)
                if has_outliers or groups.counts[group] < BLOCK * groups.blocks[group]:
                    fill_holes(places, target[: into.count], space.spare)
                project(stages, target[: into.count], space.spare)
        return power * grid.step**2


class Observations:
    """Of some regions. The clear groups come first."""

    def __init__(
        self, clear: list[Region], masked: list[Region], count: int, space: Workspace, name: str
    ) -> None:
        self.clear, self.masked, self.count = clear, masked, count
        self.blocks = [own for region in clear + masked for own in region.groups.blocks]
        self.pixels = np.array([own for region in clear + masked for own in region.groups.counts], float)
        self.clear_groups = clear[-1].numbers.stop
        self.values = space.array(name, (len(self.blocks), whole_panels(count), COMPONENT_PITCH, LANES))
        # (group, pixel, lane): each pixel's energy outside the components
        self.missed = space.array(f"{name} missed", (len(self.blocks), BLOCK, LANES))
        self.ranges = np.empty((len(self.blocks), 2, LANES), np.float32)  # of each block's narrow samples

    @cached_property
    def missed_by_group(self) -> np.ndarray:
        return np.asarray(self.missed.reshape(-1, BLOCK * LANES).sum(1).clip(0), np.float64)


@dataclass(frozen=True)
class Exact:
    """What a strip states exactly, beside its no-data."""

    extent: Extent
    saturated: Verbatim | None
    outliers: np.ndarray | None  # (line, sample) of bool
    samples: np.ndarray

    @cached_property
    def verbatim(self) -> Verbatim | None:
        if self.outliers is None:
            return self.saturated
        pixels, patterns = np.flatnonzero(self.outliers), np.ones((1, self.samples.shape[2]), bool)
        rows = np.zeros(len(pixels), np.int64)
        if self.saturated:
            spans = self.saturated.by_pixel(np.arange(1, len(self.saturated.spans) + 1))
            pixels, patterns = (
                np.flatnonzero(self.outliers | (spans > 0)),
                np.vstack([patterns, self.saturated.patterns]),
            )
            rows = (spans * ~self.outliers).ravel()[pixels]
        return Verbatim.of(self.samples, pixels, patterns[rows])


class CachedTransform(Observations):
    """The observations of a whole segment, and what else the one pass over its samples has found."""

    def __init__(
        self,
        transform: ForwardTransform,
        basis: Basis,
        space: Workspace,
        outlying: float = np.inf,
        error: float = np.inf,
    ) -> None:
        """`error` is about what a pixel will have, and `outlying` as for `observe`."""
        segment, regions, first = transform.segment, [], 0
        self.transform, self._outlying, height = transform, outlying, segment.header.strip_lines
        for masked in (False, True):
            for index, strip in enumerate(segment.strips):
                samples = transform.filled[index * height :][:height]
                regions.append(Region(samples, strip.groups(transform.fold, masked), first))
                first = regions[-1].numbers.stop
        count = len(segment.strips)
        super().__init__(regions[:count], regions[count:], basis.count, space, "observed")
        self._forward = basis.forward._replace(tolerance=_TOLERANCE * error)
        self._stages = transform.model.projections(basis.kept)[0]
        powers, self.exact = zip(*segment.workers.all(self._observe, range(count)), strict=True)
        self.power: float = segment.power if any(strip.survey for strip in segment.strips) else sum(powers)

    def _observe(self, index: int) -> tuple[float, Exact]:
        segment, region = self.transform.segment, self.clear[index]
        strip, missed = segment.strips[index], self.missed[region.first : region.numbers.stop]
        power, outliers = (
            self.transform.observe(region, self._forward, self._stages, self, self._outlying),
            None,
        )
        self.transform.observe(self.masked[index], self._forward, self._stages, self)
        if missed.max(initial=0) > self._outlying:
            outliers = np.zeros(strip.samples.shape[:2], bool)
            outliers.ravel()[region.groups.pixels.reshape(missed.shape)[missed > self._outlying]] = True
        return power, Exact(*self._range(index), outliers, strip.samples)

    def _range(self, index: int) -> Range:
        """Of a strip. Only the blocks that reach saturation have to be searched for it."""
        segment, regions = self.transform.segment, (self.clear[index], self.masked[index])
        if (strip := segment.strips[index]).survey:
            return set_saturated_apart(segment, index, strip.survey.extent or Extent(0, 0))
        lows, highs = np.concatenate([self.ranges[own.first : own.numbers.stop] for own in regions]).swapaxes(
            0, 1
        )
        extent = Extent(float(lows.min()), float(highs.max()))
        if (level := saturation_level(segment, extent)) is None:
            return Range(extent)
        blocks = np.concatenate([own.groups.pixels for own in regions]).transpose(0, 3, 1, 2)[highs >= level]
        others = float(highs.max(initial=-np.inf, where=highs < level))
        return set_saturated_apart(segment, index, extent, np.sort(blocks[blocks >= 0]), others)

    @cached_property
    def missed_by_group(self) -> np.ndarray:
        """Without the outliers."""
        missed = self.missed.reshape(-1, BLOCK * LANES)
        sums = missed.sum(1)
        for region, exact in zip(self.clear, self.exact, strict=True):
            if exact.outliers is not None:
                own = slice(region.first, region.numbers.stop)
                sums[own] = missed[own].sum(1, where=missed[own] <= self._outlying)
        return np.asarray(sums.clip(0), np.float64)

    def worst_pixels(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The numbers, in the segment, of the clear pixels that the components miss most, and by how much."""
        size = self.transform.segment.header.strip_lines * self.transform.segment.lines.shape[1]
        numbers = np.concatenate([own.groups.pixels.ravel() + at * size for at, own in enumerate(self.clear)])
        missed = self.missed[: self.clear_groups].ravel()
        worst = np.argpartition(missed, -min(count, len(missed)))[-count:]
        return numbers[worst[missed[worst] > 0]], missed[worst[missed[worst] > 0]].astype(np.float64)
