"""Symbols to CCSDS 133.0-B-2 space packets and back. It knows nothing of what a symbol means."""

import struct
from collections.abc import Iterable, Sequence
from pathlib import Path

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
_LEAD_BYTES = _PRIMARY.size + len(_MARKER)
_HEADER_BYTES = _LEAD_BYTES + NONCE_BYTES

# Its block, that block's number of source symbols, its index, and its bytes. A plain tuple is the fastest.
Symbol = tuple[int, int, int, bytes]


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

    def feed(self, data: bytes, *, final: bool) -> dict[int, list[Symbol]]:
        """The symbols, by the number of their seal. Unless `final`, a packet may go on in the next bytes."""
        data, found, at = self._rest + data, dict[int, list[Symbol]](), 0
        while (start := data.find(_MARKER, at + _PRIMARY.size) - _PRIMARY.size) >= 0:
            identity, sequence, length = _PRIMARY.unpack_from(data, start)
            stop, at = start + _PRIMARY.size + 1 + length, start + 1
            if identity >= _IDLE_APID or sequence < _UNSEGMENTED or stop - start < MIN_SIZE:
                continue
            if stop > len(data) and not final:
                self._rest = data[start:]
                return found
            if stop <= len(data) and self._apid in (None, identity) and self._open(data, start, stop, found):
                self._note(sequence, stop - start)
                at = stop
        self._rest = b"" if final else data[max(at, len(data) - _LEAD_BYTES) :]
        return found

    def _open(self, data: bytes, start: int, stop: int, found: dict[int, list[Symbol]]) -> bool:
        nonce, sealed = data[start + _LEAD_BYTES : start + _HEADER_BYTES], data[start + _HEADER_BYTES : stop]
        if nonce[0] != _form(self._seals[0]):
            self.other_forms.add(nonce[0])
            return False
        for number in self._order:
            if (symbol := self._seals[number].open(nonce, sealed)) is not None:
                block, sources, index = _NONCE.unpack(nonce)
                found.setdefault(number, []).append((block % (1 << BLOCK_BITS), sources, index, symbol))
                if number != self._order[0]:
                    self._order.sort(key=number.__ne__)
                return True
        self.damaged += 1
        return False

    def _note(self, sequence: int, size: int) -> None:
        # A longer gap is more likely to be a new pass, a repeat or a packet out of order.
        if self.sound and (gap := (sequence - self._count - 1) % _COUNTS) < _COUNTS // 16:
            self.skipped += gap
        self._count = sequence
        self.sound += 1
        self.sound_bytes += size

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
