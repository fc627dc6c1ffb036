"""Encoding scenes into the spool. Each job is a generator, which yields whenever the spool is full."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from msgspec import structs

from ...common.base.inputs import naming
from ...common.base.log import log
from ...common.container.header import Header
from ...common.container.packets import Kind, Packet
from ...common.errors import CubelinkError, InputError
from ...common.files import scene_files
from ...common.link.messages import digest
from ..encoder.pipeline import encode_packets
from ..settings import Settings
from ..spool.records import SpooledScene
from ..spool.spool import MAX_SCENES, Spool
from .frames import with_companions
from .journal import CutShortError, Journal, clear_spent_journals, has_journal
from .sources import FileOptions, Source, content_digest, name_of, stamp_of

Job = Iterator[None]
_LINE_BY_LINE = ("lossless", "max_error")  # the modes in which the encoder never looks ahead


class Intake:
    def __init__(self, spool: Spool, settings: Settings, options: FileOptions | None = None) -> None:
        self.spool, self.settings, self.options = spool, settings, options or FileOptions()
        self._threads = settings.threads
        self.failures: list[CubelinkError] = []  # of scenes that could not be spooled, or not whole
        self._unfinished = [scene for scene in spool.scenes.values() if not scene.sealed]
        clear_spent_journals(spool)
        content_digest([settings.model] if settings.model else [])  # a missing one is refused at once

    def check(self, path: Path) -> None:
        """Refuse a file that cannot be read, unless an earlier run has taken it."""
        if not self._is_taken(path.absolute(), False):
            self.options.open(path)
            for frame in self.options.beside(path).frames:
                frame.check()
        else:
            log.info("%s: resuming where an earlier run stopped", path)

    def resume(self) -> Job:
        """Take up the scenes that an earlier run left half spooled."""
        while self._unfinished:
            scene = self._unfinished.pop(0)
            source = Source.unpack(scene.source) if scene.source else None
            if scene.sealed:  # it was the rest of the one before
                continue
            if source and source.path:
                yield from self._encode_file(scene, source, None)
            elif source and has_journal(self.spool, scene.id):
                yield from self.take_journal(scene, Journal(self.spool, scene.id))
            else:
                self._fail(InputError(f"{scene.name} cannot be finished, since its source is gone"))
                self.spool.give_up(scene)

    def take_file(self, path: Path, *, watched: bool = False) -> Job:
        path = path.absolute()
        while len(self.spool.scenes) >= MAX_SCENES:
            yield
        with self._reporting():
            if not self._is_taken(path, watched):
                options = self._with_sound_frames(path) if watched else self.options.beside(path)
                stamps, name = self._stamps(path, watched), name_of(path)
                stamp, source = stamp_of(options.files(path)), Source.of(path, self.settings, options)
                scene = self.spool.begin(source.scene_id(name), name, source.pack())
                self.spool.set_stamp(path, b"".join(stamps), watched)
                if not scene.sealed:
                    yield from self._encode_file(scene, source, stamp)

    def _with_sound_frames(self, path: Path) -> FileOptions:
        """A camera that fails must not keep the cubes of a watched folder from the ground."""
        frames = []
        for frame in self.options.beside(path).frames:
            try:
                frame.check()
                frames.append(frame)
            except InputError as error:
                log.warning("%s goes without a frame: %s", path, error)
        return replace(self.options, frames=tuple(frames))

    def _is_taken(self, path: Path, watched: bool) -> bool:
        if (known := self.spool.stamp_of(path)) is None:
            return False
        try:
            return all(stamp in known for stamp in self._stamps(path, watched))
        except InputError:  # the user may remove a file once it has been spooled
            return True

    def _stamps(self, path: Path, watched: bool) -> list[bytes]:
        """The cube's, and one for each frame that is there."""
        stamp = stamp_of(scene_files(path))
        if not watched:  # new options make a named file a new request, but do not send a whole folder again
            stamp = digest(stamp + Source.of(None, self.settings, self.options).pack())
        frames = [frame.file for frame in self.options.beside(path).frames]
        return [stamp, *(stamp_of([file]) for file in frames if os.path.isfile(file))]

    def _encode_file(self, scene: SpooledScene, source: Source, stamp: bytes | None) -> Job:
        path = Path(os.fsdecode(source.path))
        try:
            with naming(path):
                files, whole = source.options.files(path), source.options.open(path)

                def advance(lines: int) -> None:
                    scene.encoded += lines / len(whole.cube)

                packets = encode_packets(whole, source.settings(self._threads), advance)
                for packet in with_companions(packets, source.frames):
                    if stamp != (stamp := stamp_of(files)) and content_digest(files) != source.content:
                        raise InputError("it was changed before all of it had been spooled")
                    yield from self._add(scene, packet)
        except CubelinkError as error:
            self._fail(error)
            self.spool.set_stamp(path, None)
            self.spool.give_up(scene)
        else:
            self.spool.seal(scene)

    def take_journal(self, scene: SpooledScene, journal: Journal) -> Job:
        """Encode an instrument's lines. If they stop early, those that came are marked as cut."""
        source, expected = Source.unpack(scene.source), journal.layout.shape[0]
        # Lines are encoded before all have come only if they must be, as a cut then leaves two pieces.
        journal.wait_for(expected, self.spool.limit // 2 if source.mode in _LINE_BY_LINE else None)
        done: list[int] = []
        with closing(journal), self._reporting(), naming(scene.name):
            with suppress(CutShortError):
                if scene.packets or not journal.ended or journal.lines == expected:
                    yield from self._encode_lines(scene, journal, range(expected), done.append)
            if journal.lines < expected:
                log.warning("%s was cut after %d of its %d lines", scene.name, journal.lines, expected)
                yield from self._encode_rest(scene, journal, range(sum(done), journal.lines))
            self.spool.seal(scene)
            journal.remove()

    def _encode_rest(self, scene: SpooledScene, journal: Journal, lines: range) -> Job:
        """A header gives its scene's length, so the lines of a cut scene need one of their own."""
        if lines:
            name = f"{scene.name}-rest" if lines.start else scene.name
            rest = self.spool.begin(digest(scene.id), name, scene.source)
            if not rest.sealed:
                yield from self._encode_lines(rest, journal, lines)
                self.spool.seal(rest)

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
            self.spool.set_source(scene, lossless.pack())
            yield from self._encode_lines(scene, journal, lines, progress)
            return
        header, released = Header.unpack(first.body), journal.first_line
        for packet in chain([first], packets):
            if packet.key.kind in (Kind.BASIS, Kind.STRIP) and len(lines) == journal.layout.shape[0]:
                start = header.segment_lines(packet.key.segment).start
                if start < released:
                    continue  # it was spooled before a crash, and has now been made of zeros
                if source.mode in _LINE_BY_LINE:
                    journal.release(start)
            yield from self._add(scene, packet, durable=True)

    def _add(self, scene: SpooledScene, packet: Packet, *, durable: bool = False) -> Job:
        # One that is known has been let in before, and others may be of no use without it.
        while packet.key not in scene.by_key and not self.spool.has_room(scene, len(packet.body)):
            yield
        self.spool.add(scene, packet, durable=durable)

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
