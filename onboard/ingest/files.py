"""Coding cubes' files into the spool, the worthiest packets first.

A spool that is full takes only a file's previews. The file is coded again for each layer that had no room.
"""

import heapq
import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from msgspec import structs

from ...common.base.hashing import digest
from ...common.base.inputs import naming
from ...common.base.log import log
from ...common.container.packets import MAX_LAYERS, Kind, Packet
from ...common.errors import CubelinkError, InputError
from ...common.files import scene_files
from ..encoder.pipeline import encode_packets
from ..settings import Settings
from ..spool.records import SpooledScene, Worth, rank_of
from ..spool.spool import MAX_SCENES, Spool, WhenFull
from .frames import with_companions
from .jobs import Job, Step
from .sources import FileOptions, Source, content_digest, name_of, stamp_of
from .streams import stored_packets


class FileCoder:
    def __init__(
        self,
        spool: Spool,
        settings: Settings,
        options: FileOptions,
        on_failure: Callable[[CubelinkError], None],
    ) -> None:
        self._spool, self._settings, self._options, self._on_failure = spool, settings, options, on_failure
        self._offered: list[tuple[int, int, Path, bool]] = []  # a heap
        self._numbers = count()
        self._sources: dict[SpooledScene, Source] = {}
        self._checked: tuple[SpooledScene, bytes] | None = None  # its files had their content at this stamp

    def supersede_stale(self) -> None:
        """Before any station is told of them, so that none takes the old coding for a share."""
        for scene, source in list(self._unsealed()):
            self._supersede(scene, source)

    def _supersede(self, scene: SpooledScene, source: Source) -> bool:
        """Another release or machine would not make the packets that a scene lacks, so it starts anew."""
        with suppress(InputError):  # a source that is gone is reported when it is coded
            if (id := source.scene_id(scene.name)) != scene.id and source.is_unchanged():
                log.info("%s was begun by another encoder, so it starts anew", scene.name)
                self._spool.begin(id, scene.name, scene.source, scene)
                return True
        return False

    def check(self, path: Path) -> None:
        """Refuse a file that cannot be read, unless an earlier run has taken it."""
        if not self._is_taken(path.absolute(), False):
            self._options.open(path)
            for frame in self._options.beside(path).frames:
                frame.check()
        else:
            log.info("%s: resuming where an earlier run stopped", path)

    def offer(self, path: Path, *, watched: bool = False) -> None:
        try:
            rank = rank_of(name_of(path), self._spool.priority)
        except InputError:  # it is reported in its turn, unless it has been taken already
            rank = 0
        heapq.heappush(self._offered, (rank, next(self._numbers), path.absolute(), watched))

    @property
    def has_offers(self) -> bool:
        return bool(self._offered)

    def work(self) -> Job:
        while True:
            due = self._due()
            if self._can_take and not (due and due.next_layer == 0):
                self._take(*self._offered[0][2:])
                heapq.heappop(self._offered)
                yield Step.DONE
            elif due and not self._supersede(due, self._sources[due]):
                yield from self._code(due, self._sources[due])
            elif not due:
                yield Step.NO_ROOM if self._offered else Step.NO_INPUT

    @property
    def _can_take(self) -> bool:
        return bool(self._offered) and len(self._spool.scenes) < MAX_SCENES

    def _unsealed(self) -> Iterator[tuple[SpooledScene, Source]]:
        with self._spool.lock:
            scenes = [scene for scene in self._spool.scenes.values() if not scene.sealed and scene.source]
            self._sources = {each: self._sources.get(each) or Source.unpack(each.source) for each in scenes}
        return ((scene, source) for scene, source in self._sources.items() if source.path)

    def _due(self) -> SpooledScene | None:
        with self._spool.lock:
            return min((scene for scene, _ in self._unsealed()), key=_next_worth, default=None)

    def _take(self, path: Path, watched: bool) -> None:
        ledger = self._spool.ledger
        try:
            if not self._is_taken(path, watched):
                options = self._with_sound_frames(path) if watched else self._options.beside(path)
                stamps, name = self._stamps(path, watched), name_of(path)
                stamp, source = stamp_of(options.files(path)), Source.of(path, self._settings, options)
                content = content_digest(scene_files(path)) if options.frames else source.content
                source = structs.replace(source, version=ledger.version_of(path, content))
                scene = self._spool.begin(source.scene_id(name), name, source.pack())
                ledger.note_taken(path, b"".join(stamps), watched, content, source.version)
                self._checked = scene, stamp
        except CubelinkError as error:
            self._on_failure(error)

    def _with_sound_frames(self, path: Path) -> FileOptions:
        """A camera that fails must not keep the cubes of a watched folder from the ground."""
        frames = []
        for frame in self._options.beside(path).frames:
            try:
                frame.check()
                frames.append(frame)
            except InputError as error:
                log.warning("%s goes without a frame: %s", path, error)
        return replace(self._options, frames=tuple(frames))

    def _is_taken(self, path: Path, watched: bool) -> bool:
        if (known := self._spool.ledger.stamp_of(path)) is None:
            return False
        try:
            return all(stamp in known for stamp in self._stamps(path, watched))
        except InputError:  # the user may remove a file once it has been spooled
            return True

    def _stamps(self, path: Path, watched: bool) -> list[bytes]:
        """The cube's, and one for each frame that is there."""
        stamp = stamp_of(scene_files(path))
        if not watched:  # new options make a named file a new request, but do not send a whole folder again
            stamp = digest(stamp + Source.of(None, self._settings, self._options).pack())
        frames = [frame.file for frame in self._options.beside(path).frames]
        return [stamp, *(stamp_of([file]) for file in frames if os.path.isfile(file))]

    def _code(self, scene: SpooledScene, source: Source) -> Job:
        try:
            with naming(source.file), closing(self._packets(scene, source)) as packets:
                yield from self._spool_next_layer(scene, packets)
        except CubelinkError as error:
            self._on_failure(error)
            self._spool.ledger.forget_stamp(source.file)
            self._spool.give_up(scene)

    def _spool_next_layer(self, scene: SpooledScene, packets: Iterator[Packet]) -> Job:
        """It waits for room for the worthiest layer that the spool lacks, and takes finer ones that fit."""
        spool, deferred = self._spool, MAX_LAYERS
        with spool.lock:
            layer = MAX_LAYERS if spool.when_full == WhenFull.THIN else scene.next_layer
        for packet in packets:
            listed = spool.list_packet(scene, packet.key, data := bytes(packet))
            while listed and packet.key.layer < deferred and not spool.store(listed, data):
                if packet.key.layer > layer:
                    deferred = packet.key.layer
                elif scene.listed and layer and (self._can_take or self._due() is not scene):
                    return
                else:
                    yield Step.NO_ROOM
            if scene.sealed:
                return
            yield Step.DONE
            with spool.lock:
                if scene.listed and min(+scene.missing, default=MAX_LAYERS) >= deferred:
                    break
        spool.end_listing(scene)

    def _packets(self, scene: SpooledScene, source: Source) -> Generator[Packet, None, None]:
        """None is given that could have been made of a changed file."""
        stamp = self._checked[1] if self._checked and self._checked[0] is scene else None
        files = source.options.files(source.file)

        def advance(share: float) -> None:
            scene.encoded = min(scene.encoded + share, 1)

        if source.is_coded:
            packets = stored_packets(source.file, advance)
        else:
            whole = source.open(self._spool.folder, self._options.reader)
            settings = source.settings(self._settings.threads)
            packets = encode_packets(whole, settings, lambda lines: advance(lines / len(whole.cube)))
        for packet in with_companions(packets, source.frames):
            may_be_new = packet.key.kind != Kind.STRIP  # a segment's lines are read before its basis is made
            if may_be_new and stamp != (stamp := stamp_of(files)) and not source.is_unchanged():
                raise InputError("it was changed before all of it had been spooled")
            yield packet


def _next_worth(scene: SpooledScene) -> Worth:
    return scene.worth(scene.next_layer)
