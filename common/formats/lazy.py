"""A cube that is read from its file a run of lines at a time."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..base.inputs import naming
from ..cube.interleave import empty_cube
from ..cube.scene import check_dtype, check_shape
from .choice import Axes
from .signatures import blaming

_LEAST_BYTES = 8 << 20  # of a read, which has to open the file
_FEW_LINES = 32
Read = Callable[[int, int], np.ndarray]


class LazyCube:
    """It is indexed like an array of (lines, samples, bands), and `np.asarray` reads all of it."""

    ndim = 3

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype, read: Read, step: int) -> None:
        self.shape, self.dtype, self.itemsize = shape, dtype, dtype.itemsize
        self.size = math.prod(shape)
        self.nbytes = self.size * self.itemsize
        self._read, self._step = read, step
        self._least = _LEAST_BYTES * shape[0] // self.nbytes  # lines
        # Whole chunks are read and the last run is kept, or each request would inflate its chunks anew.
        self._kept = 0, np.empty((0, *shape[1:]), dtype)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self[:], dtype, copy=copy)

    def __getitem__(self, key: Any) -> Any:
        first, *rest = key if isinstance(key, tuple) else (key,)
        if isinstance(first, int | np.integer):
            line = range(len(self))[first]
            return self._lines(line, line + 1)[0, *rest].copy()
        if not isinstance(first, slice):
            return self[:][key]
        lines = range(len(self))[first]
        if lines.step == 1 or not lines:
            return self._lines(lines.start, lines.start + len(lines))[:, *rest]
        return np.concatenate([self._lines(line, line + 1)[:, *rest].copy() for line in lines])

    def _lines(self, start: int, stop: int) -> np.ndarray:
        first, kept = self._kept
        parts = [kept[start - first : stop - first]] if 0 <= start - first < len(kept) else []
        if (missing := start + sum(map(len, parts))) < stop:
            first = missing - missing % self._step
            last = max(stop, first + self._least)
            kept = self._read(first, min(last + -last % self._step, len(self))).view()
            kept.flags.writeable = False
            self._kept = first, kept
            parts.append(kept[missing - first : stop - first])
        if len(parts) == 1 and parts[0].itemsize in parts[0].strides[1:]:
            return parts[0]
        # The encoder is slow on lines that lie closest in memory, as they do in MATLAB's order.
        interleave = "bip" if parts and parts[0].strides[2] == self.itemsize else "bil"
        lines, at = empty_cube((stop - start, *self.shape[1:]), self.dtype, interleave), 0
        for part in parts:
            _copy(part, lines[at : at + len(part)])
            at += len(part)
        return lines


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    if source.strides[0] != source.itemsize or len(source) < _FEW_LINES:
        target[:] = source
        return
    # Each band is turned within the cache. A row length of 2**n would crowd a few of its sets.
    band = np.empty((source.shape[1], _FEW_LINES * (len(source) // _FEW_LINES + 1 | 1)), source.dtype)[
        :, : len(source)
    ]
    for number in range(source.shape[2]):
        band[:] = source[:, :, number].T
        target[:, :, number] = band.T


def lazy_cube(
    path: Path, kind: str, shape: tuple[int, ...], dtype: np.dtype, read: Read, step: int = 1
) -> np.ndarray:
    """`read` gives lines of the file at `path`, whose chunks are `step` lines high."""
    check_shape(*shape)
    check_dtype(dtype)

    def read_or_explain(start: int, stop: int) -> np.ndarray:
        with naming(path), blaming(path, kind):
            return read(start, stop)

    return cast(np.ndarray, LazyCube(shape, dtype, read_or_explain, step))


def nearest_interleave(stored: Axes) -> str:
    """For axes that lie in memory in this order, from the slowest to the fastest."""
    return "bip" if stored[2] == 2 else "bil" if stored == (0, 2, 1) else "bsq"


class _ReadAhead:
    def __init__(self, cube: np.ndarray, pool: ThreadPoolExecutor) -> None:
        self.shape, self.dtype = cube.shape, cube.dtype
        self._cube, self._pool = cube, pool
        self._next: tuple[slice, Future[np.ndarray]] | None = None

    def __getitem__(self, run: slice) -> np.ndarray:
        foreseen = self._next and self._next[0] == run
        lines = self._next[1] if self._next and foreseen else self._read(run)
        after = slice(run.stop, min(2 * run.stop - run.start, self.shape[0]))
        self._next = after, self._read(after)
        return lines.result()

    def _read(self, run: slice) -> Future[np.ndarray]:
        return self._pool.submit(lambda: self._cube[run])


@contextmanager
def reading_ahead(cube: np.ndarray) -> Iterator[np.ndarray]:
    """For a reader of equal runs of lines: each is read from the file while the one before is used."""
    with ThreadPoolExecutor(1) as pool:
        yield cast(np.ndarray, _ReadAhead(cube, pool)) if isinstance(cube, LazyCube) else cube
