"""Coding an instrument's lines from their journals into the spool."""

from collections.abc import Callable
from contextlib import closing, suppress
from itertools import chain

from msgspec import structs

from ...common.base.hashing import digest
from ...common.base.inputs import naming
from ...common.base.log import log
from ...common.container.header import Header
from ...common.container.packets import Kind
from ...common.errors import CubelinkError, InputError
from ..encoder.pipeline import encode_packets
from ..spool.records import SpooledScene
from ..spool.spool import Spool
from .jobs import Job, Step
from .journal import CutShortError, Journal, clear_spent_journals, has_journal
from .sources import Source

_LINE_BY_LINE = ("lossless", "max_error")  # the modes in which the encoder never looks ahead


class LineCoder:
    def __init__(
        self, spool: Spool, threads: int | None, on_failure: Callable[[CubelinkError], None]
    ) -> None:
        self.failed: set[SpooledScene] = set()  # their journals stay for the next run
        self._spool, self._threads, self._on_failure = spool, threads, on_failure
        clear_spent_journals(spool)
        self.journals = {
            scene: Journal(spool, scene.id) for scene in spool.scenes.values() if has_journal(spool, scene.id)
        }

    def work(self) -> Job:
        while True:
            with self._spool.lock:
                scene = next(iter(self.journals), None)
                orphan = (
                    None if scene else next(filter(self._has_no_source, self._spool.scenes.values()), None)
                )
            if scene:
                yield from self._code(scene, self.journals[scene])
                with self._spool.lock:
                    del self.journals[scene]
            elif orphan:
                self._on_failure(InputError(f"{orphan.name} cannot be finished, since its source is gone"))
                self._spool.give_up(orphan)
            yield Step.DONE if scene or orphan else Step.NO_INPUT

    def _has_no_source(self, scene: SpooledScene) -> bool:
        return not (
            scene.sealed or scene in self.failed or (scene.source and Source.unpack(scene.source).path)
        )

    def _code(self, scene: SpooledScene, journal: Journal) -> Job:
        """If the lines stop early, those that came are marked as cut."""
        source, expected = Source.unpack(scene.source), journal.layout.shape[0]
        journal.wait_for(expected, self._spool.disk.limit // 2 if source.mode in _LINE_BY_LINE else None)
        done: list[int] = []
        try:
            with closing(journal), naming(scene.name):
                with suppress(CutShortError):
                    if scene.packets or not journal.ended or journal.lines == expected:
                        yield from self._encode_lines(scene, journal, range(expected), done.append)
                if journal.lines < expected:
                    log.warning("%s was cut after %d of its %d lines", scene.name, journal.lines, expected)
                    yield from self._encode_rest(scene, journal, range(sum(done), journal.lines))
                self._spool.end_listing(scene)
                journal.remove()
        except CubelinkError as error:
            self._on_failure(error)
            self.failed.add(scene)

    def _encode_rest(self, scene: SpooledScene, journal: Journal, lines: range) -> Job:
        if lines:
            name = f"{scene.name}-rest" if lines.start else scene.name
            rest = self._spool.begin(digest(scene.id), name, scene.source)
            if not rest.sealed:
                yield from self._encode_lines(rest, journal, lines)
                self._spool.end_listing(rest)

    def _encode_lines(
        self,
        scene: SpooledScene,
        journal: Journal,
        lines: range,
        progress: Callable[[int], None] | None = None,
    ) -> Job:
        source = Source.unpack(scene.source)
        packets = encode_packets(
            journal.scene(lines, source.nodata), source.settings(self._threads), progress
        )
        try:
            first = next(packets)
        except CubelinkError as error:
            if scene.packets or (source.mode == "lossless" and not source.model):
                raise
            # They cannot be read a second time, so they are not refused.
            log.warning("%s goes losslessly, since it cannot be coded as asked: %s", scene.name, error)
            lossless = structs.replace(source, mode="lossless", values=(), model=b"")
            self._spool.set_source(scene, lossless.pack())
            yield from self._encode_lines(scene, journal, lines, progress)
            return
        header, released = Header.unpack(first.body), journal.first_line
        for packet in chain([first], packets):
            if packet.key.kind in (Kind.BASIS, Kind.STRIP) and len(lines) == journal.layout.shape[0]:
                start = header.tiling.segment_lines(packet.key.segment).start
                if start < released:
                    continue  # it was spooled before a crash, and has now been made of zeros
                if source.mode in _LINE_BY_LINE:
                    journal.release(start)
            if listed := self._spool.list_packet(scene, packet.key, data := bytes(packet)):
                while not self._spool.store(listed, data):
                    yield Step.NO_ROOM
                self._spool.disk.sync([listed])
                self._spool.sync()
