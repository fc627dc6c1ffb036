"""What a model is trained on: groups of blocks, as the encoder would hand them to U."""

from collections.abc import Iterator, Sequence

import numpy as np

from ..common.blocks import SIDE
from ..common.errors import InputError
from ..common.nodata import find_nodata, nodata_sample
from ..common.scene import Scene

WINDOW = 128  # lines and samples that are read at a time
WINDOWS = 12
GROUPS_BY_RATE = {0.1: 10, 0.25: 6, 0.5: 3, 1.0: 2, 2.0: 1}  # for a pair of windows: about equal bits each
RAW_BANDS = 12  # in a row


class Window:
    """A part of a scene, with the corners of the blocks that have no no-data."""

    def __init__(self, samples: np.ndarray, nodata: float | None) -> None:
        mask = find_nodata(samples, nodata_sample(nodata, samples.dtype))
        mask = np.zeros(samples.shape, bool) if mask is None else mask
        alive = ~mask.all((0, 1))
        self.valid = np.asarray(~mask[..., alive].any(2) & alive.any())
        self.samples = np.where(self.valid[..., None], samples[..., alive], 0).astype(np.float64)
        fits = min(samples.shape[:2]) >= SIDE
        self.corners = np.argwhere(_blocks(self.valid).all((2, 3))) if fits else np.zeros((0, 2), int)

    def group(self, planes: np.ndarray, random: np.random.Generator, turns: bool) -> np.ndarray:
        """(plane, pixel, lane): 16 blocks at any shift, all flipped alike. `turns` may transpose them."""
        lines, samples = self.corners[random.integers(len(self.corners), size=SIDE)].T
        blocks = _blocks(planes)[lines, samples, :, :: random.choice([-1, 1]), :: random.choice([-1, 1])]
        blocks = blocks.swapaxes(2, 3) if turns and random.integers(2) else blocks
        return np.ascontiguousarray(blocks.reshape(SIDE, -1, SIDE * SIDE).transpose(1, 2, 0), np.float32)


def _blocks(planes: np.ndarray) -> np.ndarray:
    return np.lib.stride_tricks.sliding_window_view(planes, (SIDE, SIDE), (0, 1))


def windows(scenes: Sequence[Scene], random: np.random.Generator) -> Iterator[Window]:
    """The scenes take turns, and only the windows are read."""
    found = 0
    for attempt in range(20 * max(WINDOWS, len(scenes))):
        scene = scenes[attempt % len(scenes)]
        line, sample = (random.integers(max(size - WINDOW, 0) + 1) for size in scene.cube.shape[:2])
        window = Window(np.array(scene.cube[line : line + WINDOW, sample : sample + WINDOW]), scene.nodata)
        if len(window.corners) and np.ptp(window.samples[window.valid], axis=0).any():
            found += 1
            yield window
        if found == max(WINDOWS, len(scenes)):
            return
    if not found:
        raise InputError(
            f"training needs {SIDE} x {SIDE} pixels that vary and have no no-data, and found none"
        )


def component_examples(scenes: Sequence[Scene], random: np.random.Generator) -> list[np.ndarray]:
    """Groups of decorrelated planes, in units of the steps that go with the usual rates."""
    examples = []
    for window in windows(scenes, random):
        pixels = window.samples[window.valid]
        variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(pixels.T)))
        variances = np.maximum(variances[::-1], variances[-1] * 1e-12)
        planes = (window.samples - pixels.mean(0)) @ vectors[:, ::-1]
        steps = np.sqrt(variances[0]) * 2.0 ** np.arange(2, -20, -0.25)
        rates = np.log2(np.maximum(variances / (0.16 * steps[:, None] ** 2), 1)).mean(1) / 2
        for rate, count in GROUPS_BY_RATE.items():
            step = np.interp(rate, rates, steps)
            own = planes[..., : max((variances > 0.15 * step**2).sum(), 1)] / step
            examples += [window.group(own, random, True) for _ in range(count)]
    return examples[:: -(-len(examples) // 300)]


def band_examples(scenes: Sequence[Scene], random: np.random.Generator) -> list[np.ndarray]:
    """Groups of raw bands, in units of a step that is too fine to matter."""
    examples = []
    for window in windows(scenes, random):
        step = max(np.sqrt(np.mean(np.square(window.samples[window.valid]))) / 4096, 1e-30)
        for first in random.integers(max(window.samples.shape[2] - RAW_BANDS, 0) + 1, size=24):
            examples.append(
                window.group(window.samples[..., first : first + RAW_BANDS] / step, random, False)
            )
    return examples[:: -(-len(examples) // 300)]


def vectors_of(examples: list[np.ndarray]) -> np.ndarray:
    """(pixel, vector)"""
    return np.hstack([example.transpose(1, 0, 2).reshape(SIDE * SIDE, -1) for example in examples])
