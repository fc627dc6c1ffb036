"""The parts of scenes that training reads, and those that it leaves unseen to be judged on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from scipy.ndimage import minimum_filter

from ...common.codec.blocks import SIDE
from ...common.cube.nodata import is_measured
from ...common.cube.scene import Scene

WINDOW = 128  # lines and samples that are read at a time
_MOST_HELD = 4 * WINDOW  # lines or samples
_ATTEMPTS = 20  # for each window that is wanted


@dataclass(frozen=True, eq=False)
class Region:
    """A rectangle of a scene. Nothing is read until a window of it is."""

    scene: Scene
    lines: range
    samples: range

    @classmethod
    def of(cls, scene: Scene) -> "Region":
        return cls(scene, range(scene.cube.shape[0]), range(scene.cube.shape[1]))

    def split(self) -> tuple["Region", "Region"]:
        """Most of it to train on, and the end of its longer side to hold out, if it can spare a block."""
        size = max(len(self.lines), len(self.samples))
        cut = size - min(max(size // 4 // SIDE, size >= 2 * SIDE) * SIDE, _MOST_HELD)
        if size == len(self.lines):
            return replace(self, lines=self.lines[:cut]), replace(self, lines=self.lines[cut:])
        return replace(self, samples=self.samples[:cut]), replace(self, samples=self.samples[cut:])


class Window:
    """A part of a region at random, with the corners of the blocks that have no no-data."""

    def __init__(self, region: Region, random: np.random.Generator) -> None:
        lines, samples = (
            run[random.integers(max(len(run) - WINDOW, 0) + 1) :][:WINDOW]
            for run in (region.lines, region.samples)
        )
        cube = np.array(region.scene.cube[lines.start : lines.stop, samples.start : samples.stop])
        self.scene = Scene(cube, nodata=region.scene.nodata)
        mask = ~is_measured(cube, self.scene.nodata)
        alive = ~mask.all((0, 1))
        self.valid = np.asarray(~mask[..., alive].any(2))
        pixels = cube[self.valid]
        varies = alive & (pixels != pixels[:1]).any(0)  # the codec spends nothing on the other bands
        self.samples = np.where(self.valid[..., None], cube[..., varies], 0).astype(np.float64)
        self.samples /= np.abs(self.samples).max(
            initial=np.finfo(float).tiny
        )  # so that squares stay in range
        whole = minimum_filter(self.valid & varies.any(), SIDE, mode="constant", origin=-SIDE // 2)
        self.corners = np.argwhere(whole)


def blocks_of(planes: np.ndarray) -> np.ndarray:
    """(line, sample, plane, 16, 16): the block at every corner."""
    return np.lib.stride_tricks.sliding_window_view(planes, (SIDE, SIDE), (0, 1))


def windows(regions: Sequence[Region], count: int, random: np.random.Generator) -> Iterator[Window]:
    """At most `count` that have a block to learn from. The regions take turns."""
    large = [region for region in regions if min(len(region.lines), len(region.samples)) >= SIDE]
    turns = islice(cycle(random.permutation(len(large))), _ATTEMPTS * count + len(large))
    return islice((window for at in turns if len((window := Window(large[at], random)).corners)), count)
