"""Which pixels of a strip make up each 256-vector."""

from functools import lru_cache

import numpy as np

SIDE = 16


@lru_cache(16)
def cut_blocks(lines: int, samples: int, fold: bool) -> np.ndarray:
    """(block, line, column): pixel numbers, line by line from 0, and -1 where a block has none.

    Padding an edge would add observations. With `fold`, the edges are laid side by side instead.
    """
    pixels = np.arange(lines * samples).reshape(lines, samples)
    if not fold:
        return _cut(pixels)
    bottom, right = lines - lines % SIDE, samples - samples % SIDE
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
    """A strip's blocks, 16 at a time, without the pixels that are absent."""

    def __init__(self, lines: int, samples: int, fold: bool, absent: np.ndarray | None = None) -> None:
        blocks = cut_blocks(lines, samples, fold)
        if absent is not None:
            blocks = np.where(absent.ravel()[blocks], -1, blocks)
            blocks = blocks[(blocks >= 0).any((1, 2))]
        padded = np.pad(blocks, ((0, -len(blocks) % SIDE), (0, 0), (0, 0)), constant_values=-1)
        # (group, line, column, lane)
        self.pixels = np.ascontiguousarray(padded.reshape(-1, SIDE, SIDE, SIDE).transpose(0, 2, 3, 1))
        self.blocks = [min(SIDE, len(blocks) - first) for first in range(0, len(blocks), SIDE)]
        self.counts = (self.pixels >= 0).sum((1, 2, 3)).tolist()  # of pixels
        self._samples = samples
        self._places: dict[tuple[int, int], np.ndarray] = {}

    def places(self, strip: np.ndarray, skipped: np.ndarray | None = None) -> np.ndarray:
        """`pixels` as indices of samples in the strip's memory, less those that a mask names."""
        strides = strip.strides[0] // strip.itemsize, strip.strides[1] // strip.itemsize
        if (places := self._places.get(strides)) is None:
            line, sample = np.divmod(self.pixels, self._samples)
            places = np.where(self.pixels < 0, -1, line * strides[0] + sample * strides[1])
            self._places = {**dict(list(self._places.items())[-2:]), strides: places}
        return places if skipped is None else np.where(skipped.ravel()[self.pixels], -1, places)


_whole_groups = lru_cache(8)(Groups)


def groups_of(shape: tuple[int, ...], fold: bool, absent: np.ndarray | None) -> Groups:
    lines, samples = shape[:2]
    whole = absent is None or not absent.any()
    return _whole_groups(lines, samples, fold) if whole else Groups(lines, samples, fold, absent)
