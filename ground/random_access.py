"""Any lines, samples and bands of a stream, from any thread or process, decoding each strip once."""

import threading
import uuid
import weakref
from collections.abc import Iterator

import numpy as np
from cachetools import LRUCache

from ..common.base.inputs import check_file
from ..common.base.ranged import Source, StorageOptions, local_path, name_of
from ..common.base.threads import Workers
from ..common.container.packets import MAX_LAYERS, Key
from ..common.container.tiling import Strip
from ..common.errors import InputError
from .decoder.stream import Stream

CACHE_BYTES = 512 << 20  # of decoded strips, in one process: 512 lines of the widest usual sensors
_OPEN_STREAMS = 32  # in one process; each holds a file open
_Part = tuple[uuid.UUID, int, range]  # of whom, from which line, and which bands

# Dask sends its workers a new copy of the reader with each task, so these outlive it.
_lock = threading.RLock()
_streams: LRUCache[uuid.UUID, Stream] = LRUCache(_OPEN_STREAMS)
_strips: LRUCache[_Part, np.ndarray] = LRUCache(CACHE_BYTES, lambda strip: strip.nbytes)


class RandomAccess:
    """It can be pickled, and then opens the very stream that was opened here, or refuses."""

    def __init__(
        self, source: Source, storage_options: StorageOptions, partial: bool, threads: int | None
    ) -> None:
        path = local_path(source)
        self._source = path.expanduser().absolute() if path else source
        self._options, self._partial, self._threads = storage_options, partial, threads
        self.name, self._id = name_of(self._source), uuid.uuid4()
        self._stamps: dict[str, object] = {}
        weakref.finalize(self, _forget, self._id)

    def stream(self) -> Stream:
        if path := local_path(self._source):
            check_file(path)
            # File systems differ in the fractions of a second that they keep.
            self._check_same("file", (path.stat().st_size, int(path.stat().st_mtime)))
        with _lock:
            stream = _streams.get(self._id)
        if stream is None:
            stream = Stream(self._source, storage_options=self._options)
            self._check_same("stream", (stream.packets.scene_id, sum(stream.packets.sizes.values())))
            with _lock:
                stream = _streams.setdefault(self._id, stream)
        return stream

    def _check_same(self, name: str, stamp: object) -> None:
        if self._stamps.setdefault(name, stamp) != stamp:
            raise InputError(f"{self.name} has changed since it was opened. Open it again.")

    def close(self) -> None:
        """It opens again if it is used."""
        _forget(self._id)

    def read(self, lines: np.ndarray, samples: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Every combination of these places, of which there is at least one along each axis."""
        stream = self.stream()
        shape, height = stream.header.shape, stream.tiling.strip_lines
        order = np.argsort(lines, kind="stable")
        numbers, starts = np.unique(lines[order] // height, return_index=True)
        whole_lines = all(map(np.array_equal, (samples, bands), map(np.arange, shape[1:])))
        if whole_lines and len(lines) > height and isinstance(run := _slice_of(lines), slice):
            return stream.read(lines=run, partial=self._partial, threads=self._count_threads())  # in place
        # Of a cube too large for the cache, the bands beside those asked for are kept.
        band_bytes = len(numbers) * height * shape[1] * stream.header.dtype.itemsize
        width = max(CACHE_BYTES // band_bytes, 1)
        kept = range(shape[2])[bands.min() // width * width : (bands.max() // width + 1) * width]
        strips = [
            stream.tiling.strip(*divmod(number, stream.tiling.segment_strips)) for number in numbers.tolist()
        ]
        pieces = self._pieces(stream, strips, kept)
        is_chunk = whole_lines and len(lines) < shape[0] and np.array_equal(lines, strips[0].lines)
        if is_chunk and _is_task():  # Dask never writes to a chunk, so it needs no copy
            return next(pieces)
        values = np.empty((len(lines), len(samples), len(bands)), stream.header.dtype)
        for strip, rows, piece in zip(strips, np.split(order, starts[1:]), pieces, strict=True):
            values[_slice_of(rows)] = _take(
                piece, lines[rows] - strip.lines.start, samples, bands - kept.start
            )
        return values

    def mask(self, lines: np.ndarray, samples: np.ndarray) -> np.ndarray:
        mask = self.stream().mask(lines=(lines.min(), lines.max() + 1), partial=self._partial)
        return _take(mask, lines - lines.min(), samples)

    def _pieces(self, stream: Stream, strips: list[Strip], bands: range) -> Iterator[np.ndarray]:
        def decode(strip: Strip) -> np.ndarray:
            with _lock:
                piece = _strips.get(part := (self._id, strip.lines.start, bands))
            if piece is None:
                piece = stream.read(lines=strip.lines, bands=bands, partial=self._partial, threads=1)
                piece.flags.writeable = False
                if piece.nbytes <= CACHE_BYTES:
                    with _lock:
                        _strips[part] = piece
            return piece

        def keys_of(strip: Strip) -> list[Key]:
            return (
                [] if (self._id, strip.lines.start, bands) in _strips else stream.keys_of(strip, MAX_LAYERS)
            )

        with Workers(self._count_threads() if len(strips) > 1 else 1) as workers:
            yield from workers.stream(decode, stream.packets.fetching(strips, keys_of))

    def _count_threads(self) -> int | None:
        """Dask gives each core a task already."""
        return self._threads or (1 if _is_task() else None)


def _is_task() -> bool:
    return threading.current_thread() is not threading.main_thread()


def _forget(reader: uuid.UUID) -> None:
    """A file closes once no thread reads from it."""
    with _lock:
        _streams.pop(reader, None)
        for part in [part for part in list(_strips) if part[0] == reader]:
            _strips.pop(part, None)


def _slice_of(places: np.ndarray) -> slice | np.ndarray:
    """A slice for places that count up, as it copies nothing."""
    return slice(int(places[0]), int(places[-1]) + 1) if (np.diff(places) == 1).all() else places


def _take(piece: np.ndarray, *places: np.ndarray) -> np.ndarray:
    """Axis by axis, starting with the one that leaves least."""
    for axis in sorted(range(piece.ndim), key=lambda axis: len(places[axis]) / piece.shape[axis]):
        piece = piece[(*[slice(None)] * axis, _slice_of(places[axis]))]
    return piece
