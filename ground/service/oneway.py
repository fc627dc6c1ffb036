"""The one-way station: the assembler on an inlet and the clock, and the receipt's file."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import count
from pathlib import Path

from ...common.base.database import reason
from ...common.base.log import RateLimitedLog, log
from ...common.base.outputs import check_targets, write_file
from ...common.errors import OptionError, OutputError
from ...common.link.messages import Poll
from ...common.oneway.endpoints import UdpAddress, file_of
from ...common.oneway.receipts import MAGIC
from ...common.oneway.seals import Seals
from ...common.zeromq.keys import KeyPair, raw_key
from ..oneway.assembler import Assembler
from ..station.receiver import STORE_ERRORS, Peer, Station
from ..station.store import Store
from .inlets import Inlet, from_recordings, from_udp
from .receive import Reception
from .zeromq import check_keys

_FLUSH_SECONDS = 2.0
_PEER = b"one-way"


def senders_of(keys: KeyPair | None, allowed: frozenset[bytes]) -> list[Seals]:
    return [Seals.agree(raw_key(keys.secret), raw_key(key)) for key in sorted(allowed)] if keys else [Seals()]


def inlet_of(
    bind: str | None, recordings: Sequence[Path], keys: KeyPair | None, allowed: frozenset[bytes]
) -> AbstractContextManager[Inlet]:
    if bind and recordings:
        raise OptionError("give --bind or --replay, and not both")
    if bind and file_of(bind):
        raise OptionError("a recording is read with --replay FILE")
    address = UdpAddress.parse(bind, bind=True) if bind else None
    check_keys(address, not address or address.is_local, keys, allowed)
    return from_udp(address) if address else from_recordings(recordings)


def _check_receipt_path(path: Path) -> None:
    """Only an earlier receipt is ever replaced."""
    check_targets([path], force=True)
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                raise OutputError(f"{path} exists, and is no receipt. Choose another name.")


class OneWayReception:
    def __init__(self, inlet: Inlet, assembler: Assembler) -> None:
        self.address = inlet.address
        self._inlet, self._assembler = inlet, assembler
        self._is_live = inlet.reader is not None
        self._flush_at, self._polls, self._notices = 0.0, count(), RateLimitedLog()

    def exchange(self, station: Station) -> bool:
        chunk, now = next(self._inlet.chunks, None), time.monotonic()
        deframer, tally = self._assembler.deframer, station.tally
        with self._storing(station, now):
            self._assembler.receive(chunk or b"", now, final=not chunk)
            if self._is_live and now >= self._flush_at:
                self._flush_at = now + _FLUSH_SECONDS
                self._assembler.flush(now)
        if deframer.sound_bytes > tally.received:
            tally.note(Poll(0, next(self._polls), True, self._assembler.backlog, []), now)
            station.store.heard_at = station.peers.setdefault(_PEER, Peer(now, settled=True)).heard_at = now
        elif chunk and self._is_live and not deframer.sound and deframer.has_refused:
            self._notices.warn(now, "nothing can be used: %s", deframer.why_none())
        # Every packet is numbered, so each measures the loss as a poll does.
        tally.polls_heard, tally.polls_sent = deframer.sound, deframer.sound + deframer.skipped
        tally.received, tally.damaged = deframer.sound_bytes, deframer.damaged
        return chunk is not None

    def conclude(self, station: Station) -> bool:
        assembler, deframer = self._assembler, self._assembler.deframer
        with self._storing(station, now := time.monotonic()):
            for chunk in self._inlet.last_chunks():
                assembler.receive(chunk, now, final=not chunk)
            assembler.flush(now)
            assembler.finish_covered()
        if self._is_live:
            return True
        if not deframer.sound and (deframer.has_refused or not assembler.has_ever_heard):
            log.warning("%s: %s", self.address, deframer.why_none())
            return False
        if assembler.unfinished:
            log.warning(
                "too little has come to repair %d of the blocks, which are kept", len(assembler.unfinished)
            )
        return not assembler.unfinished

    @contextmanager
    def _storing(self, station: Station, now: float) -> Iterator[None]:
        """A recording can be replayed once there is room. A live pass goes on, and saves what it can."""
        try:
            yield
        except STORE_ERRORS as error:
            if not self._is_live:
                raise OutputError(f"cannot store in {station.store.folder}: {reason(error)}") from None
            station.record_error(station.peers.setdefault(_PEER, Peer(now, settled=True)), error, now)


class Receipting:
    """A reception that also keeps a receipt up to date."""

    def __init__(self, reception: Reception, assembler: Assembler, path: Path, *, is_live: bool) -> None:
        self.address = reception.address
        self._reception, self._assembler, self._path = reception, assembler, path
        self._write_at, self._notices = 0.0 if is_live else math.inf, RateLimitedLog()

    def exchange(self, station: Station) -> bool:
        if (now := time.monotonic()) >= self._write_at:
            self._write_at = now + _FLUSH_SECONDS
            try:
                self._write()
            except STORE_ERRORS as error:
                self._notices.warn(now, "the receipt is out of date: %s", reason(error))
        return self._reception.exchange(station)

    def conclude(self, station: Station) -> bool:
        is_whole = self._reception.conclude(station)
        self._write()
        return is_whole

    def _write(self) -> None:
        write_file(self._path, self._assembler.receipt(time.monotonic(), time.time_ns() // 10**6), force=True)


@contextmanager
def assembling(
    source: Inlet | Reception, store: Store, senders: Sequence[Seals], apid: int | None, receipt: Path | None
) -> Iterator[Reception]:
    """The reception of an inlet's packets, or the one that is given, with any receipt."""
    if not (receipt or isinstance(source, Inlet)):
        yield source
        return
    if receipt:
        _check_receipt_path(receipt)
    with closing(Assembler(store, senders, apid)) as assembler:
        reception = OneWayReception(source, assembler) if isinstance(source, Inlet) else source
        is_live = not isinstance(source, Inlet) or source.reader is not None
        yield Receipting(reception, assembler, receipt, is_live=is_live) if receipt else reception
