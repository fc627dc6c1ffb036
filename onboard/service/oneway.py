"""The one-way downlink: one pass of the transmitter's state machine, on the clock."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...common.base.log import log
from ...common.errors import LinkError, OptionError
from ...common.oneway.endpoints import UdpAddress, file_of
from ...common.oneway.space_packets import DEFAULT_APID, DEFAULT_SIZE, Framer
from ..oneway.protection import DEFAULT_REPAIR, Protection
from ..oneway.transmitter import Transmitter
from ..spool.records import Arrival
from ..spool.spool import Spool
from . import outlets
from .filling import Filling
from .keys import check_keys, keys_of, seals_of
from .receipts import ReceiptFile

DEFAULT_RATE = 100e6  # bits a second over UDP, where nothing else would hold the sender back
_LEAST_PACKETS = 16  # in a budget
_BATCH = 256  # packets
_NAP_SECONDS = 0.02
_NAP_RATIO = 10  # times as long as it took to find nothing, so that a large spool leaves the encoder its time
# How long the encoder may go on before what it has made is sent, in a block that is smaller and so weaker.
_FILES_LINGER_SECONDS, _LIVE_LINGER_SECONDS = 10.0, 1.0
_WATCH_SECONDS = 3.5  # in which a watched folder's files are seen to be whole


@dataclass(frozen=True)
class PassOptions:
    rate: float | None = None  # bits a second
    budget: int | None = None  # bytes
    repair: float = DEFAULT_REPAIR
    apid: int = DEFAULT_APID
    packet_size: int = DEFAULT_SIZE
    receipt: Path | None = None
    free_sent: bool = False


class OneWayDownlink:
    names = ("one-way",)  # the same for all, so that each pass of a command finds the spool of the last

    def __init__(
        self, addresses: Sequence[str], key: Path | None, station_keys: Sequence[Path], options: PassOptions
    ) -> None:
        self._options, self._file = options, next(filter(None, map(file_of, addresses)), None)
        if self._file and len(addresses) > 1:
            raise OptionError("a file must be the only --to")
        self._addresses = [] if self._file else list(map(UdpAddress.parse, addresses))
        pair, publics = keys_of(self._addresses or [self._file], key, station_keys)
        remote = next((address for address in self._addresses if not address.is_local), None)
        check_keys(remote, remote is None, pair, publics[0])
        seals = [seals_of(pair, public) for public in publics]
        self._framers = [Framer(each.packets, options.apid, options.packet_size) for each in seals]
        size, self._rate = self._framers[0].size, options.rate or DEFAULT_RATE
        self._budget = math.inf if options.budget is None else options.budget // size
        if self._budget < _LEAST_PACKETS:
            raise OptionError(
                f"--budget must hold {_LEAST_PACKETS} packets, or {_LEAST_PACKETS * size:,} bytes"
            )
        symbol_rate = math.inf if self._file else self._rate / 8 / size
        self._protection = Protection(self._framers[0].symbol_size, options.repair, symbol_rate)
        self._receipt = ReceiptFile(options.receipt, seals) if options.receipt else None
        if self._file:
            outlets.check_file(self._file, may_replace=not options.free_sent)

    def prepare(self, spool: Spool, on_arrival: Callable[[Arrival], None]) -> None:
        """The receipt makes room before the encoder looks for any."""
        if not (self._options.receipt or spool.scenes):  # so that to repeat a receipt sends nothing anew
            spool.ledger.forget_named_files()
        self._transmitter = Transmitter(
            spool, self._protection, free_sent=self._options.free_sent, on_arrival=on_arrival
        )
        with spool.lock:
            self._read_receipt()

    def transmit(
        self,
        spool: Spool,
        filling: Filling,
        on_arrival: Callable[[Arrival], None],
        progress: Callable[[float], None],
    ) -> None:
        """Return once all that waits has been sent, or the budget is spent."""
        outlet = outlets.to_file(self._file) if self._file else outlets.to_udp(self._addresses, self._rate)
        with outlet as write:
            sent = self._run(spool, filling, write, progress)
        with spool.lock:
            self._transmitter.commit(_milliseconds())
            where = self._file or " and ".join(map(str, self._addresses))
            log.info("%s: %s bytes in %s packets", where, f"{sent * self._framers[0].size:,}", f"{sent:,}")
            if spool.scenes:
                log.info("the spool keeps %d of the scenes until a receipt frees them", len(spool.scenes))
            if filling.is_blocked:
                log.warning("the spool %s is full, so some of the input waits for a later pass", spool.folder)
            if filling.has_unread_lines:
                raise LinkError("the pass has ended before standard input did")

    def _run(
        self, spool: Spool, filling: Filling, write: outlets.Outlet, progress: Callable[[float], None]
    ) -> int:
        transmitter, sent = self._transmitter, 0
        began = idle_at = time.monotonic()
        while sent < self._budget:
            with spool.lock:
                spool.news.clear()  # which is for the two-way sender
                now, symbols = time.monotonic(), []
                is_settled = self._is_settled(filling, now - began)
                if filling.is_live and not self._file:
                    self._read_receipt()
                if is_settled or self._may_go_ahead(filling, now - idle_at):
                    symbols = transmitter.next_symbols(self._budget - sent)
                    idle_at = idle_at if symbols else now
                if is_settled and not symbols and self._ends(filling, self._budget - sent):
                    break
            expected = min(
                1 + spool.disk.size * (1 + self._options.repair) / self._protection.symbol_size, self._budget
            )
            for at in range(0, len(symbols), _BATCH):
                write([framer.pack(symbols[at : at + _BATCH]) for framer in self._framers])
                progress(len(spool.scenes) * min((sent + at) / expected, 1))
            sent += len(symbols)
            if symbols and not self._file:
                with spool.lock:
                    transmitter.commit(_milliseconds())
                idle_at = time.monotonic()
            time.sleep(0 if symbols else max(_NAP_SECONDS, _NAP_RATIO * (time.monotonic() - now)))
        return sent

    def _is_settled(self, filling: Filling, seconds: float) -> bool:
        """Whether the encoder has done what it can for now."""
        if filling.is_done:
            return True
        if filling.is_watching:
            return seconds >= _WATCH_SECONDS and (filling.is_blocked or filling.is_idle)
        return filling.is_blocked

    def _may_go_ahead(self, filling: Filling, idle: float) -> bool:
        """A file or a budget is filled only once it is known what is worthiest."""
        if self._file or (self._budget < math.inf and not filling.is_live):
            return False
        linger = _LIVE_LINGER_SECONDS if filling.is_live else _FILES_LINGER_SECONDS
        return idle >= linger or self._transmitter.has_full_block

    def _ends(self, filling: Filling, budget: float) -> bool:
        """Whether nothing more can come to be sent."""
        may_gain = filling.is_live or self._options.free_sent
        return bool(self._file) or filling.is_done or budget < _LEAST_PACKETS or not may_gain

    def _read_receipt(self) -> None:
        if receipt := self._receipt and self._receipt.read_if_new():
            self._transmitter.take_receipt(receipt)


def _milliseconds() -> int:
    return time.time_ns() // 10**6
