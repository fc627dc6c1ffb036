"""Symbols to CCSDS 133.0-B-2 space packets and back. It knows nothing of what a symbol means."""

import struct
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import OptionError
from .seals import NONCE_BYTES, Seal

XTCE = Path(__file__).with_name("data") / "cubelink.xtce.xml"
VERSION = 1
DEFAULT_APID = 100
DEFAULT_SIZE = 1024
MIN_SIZE, MAX_SIZE = 128, 65_506  # the largest fits a UDP datagram
BLOCK_BITS = 56

_IDLE_APID = 2047
_MARKER = b"\xcb\x4c"
_PRIMARY = struct.Struct(">HHH")  # version, type and APID; sequence flags and count; data length
_NONCE = struct.Struct(">QHH")  # version, whether it is encrypted, and block; sources; index
_UNSEGMENTED, _COUNTS = 0xC000, 1 << 14
_LONGEST_GAP = 1024
_INDEX_BYTES = 2
_LEAD_BYTES = _PRIMARY.size + len(_MARKER)
_HEADER_BYTES = _LEAD_BYTES + NONCE_BYTES

# Its block, that block's number of source symbols, its index, and its bytes. A plain tuple is the fastest.
Symbol = tuple[int, int, int, bytes]


class Run(NamedTuple):
    """Symbols of one block and one size."""

    seal: int  # the number of the one that they came under
    block: int
    sources: int
    symbols: list[tuple[int, bytes]]  # each after its index


def check_framing(apid: int, size: int) -> None:
    if not 0 <= apid < _IDLE_APID:
        raise OptionError(f"the APID must be 0 to {_IDLE_APID - 1}, since {_IDLE_APID} marks idle packets")
    if not MIN_SIZE <= size <= MAX_SIZE:
        raise OptionError(f"a space packet must take {MIN_SIZE} to {MAX_SIZE:,} bytes")


def starts_with_packet(data: bytes) -> bool:
    return data[_PRIMARY.size : _LEAD_BYTES] == _MARKER


def _form(seal: Seal) -> int:
    return VERSION << 4 | seal.is_keyed


class Framer:
    def __init__(self, seal: Seal, apid: int = DEFAULT_APID, size: int = DEFAULT_SIZE) -> None:
        check_framing(apid, size)
        self.size = size - size % 2  # the erasure code works on pairs of bytes
        self.symbol_size = self.size - _HEADER_BYTES - seal.size
        self._seal, self._apid, self._count = seal, apid, 0

    def pack(self, symbols: Iterable[Symbol]) -> list[bytes]:
        form, length = _form(self._seal) << BLOCK_BITS, self.size - _PRIMARY.size - 1
        packets = []
        for block, sources, index, data in symbols:
            primary = _PRIMARY.pack(self._apid, _UNSEGMENTED | self._count, length)
            nonce = _NONCE.pack(form | block, sources, index)
            packets.append(b"".join((primary, _MARKER, nonce, self._seal.seal(nonce, data))))
            self._count = (self._count + 1) % _COUNTS
        return packets


class Deframer:
    """Finds the sound packets among any bytes. It trusts no length that it has not checked."""

    def __init__(self, seals: Sequence[Seal], apid: int | None = None) -> None:
        self.sound = self.sound_bytes = self.damaged = 0
        self.skipped = 0  # packets that the sequence counts show to be missing
        self.other_forms: set[int] = set()  # the version bytes of packets that none of `seals` is for
        self._seals, self._apid = seals, apid
        self._order = list(range(len(seals)))  # the seal that fitted last is tried first
        self._rest, self._count = b"", -1

    def feed(self, data: bytes, *, final: bool) -> Iterator[Run]:
        """Unless it is `final`, a packet may go on in the next bytes."""
        data, at, self._rest = self._rest + data, 0, b""
        while (start := data.find(_MARKER, at + _PRIMARY.size) - _PRIMARY.size) >= 0:
            identity, sequence, length = _PRIMARY.unpack_from(data, start)
            size, at = _PRIMARY.size + 1 + length, start + 1
            if identity >= _IDLE_APID or sequence < _UNSEGMENTED or size < MIN_SIZE:
                continue
            if start + size > len(data) and not final:
                self._rest = data[start:]
                return
            is_ours = start + size <= len(data) and self._apid in (None, identity)
            if is_ours and (run := self._read_run(data, start, size)):
                at = start + size * len(run.symbols)
                yield run
        self._rest = b"" if final else data[max(at, len(data) - _LEAD_BYTES) :]

    def _read_run(self, data: bytes, start: int, size: int) -> Run | None:
        """The sound packets of one block that stand in a row. Most do, which saves parsing each."""
        if (form := data[start + _LEAD_BYTES]) != _form(self._seals[0]):
            self.other_forms.add(form)
            return None
        for number in self._order:
            if run := self._open(number, data, start, size):
                if number != self._order[0]:
                    self._order.sort(key=number.__ne__)
                return run
        self.damaged += 1
        return None

    def _open(self, seal: int, data: bytes, start: int, size: int) -> Run | None:
        open, identity = self._seals[seal].open, data[start : start + 2]
        block = data[start + _LEAD_BYTES : start + _HEADER_BYTES - _INDEX_BYTES]
        symbols = []
        for at in range(start, len(data) - size + 1, size):
            nonce = data[at + _LEAD_BYTES : at + _HEADER_BYTES]
            if not (nonce.startswith(block) and data.startswith(identity, at)):
                break
            if (symbol := open(nonce, data[at + _HEADER_BYTES : at + size])) is None:
                break
            symbols.append((nonce[-2] << 8 | nonce[-1], symbol))
        if not symbols:
            return None
        self._count_run(_PRIMARY.unpack_from(data, start + size * (len(symbols) - 1))[1], len(symbols), size)
        id, sources, _ = _NONCE.unpack_from(data, start + _LEAD_BYTES)
        return Run(seal, id % (1 << BLOCK_BITS), sources, symbols)

    def _count_run(self, sequence: int, packets: int, size: int) -> None:
        # A longer gap is more likely to be a new pass, a repeat or a packet out of order.
        if self.sound and (gap := (sequence - self._count - packets) % _COUNTS) < _LONGEST_GAP:
            self.skipped += gap
        self._count = sequence
        self.sound += packets
        self.sound_bytes += packets * size

    @property
    def has_refused(self) -> bool:
        """Whether any packet has seemed to be of this format, and could not be used."""
        return bool(self.damaged or self.other_forms)

    def why_none(self) -> str:
        """The likely reason, if no packet has been sound."""
        if VERSION << 4 | 1 in self.other_forms:
            return "the packets are encrypted: give --key and --allow"
        if VERSION << 4 in self.other_forms:
            return "the packets were sent without keys, so --key refuses them"
        if self.damaged and self._seals[0].is_keyed:
            return "the packets are damaged, or were sent with another --station-key or a key not in --allow"
        if self.damaged:
            return "the packets are damaged"
        return "there are no space packets of this release of cubelink" + " and APID" * (
            self._apid is not None
        )
