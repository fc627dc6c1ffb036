"""What a model is trained on: windows of scenes, and their blocks as the encoder would hand them to U."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from scipy.ndimage import minimum_filter

from ...common.codec.blocks import SIDE
from ...common.cube.nodata import is_measured
from ...common.cube.scene import Scene

WINDOW = 128  # lines and samples that are read at a time
WINDOWS = 12
PLANES = 9600  # in all groups together, which bounds the time and memory of training
GROUPS_BY_RATE = {0.1: 10, 0.25: 6, 0.5: 3, 1.0: 2, 2.0: 1}  # in proportion: about equal bits each
MOST_GROUPS = 44  # of a window
MOST_BANDS = 512  # that are decorrelated
RAW_BANDS = 8  # in a group
_MOST_HELD = 4 * WINDOW  # lines or samples
_ATTEMPTS = 20  # for each window that is wanted


@dataclass(frozen=True, eq=False)
class Region:
    """A rectangle of a scene. Nothing is read until a window of it is."""

    scene: Scene
    lines: range
    samples: range
    to_light: Callable[[np.ndarray, range], np.ndarray] | None = None  # from the counts of those samples

    @classmethod
    def of(cls, scene: Scene) -> "Region":
        return cls(scene, range(scene.cube.shape[0]), range(scene.cube.shape[1]))

    def split(self, by_lines: bool = False) -> tuple["Region", "Region"]:
        """Most of it to train on, and the end of its longer side, or of its lines, to hold out."""
        size = len(self.lines) if by_lines else max(len(self.lines), len(self.samples))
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
        light = region.to_light(np.where(mask, 0, cube), samples) if region.to_light else cube
        self.samples = np.where(self.valid[..., None], light[..., varies], 0).astype(np.float64)
        # So that squares stay in range.
        self.samples /= np.abs(self.samples).max(initial=np.finfo(float).tiny)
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


def _group(window: Window, planes: np.ndarray, random: np.random.Generator, turns: bool) -> np.ndarray:
    """(plane, pixel, lane): 16 blocks at any shift, all flipped alike. `turns` may transpose them."""
    lines, samples = window.corners[random.integers(len(window.corners), size=SIDE)].T
    down, across = random.choice([-1, 1], 2)
    blocks = blocks_of(planes)[lines, samples, :, ::down, ::across]
    blocks = blocks.swapaxes(2, 3) if turns and random.integers(2) else blocks
    return np.ascontiguousarray(blocks.reshape(SIDE, -1, SIDE * SIDE).transpose(1, 2, 0), np.float32)


def _shares(
    regions: Sequence[Region], random: np.random.Generator, planes: int
) -> Iterator[tuple[Window, float]]:
    """Windows, each with its share of the planes. Every region has a turn, up to 48 of them."""
    count = min(max(WINDOWS, len(regions)), 4 * WINDOWS)
    return ((window, planes / count) for window in windows(regions, count, random))


def component_examples(
    regions: Sequence[Region], random: np.random.Generator, planes: int = PLANES
) -> list[np.ndarray]:
    """Groups of decorrelated planes, in units of the steps that go with the usual rates."""
    examples = []
    for window, share in _shares(regions, random, planes):
        variances, components = _decorrelate(window)
        steps = np.sqrt(variances[0]) * 2.0 ** np.arange(2, -20, -0.25)
        rates = np.log2(np.maximum(variances / (0.16 * steps[:, None] ** 2), 1)).mean(1) / 2
        steps, groups = np.interp([*GROUPS_BY_RATE], rates, steps), np.array([*GROUPS_BY_RATE.values()])
        counts = np.maximum((variances > 0.15 * steps[:, None] ** 2).sum(1), 1)
        groups = np.ceil(groups * min(share / (groups @ counts), MOST_GROUPS / groups.sum()) - 0.5)
        for step, count, repeats in zip(steps, counts, np.maximum(groups, [1, 0, 0, 0, 0]), strict=True):
            own = components[..., :count] / step
            examples += [_group(window, own, random, True) for _ in range(int(repeats))]
    return examples


def _decorrelate(window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The variances of the components, the largest first, and their planes."""
    samples = window.samples[..., :: -(-window.samples.shape[2] // MOST_BANDS)]
    pixels = samples[window.valid]
    variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(pixels.T)))
    return np.maximum(variances[::-1], variances[-1] * 1e-12), (samples - pixels.mean(0)) @ vectors[:, ::-1]


def band_examples(
    regions: Sequence[Region], random: np.random.Generator, planes: int = PLANES
) -> list[np.ndarray]:
    """Groups of raw bands, in units of a step that is too fine to matter.

    They are never transposed: a scanner's pixels are not as alike across its track as along it.
    """
    examples = []
    for window, share in _shares(regions, random, planes):
        bands = window.samples * (4096 / np.sqrt(np.mean(np.square(window.samples[window.valid]))))
        for first in random.integers(max(bands.shape[2] - RAW_BANDS, 0) + 1, size=int(share / RAW_BANDS) + 1):
            examples.append(_group(window, bands[..., first : first + RAW_BANDS], random, False))
    return examples


def vectors_of(examples: list[np.ndarray]) -> np.ndarray:
    """(pixel, vector)"""
    return np.hstack([example.transpose(1, 0, 2).reshape(SIDE * SIDE, -1) for example in examples])
