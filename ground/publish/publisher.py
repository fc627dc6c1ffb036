"""Turning what the store holds into the files of the output folder."""

import math
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ...common.base.database import reason
from ...common.base.log import RateLimitedLog, log
from ...common.base.outputs import atomic_outputs
from ...common.container.frames import is_companion
from ...common.container.header import Header
from ...common.container.packets import SCENE_KEY, Kind
from ...common.container.trailer import file_parts
from ...common.cube.fields import lookup
from ...common.errors import StreamError
from ...common.link.messages import CUT_FIELD
from ..export.partial import partial_files
from ..files import decode_file, open_stream
from ..station.receiver import STORE_ERRORS
from ..station.records import Record, State
from ..station.store import Store
from .holdings import Place, whole_packets
from .incremental import Follower

QUIET_SECONDS = 2.0  # without a fragment, after which an unfinished scene is shown as it is
_REFRESH_SECONDS = 20.0  # at which it is shown though fragments keep coming
_REST = 5  # times as long as its last showing took, at least
_RETRY_SECONDS = 5.0
_FOLLOW_BYTES = 1 << 20  # a scene is followed once so much of it has come in order
_COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class Publication:
    scene: bytes
    name: str  # of its files
    path: Path  # the cube's header, or the .clk file if there is no cube
    complete: bool
    final: bool  # no more of the scene will come
    remark: str = ""  # what it lacks


@dataclass
class _Progress:
    since: float  # when it was first seen to have changed
    not_before: float = -math.inf
    retry_at: float = -math.inf
    followed: bool = False


class Publisher:
    def __init__(
        self,
        store: Store,
        threads: int | None = None,
        on_publication: Callable[[Publication], None] = lambda publication: None,
    ) -> None:
        self.stopping = False
        self._store, self._threads, self._on_publication = store, threads, on_publication
        self._progress: dict[bytes, _Progress] = {}
        self._notices = RateLimitedLog()

    def step(self, now: float) -> bool:
        """Do the most pressing thing, if there is one."""
        for scene, state, touched in self._store.unpublished():
            progress = self._progress.setdefault(scene, _Progress(now))
            is_stale = now >= min(touched + QUIET_SECONDS, progress.since + _REFRESH_SECONDS)
            if now < progress.retry_at:
                continue
            if state == State.CLOSED or (is_stale and now >= progress.not_before):
                began = time.monotonic()
                done = self.publish(scene, now)
                cost = time.monotonic() - began
                progress.since, progress.not_before = now + cost, now + (1 + _REST) * cost
                progress.retry_at = -math.inf if done else now + cost + _RETRY_SECONDS
                return True
            if not progress.followed and (record := self._store.saved(scene)) and _is_flowing(record):
                progress.followed = True
                self._follow(record)
                return True
        return False

    def flush(self, now: float) -> bool:
        """Bring every scene's files up to date. Returns whether that could be done."""
        return all([self.publish(scene, now) for scene, _, _ in self._store.unpublished()])

    def publish(self, scene: bytes, now: float) -> bool:
        """Returns False if the disk refused, in which case the store keeps all that it has."""
        if not (record := self._store.saved(scene)):
            return True
        try:
            self._conclude(record, self._write(record))
        except STORE_ERRORS as error:
            self._notices.warn(now, "%s is kept, but its files must wait: %s", record.name, reason(error))
            return False
        return True

    def _write(self, record: Record) -> Publication | None:
        stream, final = self._stream_path(record), record.state == State.CLOSED
        try:
            places = self._write_stream(record)
            if not any(place.key.kind == Kind.STRIP for place in places):
                bare = Publication(record.id, stream.stem, stream, False, final, "no lines have come")
                return bare if places else None
            header = open_stream(stream).header
            cube = decode_file(
                stream, stream.with_suffix(".hdr"), partial=True, force=True, threads=self._threads
            )
        except STORE_ERRORS:
            raise
        except Exception as error:  # whatever a sender has made up, the station goes on
            log.warning("%s cannot be decoded: %s", record.name, str(error) or type(error).__name__)
            if final and not stream.exists():  # the bytes are kept, for whoever can read them
                shutil.move(self._store.path(record.id), stream)
            return Publication(record.id, stream.stem, stream, False, final, "it cannot be decoded")
        return _describe(record, header, cube.path, str(cube.gaps) if cube.gaps else "")

    def _conclude(self, record: Record, publication: Publication | None) -> None:
        if (publication and publication.final) or record.state == State.CLOSED:
            self._store.finish(record, bool(publication and publication.complete))
            self._progress.pop(record.id, None)
        else:
            self._store.set_published(record)
        if publication:
            self._on_publication(publication)

    def _stream_path(self, record: Record) -> Path:
        return self._store.out / f"{record.name}.clk"

    def _write_stream(self, record: Record) -> list[Place]:
        """Write the whole packets in order of worth, which gives the very file that `encode` would."""
        source = self._store.path(record.id)
        places = {place.key: place for place in whole_packets(source, record.held)}
        if SCENE_KEY not in places:
            if record.is_whole:
                raise StreamError("it is no cubelink stream")
            return []
        with atomic_outputs([self._stream_path(record)], force=True) as (output,), source.open("rb") as file:
            sizes = {key: stop - start for key, start, stop in places.values()}
            for part in file_parts(sizes, lambda key: os.pread(file.fileno(), sizes[key], places[key].start)):
                output.write(part)
        if any(map(is_companion, places)):
            self._write_frames(record)
        return list(places.values())

    def _write_frames(self, record: Record) -> None:
        from ..ddsr.companions import FOLDER, extract_frames

        try:
            extract_frames(self._stream_path(record), self._store.out / FOLDER)
        except StreamError as error:  # which must not keep the cube back
            log.warning("%s", error)

    def _follow(self, record: Record) -> None:
        """Whatever goes wrong here is met again, and reported, when the scene is published as usual."""
        target = self._stream_path(record).with_suffix(".hdr")

        def gives_way() -> bool:
            closed = {scene for scene, state, _ in self._store.unpublished() if state == State.CLOSED}
            return self.stopping or bool(closed - {record.id})

        def write_stream(at_last: bool) -> None:
            """As soon as it can be, so that the disk is busy with it while the last segments are decoded."""
            saved = None if writing else self._store.saved(record.id)
            if saved and (at_last or saved.state == State.CLOSED):
                writing.append(pool.submit(self._write_stream, saved))
            if at_last:
                writing[0].result()

        writing: list[Future[list[Place]]] = []
        with suppress(Exception), ThreadPoolExecutor(1) as pool:
            header = Follower(self._store, record, self._threads, gives_way).write_cube(target, write_stream)
            for stale in reversed(partial_files(target)):
                stale.unlink(missing_ok=True)
            whole = self._store.saved(record.id) or record
            self._conclude(whole, _describe(whole, header, target, ""))


def _describe(record: Record, header: Header, cube: Path, gaps: str) -> Publication:
    cut = lookup(header.fields, CUT_FIELD)
    # Frames stand before the samples, so any gap among the bytes of a whole cube is theirs.
    awaits_frame = not gaps and record.state == State.OPEN and not record.held.covers(0, record.held.size)
    lacks = "a frame is still to come" if awaits_frame else gaps
    remark = "; ".join(filter(None, (lacks, cut and f"it was cut, and holds {cut[:80]}")))
    return Publication(
        record.id, record.name or "", cube, not gaps, not lacks or record.state == State.CLOSED, remark
    )


def _is_flowing(record: Record) -> bool:
    return record.held.covers(0, _FOLLOW_BYTES)
