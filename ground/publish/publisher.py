"""Turning what the store holds into the files of the output folder."""

import math
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...common.base.database import reason
from ...common.base.log import RateLimitedLog, log
from ...common.base.outputs import atomic_outputs
from ...common.container.header import Header
from ...common.container.packets import SCENE_KEY, Key, Kind, Located
from ...common.container.trailer import file_parts
from ...common.cube.fields import CUT_FIELD, REPLACES_FIELD, lookup
from ...common.errors import CubelinkError, OutputError, StreamError
from ..decoder.selection import Selection
from ..files import CubeOutput, Decoded, open_stream
from ..station.records import Record, State
from ..station.store import Store
from .frames import FOLDER, extract_frames
from .holdings import bytes_of, whole_packets
from .incremental import FallenBehindError, Follower

SHORTFALL_FIELD = "cubelink given up"
_QUIET_SECONDS = 1.2  # after which a scene is shown as it is. In a pass, polls come at least once a second.
_REFRESH_SECONDS = 20.0  # at which it is shown though fragments keep coming
_REST = 5  # times as long as its last showing took, at least, during a pass
_RETRY_SECONDS = 5.0
_FOLLOW_BYTES = 1 << 20  # a scene is followed once so much of it has come in order
_UNDECODABLE = "it cannot be decoded"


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
    shown: int = 0  # packets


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
        is_silent = now >= self._store.heard_at + _QUIET_SECONDS
        for scene, state, touched in self._store.unpublished():
            progress = self._progress.setdefault(scene, _Progress(now))
            is_stale = now >= min(touched + _QUIET_SECONDS, progress.since + _REFRESH_SECONDS)
            if now < progress.retry_at:
                continue
            if state == State.CLOSED or is_silent or (is_stale and now >= progress.not_before):
                began = time.monotonic()
                done = self.publish(scene, now)
                cost = time.monotonic() - began
                progress.since, progress.not_before = now + cost, now + (1 + _REST) * cost
                progress.retry_at = -math.inf if done else now + cost + _RETRY_SECONDS
                return True
            record = None if progress.followed else self._store.saved(scene)
            if record and record.held.covers(0, _FOLLOW_BYTES):
                progress.followed = True
                self._attempt(record, self._follow, now)
                return True
        return False

    def flush(self, now: float) -> bool:
        """Bring every scene's files up to date. Returns whether that could be done."""
        return all([self.publish(scene, now) for scene, _, _ in self._store.unpublished()])

    def publish(self, scene: bytes, now: float) -> bool:
        """Returns False if the station has failed, in which case the store keeps all that it has."""
        record = self._store.saved(scene)
        return not record or self._attempt(record, self._write, now)

    def _attempt(self, record: Record, write: Callable[[Record], None], now: float) -> bool:
        try:
            write(record)
        except (
            Exception
        ) as error:  # a full disk, too little memory, a broken install: no fault of the scene's
            cause = reason(error) or type(error).__name__
            self._notices.warn(now, "%s is kept, but its files must wait: %s", record.name, cause)
            self._store.set_problem(record, f"its files must wait: {cause}")
            return False
        return True

    def _write(self, record: Record) -> None:
        final = record.state == State.CLOSED
        progress = self._progress.setdefault(record.id, _Progress(0))
        try:
            packets = self._packets(record)
            if not final and len(packets) == progress.shown:
                return self._conclude(record, None)
            publication = self._write_files(record, packets)
            progress.shown = len(packets)
        except OutputError:
            raise
        except CubelinkError as error:
            log.warning("%s cannot be decoded: %s", record.name, error)
            self._store.claim_name(record)
            stream = self._stream_path(record)
            if final and not stream.exists():  # the bytes are kept, for whoever can read them
                shutil.move(self._store.path(record.id), stream)
            publication = Publication(record.id, stream.stem, stream, False, final, _UNDECODABLE)
        self._conclude(record, publication)

    def _packets(self, record: Record) -> dict[Key, Located]:
        """None until the header has come."""
        packets = {packet.key: packet for packet in whole_packets(self._store.path(record.id), record.held)}
        if record.is_whole and SCENE_KEY not in packets:
            raise StreamError("it is no cubelink stream")
        return packets if SCENE_KEY in packets else {}

    def _write_files(self, record: Record, packets: dict[Key, Located]) -> Publication | None:
        if not packets:
            return None
        path = self._write_stream(record, packets)
        if not any(key.kind == Kind.STRIP for key in packets):
            remark = _joined("no lines have come", record.shortfall)
            return Publication(record.id, path.stem, path, False, record.state == State.CLOSED, remark)
        with open_stream(path) as stream:
            fields = {SHORTFALL_FIELD: str(record.shortfall)} if record.shortfall else {}
            cube = CubeOutput(
                path.with_suffix(".hdr"), stream, Selection.of(stream.header.shape), True, fields
            )
            return _describe(record, stream.header, cube.decode(True, self._threads, None))

    def _conclude(self, record: Record, publication: Publication | None) -> None:
        if publication:
            self._store.set_problem(record, _UNDECODABLE if publication.remark == _UNDECODABLE else "")
        if (publication and publication.final) or record.state == State.CLOSED:
            self._store.finish(record, bool(publication and publication.complete))
            self._progress.pop(record.id, None)
        else:
            self._store.set_published(record)
        if publication:
            self._on_publication(publication)

    def _stream_path(self, record: Record) -> Path:
        return self._store.out / f"{record.name}.clk"

    def _write_stream(self, record: Record, packets: dict[Key, Located]) -> Path:
        """The very file that `encode` would write of these packets."""
        self._store.claim_name(record)
        sizes, path = {key: each.end - each.start for key, each in packets.items()}, self._stream_path(record)
        with atomic_outputs([path], force=True) as (output,):
            for part in file_parts(sizes, lambda key: bytes_of(packets[key])):
                output.write(part)
        try:
            if any(key.kind == Kind.FRAME for key in packets):
                extract_frames(path, self._store.out / FOLDER)
        except StreamError as error:  # which must not keep the cube back
            log.warning("%s", error)
        return path

    def _follow(self, record: Record) -> None:
        def gives_way() -> bool:
            closed = {scene for scene, state, _ in self._store.unpublished() if state == State.CLOSED}
            is_silent = time.monotonic() >= self._store.heard_at + _QUIET_SECONDS
            return self.stopping or is_silent or bool(closed - {record.id})

        def with_stream(pieces: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
            """The .clk file is written while the last segments are decoded, and is there before the cube."""
            writing: Future[Path] | None = None
            with ThreadPoolExecutor(1) as pool:
                for piece in pieces:
                    yield piece
                    if not writing and (saved := latest()).state == State.CLOSED:
                        writing = pool.submit(self._write_stream, saved, self._packets(saved))
            writing.result() if writing else self._write_stream(saved := latest(), self._packets(saved))

        def latest() -> Record:
            return self._store.saved(record.id) or record

        try:
            follower = Follower(self._store, record, gives_way)
            self._store.claim_name(record)
            stream, target = follower.stream, self._stream_path(record).with_suffix(".hdr")
            cube = CubeOutput(target, stream, Selection.of(stream.header.shape), force=True)
            decoded = cube.write(with_stream(follower.pieces(self._threads, cube.layout.interleave)))
        except (FallenBehindError, CubelinkError):
            return  # any fault is met again, and told, when the scene is published as usual
        self._conclude(whole := latest(), _describe(whole, stream.header, decoded))


def _describe(record: Record, header: Header, cube: Decoded) -> Publication:
    cut, replaced = lookup(header.fields, CUT_FIELD), lookup(header.fields, REPLACES_FIELD)
    # Frames stand before the samples, so any gap among the bytes of a whole cube is theirs.
    awaits_frame = (
        cube.complete and record.state == State.OPEN and not record.held.covers(0, record.held.size)
    )
    lacks = "a frame is still to come" if awaits_frame else cube.gaps
    notes = cut and f"it was cut, and holds {cut[:80]}", replaced and f"it replaces {replaced[:240]}"
    # The packet that ends a cut scene may be still to come, and its sender must be able to deliver it.
    remark, final = (
        _joined(lacks, record.shortfall, *notes),
        not (lacks or cut) or record.state == State.CLOSED,
    )
    return Publication(record.id, record.name or "", cube.path, cube.complete, final, remark)


def _joined(*remarks: object) -> str:
    return "; ".join(map(str, filter(None, remarks)))
