"""Encoding scenes into the spool. Each job is a generator, which yields whenever the spool is full."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import numpy as np

from ..common.errors import CubelinkError, InputError
from ..common.fields import assign, has_classes
from ..common.files import open_scene, scene_files
from ..common.header import Header
from ..common.inputs import naming
from ..common.messages import digest
from ..common.notices import log
from ..common.packets import SCENE_KEY, Key, Kind, Packet
from ..common.scene import Scene
from .encoder import encode_packets
from .journal import CutShortError, Journal, JournalCube, clear_spent_journals
from .settings import Settings
from .sources import Source, content_digest, name_of, stamp_of
from .spool import MAX_SCENES, Spool
from .spooled import AMENDED_KEY, SpooledScene

Job = Iterator[None]
_LINE_BY_LINE = ("lossless", "max_error")  # the modes in which the encoder never looks ahead


class Intake:
    def __init__(self, spool: Spool, settings: Settings, nodata: float | None = None) -> None:
        self.spool, self.settings, self.nodata = spool, settings, nodata
        self.failures: list[CubelinkError] = []  # of scenes that could not be spooled, or not whole
        self._unfinished = [scene for scene in spool.scenes.values() if not scene.sealed]
        clear_spent_journals(spool)

    def check(self, path: Path) -> None:
        """Refuse a file that cannot be read, unless an earlier run has taken it."""
        if not self._is_taken(path.absolute(), False):
            open_scene(path, self.nodata)

    def resume(self) -> Job:
        """Take up the scenes that an earlier run left half spooled."""
        while self._unfinished:
            scene = self._unfinished.pop(0)
            if not scene.source:
                self.spool.give_up(scene)
            elif (source := Source.unpack(scene.source)).path:
                yield from self._encode_file(scene, source, None)
            else:
                yield from self.take_journal(scene, Journal(self.spool, scene.id))

    def take_file(self, path: Path, *, watched: bool = False) -> Job:
        path = path.absolute()
        while len(self.spool.scenes) >= MAX_SCENES:
            yield
        with self._reporting():
            if not self._is_taken(path, watched):
                stamp, name = stamp_of(scene_files(path)), name_of(path)
                source = Source.of(path, self.settings, self.nodata)
                scene = self.spool.begin(source.scene_id(name), name, source.pack())
                self.spool.set_stamp(path, self._with_settings(stamp, watched), watched)
                if not scene.sealed:
                    yield from self._encode_file(scene, source, stamp)

    def _is_taken(self, path: Path, watched: bool) -> bool:
        if (known := self.spool.stamp_of(path)) is None:
            return False
        try:
            return known == self._with_settings(stamp_of(scene_files(path)), watched)
        except InputError:  # the user may remove a file once it has been spooled
            return True

    def _with_settings(self, stamp: bytes, watched: bool) -> bytes:
        """New options make a named file a new request, but do not send a whole folder again."""
        return stamp if watched else digest(stamp + Source.of(None, self.settings, self.nodata).pack())

    def _encode_file(self, scene: SpooledScene, source: Source, stamp: bytes | None) -> Job:
        path = Path(os.fsdecode(source.path))
        try:
            with naming(path):
                files = scene_files(path)
                for packet in encode_packets(
                    open_scene(path, source.nodata), source.settings(self.settings.threads)
                ):
                    if stamp != (stamp := stamp_of(files)) and content_digest(files) != source.content:
                        raise InputError("it was changed before all of it had been spooled")
                    yield from self._add(scene, packet.key, packet)
        except CubelinkError as error:
            self._fail(error)
            self.spool.set_stamp(path, None)
            self.spool.give_up(scene)
        else:
            self.spool.seal(scene)

    def take_journal(self, scene: SpooledScene, journal: Journal) -> Job:
        """Encode lines as they come. If they stop early, those that came make a scene marked as cut."""
        source, lines = Source.unpack(scene.source), journal.layout.shape[0]
        if source.mode not in _LINE_BY_LINE:
            journal.wait_for(lines)
        with self._reporting(), naming(scene.name):
            try:
                if journal.ended and journal.lines < lines:
                    raise CutShortError
                yield from self._encode_lines(scene, source, journal, lines)
            except CutShortError:
                log.warning("%s was cut after %d of its %d lines", scene.name, journal.lines, lines)
                if journal.lines:
                    yield from self._encode_lines(scene, source, journal, journal.lines)
            self.spool.seal(scene)
            journal.remove()

    def _encode_lines(self, scene: SpooledScene, source: Source, journal: Journal, lines: int) -> Job:
        fields, expected = dict(journal.fields), journal.layout.shape[0]
        if lines < expected:
            assign(fields, "cubelink cut", f"after {lines} of {expected} lines")
        cube = cast(np.ndarray, JournalCube(journal, lines))
        whole = Scene(
            cube, fields, journal.layout.interleave, source.nodata, has_classes(fields), journal.before
        )
        packets = encode_packets(whole, source.settings(self.settings.threads))
        # The header waits for the first segment, so that a scene cut within it needs no second one.
        waiting: list[Packet] = []
        released, header = journal.first_line, None
        for packet in packets:
            waiting.append(packet)
            if packet.key == SCENE_KEY:
                header = Header.unpack(packet.body)
            if not header or packet.key.kind not in (Kind.BASIS, Kind.STRIP):
                continue
            first_line = header.segment_lines(packet.key.segment).start
            if first_line < released:
                waiting.pop()  # it was spooled before, and has now been made of zeros
            elif source.mode in _LINE_BY_LINE:
                journal.release(first_line)
            while waiting:
                yield from self._add_durably(scene, waiting.pop(0))
        for packet in waiting:
            yield from self._add_durably(scene, packet)

    def _add_durably(self, scene: SpooledScene, packet: Packet) -> Job:
        first = scene.by_key.get(SCENE_KEY)
        amends = packet.key == SCENE_KEY and first and first.digest != digest(bytes(packet))
        yield from self._add(scene, AMENDED_KEY if amends else packet.key, packet, durable=True)

    def _add(self, scene: SpooledScene, key: Key, packet: Packet, *, durable: bool = False) -> Job:
        while self.spool.lacks(scene, key) and not self.spool.has_room(scene, len(packet.body)):
            yield
        self.spool.add(scene, key, packet, durable=durable)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        """One bad scene does not stop the others."""
        try:
            yield
        except CubelinkError as error:
            self._fail(error)

    def _fail(self, error: CubelinkError) -> None:
        log.error("%s", error)
        self.failures = [*self.failures[-9:], error]
