"""Which pixels of a strip make up each 256-vector."""

from enum import Enum, auto
from functools import cached_property, lru_cache

import numpy as np

SIDE = 16


class Fold(Enum):
    """Padding an edge would add observations, so edges are laid side by side instead."""

    NONE = auto()
    RIGHT = auto()  # a block's columns are then columns of the detector, as its pattern needs
    BOTH = auto()


@lru_cache(16)
def cut_blocks(lines: int, samples: int, fold: Fold) -> np.ndarray:
    """(block, line, column): pixel numbers, line by line from 0, and -1 where a block has none."""
    pixels = np.arange(lines * samples).reshape(lines, samples)
    if fold == Fold.NONE:
        return _cut(pixels)
    pixels = pixels if fold == Fold.BOTH else _pad(pixels, 0)
    bottom, right = len(pixels) - len(pixels) % SIDE, samples - samples % SIDE
    ribbon = np.hstack([_fold(pixels[:bottom, right:]), _fold(pixels[bottom:].T)])
    return np.concatenate([_cut(pixels[:bottom, :right]), _cut(ribbon)])


def _pad(pixels: np.ndarray, columns: int) -> np.ndarray:
    return np.pad(pixels, ((0, -len(pixels) % SIDE), (0, columns)), constant_values=-1)


def _cut(pixels: np.ndarray) -> np.ndarray:
    padded = _pad(pixels, -pixels.shape[1] % SIDE)
    blocks = padded.reshape(len(padded) // SIDE, SIDE, padded.shape[1] // SIDE, SIDE)
    return blocks.transpose(0, 2, 1, 3).reshape(-1, SIDE, SIDE)


def _fold(edge: np.ndarray) -> np.ndarray:
    """A tall, narrow edge as a ribbon 16 high. Every other piece is turned round, so that corners meet."""
    pieces = _pad(edge, 0).reshape(-(-len(edge) // SIDE), SIDE, edge.shape[1])
    pieces[1::2] = pieces[1::2, ::-1, ::-1]
    return pieces.transpose(1, 0, 2).reshape(SIDE, -1)


class Groups:
    """Blocks as `cut_blocks` gives them, of lines with so many samples, 16 at a time."""

    def __init__(self, blocks: np.ndarray, samples: int) -> None:
        padded = np.pad(blocks, ((0, -len(blocks) % SIDE), (0, 0), (0, 0)), constant_values=-1)
        # (group, line, column, lane)
        self.pixels = np.ascontiguousarray(padded.reshape(-1, SIDE, SIDE, SIDE).transpose(0, 2, 3, 1))
        self.blocks = [min(SIDE, len(blocks) - first) for first in range(0, len(blocks), SIDE)]
        self.counts = (self.pixels >= 0).sum((1, 2, 3)).tolist()  # of pixels
        self._samples = samples
        self._places: dict[tuple[int, int], np.ndarray] = {}

    @cached_property
    def columns(self) -> np.ndarray:
        """(group, column, lane): the sample of each, unless the bottom edge was folded."""
        return np.asarray(self.pixels.max(1).clip(0) % self._samples)

    def places(self, strip: np.ndarray, skipped: np.ndarray | None = None) -> np.ndarray:
        """`pixels` as indices of samples in the strip's memory, less those that a mask names."""
        strides = strip.strides[0] // strip.itemsize, strip.strides[1] // strip.itemsize
        if (places := self._places.get(strides)) is None:
            line, sample = np.divmod(self.pixels, self._samples)
            places = np.where(self.pixels < 0, -1, line * strides[0] + sample * strides[1])
            self._places = {**dict(list(self._places.items())[-2:]), strides: places}
        return places if skipped is None else np.where(skipped.ravel()[self.pixels], -1, places)


@lru_cache(8)
def _whole_groups(lines: int, samples: int, fold: Fold) -> Groups:
    return Groups(cut_blocks(lines, samples, fold), samples)


NO_GROUPS = Groups(np.empty((0, SIDE, SIDE), np.int64), 1)


def groups_of(shape: tuple[int, ...], fold: Fold, absent: np.ndarray | None = None) -> Groups:
    """A strip's, without the pixels that are absent."""
    lines, samples = shape[:2]
    if absent is None or not absent.any():
        return _whole_groups(lines, samples, fold)
    blocks = cut_blocks(lines, samples, fold)
    blocks = np.where(absent.ravel()[blocks], -1, blocks)
    return Groups(blocks[(blocks >= 0).any((1, 2))], samples)
