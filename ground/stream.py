"""A stream opened for reading."""

import mmap
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgpack
import numpy as np

from ..common.errors import IncompleteError, StreamError
from ..common.header import Header
from ..common.packets import MARGINS_KEY, SCENE_KEY, Buffer, Key, Kind, scan


@dataclass(frozen=True)
class Coverage:
    """How many layers a run of lines has, counted from the preview, and how many it should have."""

    lines: range
    layers: int
    expected: int


@dataclass(frozen=True)
class Summary:
    model: str
    size: int  # bytes, all told
    model_bytes: int  # of a model that travels in the stream
    layer_bytes: tuple[int, int, int]
    lossless: bool
    snr: float | None  # dB, of the whole stream; None if lossless or incomplete
    complete: bool


class Stream:
    """One scene's packets, in any order, from one or more buffers or files."""

    # Scaffold: byte planes stand in for the layers until the kernels are in.

    def __init__(self, *sources: Buffer | str | Path) -> None:
        self._packets = {}
        for source in sources:
            if isinstance(source, str | Path):
                with open(source, "rb") as file:
                    source = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            self._packets |= {found.key: found for found in scan(source) if found.is_intact()}
        if SCENE_KEY not in self._packets:
            raise StreamError("this is not a cubelink stream")
        self.header = Header.unpack(self._packets[SCENE_KEY].body)

    def _strips(self) -> Iterator[tuple[range, list[memoryview]]]:
        for segment in range(self.header.segments):
            for strip, lines in enumerate(self.header.strips(segment)):
                bodies = []
                for layer in range(3):
                    key = Key(layer, segment, Kind.STRIP, strip)
                    if key not in self._packets or Key(layer, segment, Kind.BASIS) not in self._packets:
                        break
                    bodies.append(self._packets[key].body)
                yield lines, bodies

    def coverage(self) -> list[Coverage]:
        """Runs of lines that cover the scene. It reads and checks every packet."""
        return [Coverage(lines, len(bodies), 3) for lines, bodies in self._strips()]

    def summary(self) -> Summary:
        sizes = [sum(p.end - p.start for p in self._packets.values() if p.key.layer == n) for n in range(3)]
        complete = all(run.layers == run.expected for run in self.coverage())
        return Summary("scaffold", sum(sizes), 0, (sizes[0], sizes[1], sizes[2]), True, None, complete)

    def margins(self) -> tuple[bytes, bytes]:
        """The source file's bytes before and after its samples. Empty unless they were kept and arrived."""
        found = self._packets.get(MARGINS_KEY)
        return tuple(msgpack.unpackb(found.body)) if found else (b"", b"")

    def strips(
        self,
        *,
        lines: slice | range | tuple[int, int] | None = None,
        bands: Sequence[int] | slice | None = None,
        layers: int = 3,
        partial: bool = False,
        threads: int | None = None,
        interleave: str = "bip",
    ) -> Iterator[np.ndarray]:
        """The cube from top to bottom in bounded pieces of (lines, samples, bands).

        Each piece lies in memory in the order of `interleave`, with the header's byte order.
        """
        start, stop = (lines[0], lines[1]) if isinstance(lines, tuple) else (0, self.header.shape[0])
        order = {"bip": (0, 1, 2), "bil": (0, 2, 1), "bsq": (2, 0, 1)}[interleave]
        for rows, bodies in self._strips():
            if len(bodies) < layers and not partial:
                raise IncompleteError(f"lines {rows.start} to {rows.stop - 1} lack a layer")
            piece = np.zeros((len(rows), *self.header.shape[1:]), self.header.dtype)
            for body in bodies[:layers]:
                piece.reshape(-1).view(np.uint8)[:] |= np.frombuffer(zlib.decompress(body), np.uint8)
            piece = piece[max(start - rows.start, 0) : max(stop - rows.start, 0)]
            piece = piece if bands is None else piece[:, :, bands]
            if len(piece):
                yield np.ascontiguousarray(piece.transpose(order)).transpose(np.argsort(order))


def decode(
    data: Buffer,
    *,
    lines: slice | range | tuple[int, int] | None = None,
    bands: Sequence[int] | slice | None = None,
    preview: bool = False,
    partial: bool = False,
    threads: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> np.ndarray:
    pieces = Stream(data).strips(lines=lines, bands=bands, layers=1 if preview else 3, partial=partial)
    return np.concatenate(list(pieces))
