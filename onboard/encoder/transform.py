"""From a segment's samples to its observations, which are kept so that no sample is transformed twice."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.codec.blocks import Fold, Groups
from ...common.codec.grid import Extent
from ...common.codec.model import Model
from ...common.codec.pattern import PatternTiles
from ...common.codec.workspace import Workspace, whole_panels, workspace
from ...common.fidelity import Mode
from ...common.kernels.pattern import NO_PATTERN, PatternTile
from ...common.kernels.products import COMPONENT_PITCH
from ...common.kernels.projection import BLOCK, Stages, fill_holes, project
from ...common.kernels.simd.vectors import LANES
from ...common.kernels.spectral import NO_MENDING, Forward, analyse
from .fit import Fit
from .inference import Inference
from .saturation import Range, set_saturated_apart
from .segment import Segment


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
            inference.fill(segment, strip, lines[index * height :][:height])
        lines.flags.writeable = False
        return lines

    def pattern(self, layers: int, groups: Groups, group: int) -> PatternTile:
        """From light back to counts, as a decoder with so many layers has it."""
        return self._tiles[:layers][-1].of(groups.columns[group]) if self._tiles else NO_PATTERN

    def observe(
        self, region: Region, forward: Forward, stages: Stages, into: "Observations"
    ) -> tuple[float, Extent]:
        """Gives the samples' summed squares, and their range if they are narrow."""
        groups, correction, grid = region.groups, self.fit.correction, self.segment.grid
        samples, power, low, high = grid.samples(region.samples, False), 0.0, np.inf, -np.inf
        with workspace() as space:
            scratch = space.for_analysis(samples.bands)
            for group, (number, places) in enumerate(
                zip(region.numbers, groups.places(region.samples), strict=True)
            ):
                pattern = correction.of(groups.columns[group]) if correction else NO_PATTERN
                mending = correction.mending(groups.columns[group]) if correction else NO_MENDING
                target = into.values[number]
                own = analyse(
                    samples, places, forward, pattern, mending, *scratch, target, into.missed[number]
                )
                power, low, high = power + own[0], min(low, own[1]), max(high, own[2])
                if groups.counts[group] < BLOCK * groups.blocks[group]:
                    fill_holes(places, target[: into.count], space.spare)
                project(stages, target[: into.count], space.spare)
        return power * grid.step**2, Extent(low, high)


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

    @cached_property
    def missed_by_group(self) -> np.ndarray:
        return np.asarray(self.missed.reshape(-1, BLOCK * LANES).sum(1).clip(0), np.float64)


class CachedTransform(Observations):
    """The observations of a whole segment, and what else the one pass over its samples has found."""

    def __init__(
        self, transform: ForwardTransform, forward: Forward, count: int, kept: int, space: Workspace
    ) -> None:
        segment, regions, first = transform.segment, [], 0
        self.transform, height = transform, segment.header.strip_lines
        for masked in (False, True):
            for index, strip in enumerate(segment.strips):
                samples = transform.filled[index * height :][:height]
                regions.append(Region(samples, strip.groups(transform.fold, masked), first))
                first = regions[-1].numbers.stop
        super().__init__(
            regions[: len(segment.strips)], regions[len(segment.strips) :], count, space, "observed"
        )
        stages = transform.model.projections(kept)[0]

        def observe(index: int) -> tuple[float, Range]:
            strip, regions = segment.strips[index], (self.clear[index], self.masked[index])
            (power, clear), (_, masked) = (transform.observe(own, forward, stages, self) for own in regions)
            extent = Extent(min(clear.smallest, masked.smallest), max(clear.largest, masked.largest))
            extent = (strip.survey.extent or Extent(0, 0)) if strip.survey else extent
            return power, set_saturated_apart(segment, strip, extent)

        powers, self.ranges = zip(*segment.workers.all(observe, range(len(segment.strips))), strict=True)
        is_plain = not any(strip.survey for strip in segment.strips)
        self.power: float = sum(powers) if is_plain else segment.power

    def worst_pixels(self, count: int) -> tuple[np.ndarray, float]:
        """The numbers, in the segment, of the clear pixels that the components miss most, and by how much."""
        size = self.transform.segment.header.strip_lines * self.transform.segment.lines.shape[1]
        numbers = np.concatenate([own.groups.pixels.ravel() + at * size for at, own in enumerate(self.clear)])
        missed = self.missed[: self.clear_groups].ravel()
        worst = np.argpartition(missed, -count)[-count:]
        return numbers[worst[missed[worst] > 0]], float(missed[worst].sum())
