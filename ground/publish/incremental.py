"""Decoding a long scene a segment at a time while the rest of it is still arriving."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ...common.base.buffers import Buffer
from ...common.base.outputs import atomic_outputs, check_room
from ...common.container.header import Header
from ...common.container.packets import Kind, Layer
from ...common.formats.envi import Layout
from ...common.link.ranges import Ranges
from ..decoder.selection import Selection
from ..decoder.stream import Stream
from ..export.envi import write_envi
from ..export.fields import output_fields
from ..export.writers import cube_files
from ..station.records import Record, State
from ..station.store import Store
from .holdings import Place, mapped, uncache, uncache_draft, whole_packets

_SEGMENT_SECONDS = 3.0  # on a slower link there is time enough to decode afterwards


class FallenBehindError(Exception):
    """The scene is not arriving fast enough, or not in order. It will be decoded when it is all there."""


class Follower:
    """It holds up the publishing of other scenes, so it gives up as soon as `gives_way` says so."""

    def __init__(
        self, store: Store, record: Record, threads: int | None, gives_way: Callable[[], bool]
    ) -> None:
        self._store, self._record, self._threads, self._gives_way = store, record, threads, gives_way
        self._deadline = time.monotonic() + _SEGMENT_SECONDS
        self._path = store.path(record.id)
        self._places: list[Place] = []  # the packets not yet decoded, with no gap between them
        self._end = 0  # of the packets found so far

    def write_cube(self, target: Path, meanwhile: Callable[[bool], None]) -> Header:
        """Raises FallenBehindError or a StreamError, and then leaves nothing.

        `meanwhile` is called after each strip, and with True just before the cube takes its name.
        """
        while not any(place.key.kind == Kind.BASIS for place in self._places):
            self._advance()
        first = next(at for at, place in enumerate(self._places) if place.key.kind == Kind.BASIS)
        head = mapped(self._path, 0, self._places[first].start)
        del self._places[:first]
        stream = Stream(head)
        header, margins = stream.header, stream.margins()
        if header.segments < 2 or header.has_margins != any(margins):
            raise FallenBehindError
        layout = Layout(header.shape, header.dtype, header.interleave)
        fields = output_fields(header, Selection.of(header.shape, None, None, False))
        check_room(target, layout.end)
        with atomic_outputs(cube_files(target), force=True) as (data, text):

            def pieces() -> Iterator[np.ndarray]:
                for piece in self._pieces(head, header):
                    yield piece
                    uncache_draft(data)
                    meanwhile(False)

            write_envi(data, text, layout, fields, pieces(), margins)
            meanwhile(True)
        return header

    def _pieces(self, head: Buffer, header: Header) -> Iterator[np.ndarray]:
        for segment in range(header.segments):
            places, lines = self._take_segment(header, segment), header.segment_lines(segment)
            stream = Stream(head, mapped(self._path, places[0].start, places[-1].stop))
            yield from stream.strips(lines=lines, threads=self._threads, interleave=header.interleave)
            del stream
            uncache(self._path, places[-1].stop)

    def _take_segment(self, header: Header, segment: int) -> list[Place]:
        self._deadline = time.monotonic() + _SEGMENT_SECONDS
        most = len(Layer) * (1 + len(header.strips(segment)))
        while True:
            places = [place for place in self._places if place.key.segment == segment]
            is_all = len(places) in range(1, len(self._places)) or len(places) == most
            if is_all or (places and self._record.size == self._end):
                del self._places[: len(places)]
                return places
            self._advance()

    def _advance(self) -> None:
        """Find more packets, or that there are no more."""
        while record := self._store.saved(self._record.id):
            gap = record.held.first_gap(self._end, record.held.size + 1)
            run = Ranges([(self._end, gap[0])] if gap else [])
            found = list(whole_packets(self._path, run))
            has_news, self._record = found or record.size != self._record.size, record
            if found:
                self._places += found
                self._end = found[-1].stop
            if has_news:
                return
            if record.state != State.OPEN or time.monotonic() > self._deadline or self._gives_way():
                break
            self._store.changed.wait(0.1)
            self._store.changed.clear()
        raise FallenBehindError
