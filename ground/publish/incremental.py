"""Decoding a long scene a segment at a time while the rest of it is still arriving."""

import mmap
import time
from collections.abc import Callable, Iterator

import numpy as np

from ...common.container.packets import Kind, Located
from ...common.errors import IncompleteError
from ..decoder.stream import Stream
from ..station.records import Record, State
from ..station.store import Store
from .holdings import bytes_of, whole_packets

_SEGMENT_SECONDS = 3.0  # on a slower link there is time enough to decode afterwards
_NAP_SECONDS = 0.1


class FallenBehindError(Exception):
    """The scene is not arriving fast enough, or not in order. It will be decoded when it is all there."""


class Follower:
    """It holds up the publishing of other scenes, so it gives up as soon as `gives_way` says so."""

    def __init__(self, store: Store, record: Record, gives_way: Callable[[], bool]) -> None:
        self._store, self._scene, self._gives_way = store, record.id, gives_way
        self._deadline = time.monotonic() + _SEGMENT_SECONDS
        self._shared = b""  # the packets that more than one segment needs
        self._packets: list[Located] = []  # the bases and strips not yet decoded
        self._end = 0  # of the packets found so far, between which there is no gap
        while not self._packets:
            self._advance()
        self.stream = Stream(self._shared)  # it has the header and the margins
        # A live scene's length is not known, and a mask is written from all previews at once.
        header = self.stream.header
        if header.is_live or header.has_mask or header.tiling.segments < 2 or self.stream.lacks_margins():
            raise FallenBehindError

    def pieces(self, threads: int | None, interleave: str) -> Iterator[np.ndarray]:
        for segment in range(self.stream.tiling.segments):
            self._deadline = time.monotonic() + _SEGMENT_SECONDS
            while not (pieces := self._decode(segment, threads, interleave)):
                self._advance()
            yield from pieces

    def _decode(self, segment: int, threads: int | None, interleave: str) -> Iterator[np.ndarray] | None:
        """None until all of the segment has come."""
        if not (own := [packet for packet in self._packets if packet.key.segment == segment]):
            return None
        start = own[0].start - own[0].start % mmap.ALLOCATIONGRANULARITY
        with self._store.path(self._scene).open("rb") as file:
            run = mmap.mmap(file.fileno(), own[-1].end - start, access=mmap.ACCESS_READ, offset=start)
        lines = self.stream.tiling.segment_lines(segment)
        try:
            pieces = Stream(self._shared, run).strips(lines=lines, threads=threads, interleave=interleave)
        except IncompleteError:
            return None
        del self._packets[: len(own)]
        return pieces

    def _advance(self) -> None:
        """Wait for more packets."""
        while record := self._store.saved(self._scene):
            gap = record.held.first_gap(self._end, record.held.stop + 1)
            found = whole_packets(self._store.path(record.id), [(self._end, gap[0])] if gap else [])
            for packet in found:
                if packet.key.kind in (Kind.BASIS, Kind.STRIP):
                    self._packets.append(packet)
                elif packet.key.kind != Kind.FRAME:
                    self._shared += bytes_of(packet)
                self._end = packet.end
            if found:
                return
            if record.state != State.OPEN or time.monotonic() > self._deadline or self._gives_way():
                break
            self._store.changed.wait(_NAP_SECONDS)
            self._store.changed.clear()
        raise FallenBehindError
