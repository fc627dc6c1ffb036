"""Coding an instrument's lines from their journals into the spool, a segment at a time."""

from collections.abc import Callable, Iterable
from contextlib import closing

import numpy as np
from msgspec import structs

from ...common.base.hashing import digest
from ...common.base.inputs import naming
from ...common.base.log import log
from ...common.container.packets import Packet
from ...common.cube.fields import CUT_FIELD, has_classes
from ...common.cube.georeference import shift
from ...common.cube.scene import Scene
from ...common.errors import CubelinkError, InputError
from ...common.files import open_mask
from ..spool.records import SpooledScene
from ..spool.spool import Spool
from .jobs import Job, Step
from .journal import Journal, open_journals
from .sources import Checkpoint, Source, encoder_id

_SEGMENTS_IN_SPOOL = 4  # two in the journal, and as much again for their packets
SMALL_BYTES = 16 << 20  # less is not worth smaller segments, or holding back small scenes, for a size limit


class LineCoder:
    def __init__(
        self, spool: Spool, threads: int | None, on_failure: Callable[[CubelinkError], None]
    ) -> None:
        self.failed: set[SpooledScene] = set()  # their journals stay for the next run
        self.journals: dict[SpooledScene, Journal] = {}  # in the order of their lines
        self._spool, self._threads, self._on_failure = spool, threads, on_failure
        unsealed = (scene for scene in spool.scenes.values() if scene.source and not scene.sealed)
        sources = {scene: Source.unpack(scene.source) for scene in unsealed}
        names = {scene: source.journal or scene.id for scene, source in sources.items() if not source.path}
        found = open_journals(spool, set(names.values()))
        for scene, name in names.items():
            if name in found:
                self.journals[self._taken_up(scene, sources[scene], found[name])] = found[name]

    def _taken_up(self, scene: SpooledScene, source: Source, journal: Journal) -> SpooledScene:
        """What another encoder has begun cannot go on, so the lines that are left make a new scene."""
        checkpoint = source.checkpoint
        if not scene.packets or (checkpoint and checkpoint.encoder == encoder_id()):
            return scene
        start = max(journal.first_line, source.start)
        rest = structs.replace(source, journal=source.journal or scene.id, start=start, checkpoint=None)
        id = digest(scene.id + encoder_id())
        if start == source.start:
            return self._spool.begin(id, scene.name, rest.pack(), scene)
        log.warning("%s was begun by another encoder: its lines from %d on go apart", scene.name, start)
        new = self._spool.begin(id, f"{scene.name}-rest", rest.pack())
        self._spool.end_listing(scene)
        return new

    def work(self) -> Job:
        while True:
            with self._spool.lock:
                scene = next(iter(self.journals), None)
                orphan = next(filter(self._has_no_source, self._spool.scenes.values()), None)
            if orphan:
                self._on_failure(InputError(f"{orphan.name} cannot be finished, since its source is gone"))
                self._spool.give_up(orphan)
            elif scene:
                yield from self._code(scene, self.journals[scene])
                with self._spool.lock:
                    del self.journals[scene]
            yield Step.DONE if scene or orphan else Step.NO_INPUT

    def _has_no_source(self, scene: SpooledScene) -> bool:
        if scene.sealed or scene in self.failed or scene in self.journals:
            return False
        return not (scene.source and Source.unpack(scene.source).path)

    def _code(self, scene: SpooledScene, journal: Journal) -> Job:
        with closing(journal):
            try:
                with naming(scene.name):
                    yield from self._code_somehow(scene, journal)
            except CubelinkError as error:
                self._on_failure(error)
                self.failed.add(scene)
            while not journal.ended:  # an order has dropped the scene, or it has failed
                journal.want(journal.lines + SMALL_BYTES // journal.line_bytes + 1)
                if scene not in self.failed:
                    journal.release(journal.lines)
                yield Step.NO_INPUT
            if scene not in self.failed:
                self._spool.end_listing(scene)
                journal.remove()

    def _code_somehow(self, scene: SpooledScene, journal: Journal) -> Job:
        if scene.sealed:
            return
        source = Source.unpack(scene.source)
        try:
            yield from self._code_segments(scene, source, journal)
        except CubelinkError as error:
            if scene.packets:
                raise
            # They cannot be read a second time, so they are not refused.
            log.warning("%s goes losslessly, since it cannot be coded as asked: %s", scene.name, error)
            yield from self._code_segments(scene, source.lossless(), journal)

    def _code_segments(self, scene: SpooledScene, source: Source, journal: Journal) -> Job:
        from ..encoder.scene import SceneEncoder  # which loads numba

        disk, whole = self._spool.disk, _scene_of(journal, source)
        room = min(disk.available, max(disk.limit, SMALL_BYTES)) // _SEGMENTS_IN_SPOOL
        room = min(room, disk.size + disk.free)  # lines that an earlier run has left may fill the disk
        kept = source.checkpoint if scene.packets else None
        point = kept or Checkpoint(encoder_id(), max(room // journal.line_bytes, 1), source.start)
        encoder = SceneEncoder(whole, source.settings(self._threads), point.most_lines, point.state)
        step, stop = len(encoder.header.tiling.segment_lines(0)), source.start + len(whole.cube)
        disk.promised = max(2 * step * journal.line_bytes, min(room, SMALL_BYTES) * (step == len(whole.cube)))
        while self._save(scene, source, point):
            journal.release(point.line)
            journal.want(end := min(point.line + step, stop))
            while not (journal.lines >= end or journal.ended or scene.sealed):
                yield Step.NO_INPUT
            if not (lines := range(point.line, min(end, journal.lines))) or scene.sealed:
                break
            yield from self._spool_all(scene, encoder.code(journal.read(lines)))
            point = structs.replace(point, line=lines.stop, state=encoder.state)
        if journal.ended and journal.lines < journal.layout.shape[0]:
            log.warning(
                "%s was cut after %d of its %d lines", scene.name, journal.lines, journal.layout.shape[0]
            )
        if source.start < point.line < stop and not scene.sealed:
            yield from self._spool_all(scene, encoder.end())

    def _save(self, scene: SpooledScene, source: Source, point: Checkpoint) -> bool:
        """Make the place to go on from durable. Returns False if an order has dropped the scene."""
        with self._spool.lock:
            if not scene.sealed:
                self._spool.set_source(scene, structs.replace(source, checkpoint=point).pack())
                self._spool.sync()
            return not scene.sealed

    def _spool_all(self, scene: SpooledScene, packets: Iterable[Packet]) -> Job:
        keys = []
        for packet in packets:
            keys.append(packet.key)
            if listed := self._spool.list_packet(scene, packet.key, data := bytes(packet)):
                while not self._spool.store(listed, data):
                    yield Step.NO_ROOM
        self._spool.disk.sync([scene.by_key[key] for key in keys if key in scene.by_key])
        yield Step.DONE


def _scene_of(journal: Journal, source: Source) -> Scene:
    """With a cube that has only a shape and a type. What is left of another encoder's has all come."""
    layout, expected = journal.layout, journal.layout.shape[0]
    lines = range(source.start, journal.lines if source.start else expected)
    fields = shift(journal.fields, source.lines_before + lines.start, 0)
    if lines.start:
        fields[CUT_FIELD] = f"lines {lines.start}:{lines.stop} of {expected}"
    cube = np.broadcast_to(np.zeros((), layout.dtype), (len(lines), *layout.shape[1:]))
    before = b"" if lines.start else journal.before
    mask = open_mask(path, layout.shape)[lines.start : lines.stop] if (path := source.options.mask) else None
    return Scene(cube, fields, layout.interleave, source.nodata, has_classes(fields), before, mask=mask)
