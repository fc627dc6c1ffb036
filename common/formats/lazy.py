"""A cube that is read from its file a run of lines at a time, in bounded memory."""

import math
import shutil
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, product
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any, cast

import numpy as np

from ..base.inputs import check_unchanged, naming, revision_of
from ..cube.interleave import AXES, empty_cube
from ..cube.scene import check_dtype, check_shape
from ..errors import OutputError
from .choice import Axes
from .request import Request
from .signatures import blaming

_BOX_BYTES = 4 << 20  # of one read, unless a chunk is larger: it stays in the cache while it is turned
_KEPT_BYTES = 16 << 20  # of a row of boxes that waits in memory; a larger one waits in a temporary file
_HEAVY_BYTES = 32 << 20  # of a chunk that has no room beside the encoder
_TURNED_SAMPLES = 32
Box = tuple[slice, ...]
Read = Callable[[Box], np.ndarray]
Opener = Callable[[], AbstractContextManager[Read]]


@dataclass(frozen=True)
class Stored:
    """Three axes as a file holds them, from the slowest to the fastest."""

    shape: tuple[int, ...]
    dtype: np.dtype
    open: Opener
    chunks: tuple[int, ...] | None = None  # of which the file gives only whole ones cheaply
    buffer_bytes: int = 0  # that the library holds to give one, if more than the chunk


class LazyCube:
    """It is indexed like an array of (lines, samples, bands), and `np.asarray` reads all of it.

    The file is read in boxes of whole chunks. A row of boxes that a request ends in is kept for the next,
    so that a pass inflates each chunk once, however tall it is.
    """

    ndim = 3

    def __init__(self, stored: Stored, axes: Axes, scratch: Path | None = None) -> None:
        self._order = tuple(np.argsort(axes))
        self.shape = tuple(stored.shape[at] for at in self._order)
        self.dtype, self.itemsize = stored.dtype, stored.dtype.itemsize
        self.size = math.prod(self.shape)
        self.nbytes = self.size * self.itemsize
        self._open, self._axes, self._scratch = stored.open, axes, str(scratch) if scratch else None
        self._interleave = "bip" if axes[2] == 2 else "bil"  # the encoder wants each strip in one piece
        chunks = stored.chunks or (1, 1, stored.shape[2])
        self._box = self._grown([chunks[at] for at in self._order])
        self._is_heavy = max(math.prod(self._box) * self.itemsize, stored.buffer_bytes) > _HEAVY_BYTES
        self._lock, self._kept_tops = threading.Lock(), range(0)
        self._kept = SpooledTemporaryFile(_KEPT_BYTES, dir=self._scratch)  # noqa: SIM115
        weakref.finalize(self, self._kept.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: np.dtype | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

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

    def _grown(self, chunk: list[int]) -> list[int]:
        """The size of a box: a chunk grown along the file's fastest axes, and to more lines only if whole."""
        box = list(map(min, chunk, self.shape))
        for axis in (*(axis for axis in reversed(self._axes) if axis), 0):
            fitting = max(1, _BOX_BYTES // (math.prod(box) * self.itemsize))
            box[axis] = min(self.shape[axis], box[axis] * fitting)
        return box

    def _boxes(self, top: int) -> Iterator[Box]:
        """Those of one row, in the file's order."""
        starts = [[top], *(range(0, self.shape[axis], self._box[axis]) for axis in (1, 2))]
        for corner in product(*(starts[axis] for axis in self._axes)):
            yield tuple(
                slice(corner[at], min(corner[at] + step, size))
                for at, step, size in zip(self._order, self._box, self.shape, strict=True)
            )

    def _lines(self, start: int, stop: int) -> np.ndarray:
        lines = empty_cube((stop - start, *self.shape[1:]), self.dtype, self._interleave)
        height, at = self._box[0], start
        with self._lock:
            while at < stop:
                if at - at % height in self._kept_tops:
                    at += self._recall(lines[at - start :], at)
                    continue
                # The library's buffers, which may hold a large chunk, go before the lines are recalled.
                with self._open() as read:
                    while at % height == 0 and at < (bottom := min(at + height, len(self))) <= stop:
                        for box in self._boxes(at):
                            _copy(self._read(read, box), lines[at - start : bottom - start, *box[1:]])
                        at = bottom
                    if at < stop:
                        self._keep(read, self._tops_to_keep(at - at % height))
        return lines

    def _read(self, read: Read, box: Box) -> np.ndarray:
        return read(tuple(box[axis] for axis in self._axes)).transpose(self._order)

    def _tops_to_keep(self, top: int) -> range:
        """Heavy chunks are all inflated now, before an encoder has grown, if the disk has ample room."""
        takes_all = self._is_heavy and 2 * self.nbytes < shutil.disk_usage(self._scratch or gettempdir()).free
        return range(top, len(self) if takes_all else top + 1, self._box[0])

    def _keep(self, read: Read, tops: range) -> None:
        self._kept_tops = range(0)
        self._kept.seek(0)
        for box in chain.from_iterable(map(self._boxes, tops)):
            samples = empty_cube(tuple(each.stop - each.start for each in box), self.dtype, self._interleave)
            _copy(self._read(read, box), samples)
            with unpacking(self._scratch):
                self._kept.write(samples.transpose(AXES[self._interleave]).data)
                self._kept.flush()
        self._kept_tops = tops

    def _recall(self, lines: np.ndarray, start: int) -> int:
        """Fill the first lines from a row that is kept, and say how many it had."""
        top = start - start % self._box[0]
        height = min(self._box[0], len(self) - top)
        place = (top - self._kept_tops[0]) * (self.nbytes // len(self))
        count = min(len(lines), top + height - start)
        for box in self._boxes(top):
            target = lines[:count, *box[1:]].transpose(AXES[self._interleave])
            samples = np.empty(target.shape, self.dtype)
            self._kept.seek(place + (start - top) * samples[0].nbytes)
            self._kept.readinto(samples.data)
            target[:] = samples
            place += height * samples[0].nbytes
        return count


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """Where lines lie closest, a few samples at a time, so that each cache line is fetched once."""
    step = _TURNED_SAMPLES if source.strides[0] == source.itemsize else source.shape[1]
    for at in range(0, source.shape[1], step):
        target[:, at : at + step] = source[:, at : at + step]


def lazy_cube(request: Request, stored: Stored, axes: Axes, descriptor: int | None = None) -> np.ndarray:
    """It refuses to mix the samples of two versions of the file, which is at the request's path or open."""
    check_shape(*(stored.shape[axes.index(role)] for role in range(3)))
    check_dtype(stored.dtype)
    file = request.path if descriptor is None else descriptor
    first = revision_of(file)

    @contextmanager
    def opened() -> Iterator[Read]:
        with naming(request.path):
            try:
                with blaming(request.path, request.kind), stored.open() as read:
                    yield read
            finally:
                check_unchanged(revision_of(file), first)

    return cast(np.ndarray, LazyCube(replace(stored, open=opened), axes, request.scratch))


@contextmanager
def unpacking(folder: str | None) -> Iterator[None]:
    """A full disk is no fault of the file that is read."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot unpack the cube in {folder or gettempdir()}: {error.strerror}") from None


def nearest_interleave(stored: Axes) -> str:
    """For axes that lie in memory in this order, from the slowest to the fastest."""
    return "bip" if stored[2] == 2 else "bil" if stored == (0, 2, 1) else "bsq"
