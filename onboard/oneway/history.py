"""The blocks that have been sent, and what receipts have said, in the spool's database."""

from collections import defaultdict
from collections.abc import Container, Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ...common.link.ranges import Ranges, from_steps, to_steps
from ...common.oneway.manifests import Entry, Manifest, place
from ..spool.ledger import Ledger
from ..spool.records import SpooledPacket

UNCONFIRMED = b"unconfirmed"  # in place of a station's id, for whoever may have heard a pass


class Heard(NamedTuple):
    """Of a station's latest receipt."""

    issued: int = -1
    losses: int = 0  # the number of its last


class SentBlock(Struct, eq=False):
    """Its source never changes, since its id is part of every nonce."""

    id: int
    head: bytes  # its packed manifest
    scenes: list[int]  # the spool's number of each entry's scene, or 0 for one that it closes
    symbol_size: int
    sources: int
    essential: bool
    need: int  # the symbols that the ground lacks, for all that is known
    digest: bytes = b""  # of its source
    cursor: int = 0  # the symbols that have been sent in all
    owed: int = 0  # those left of a round that a budget cut short
    rounds: int = 0  # that have been sent since a receipt last told of it
    sent_at: int = 0  # milliseconds since 1970

    def spans(self, symbols: Ranges | None = None) -> Iterator[tuple[int, int, int]]:
        """The scene's number, start and stop of its bytes, or of those in some source symbols."""
        symbols = Ranges([(0, self.sources)]) if symbols is None else symbols
        for (entry, start, size), _ in place(self.head, symbols, self.symbol_size):
            yield self.scenes[entry], start, start + size

    @property
    def entries(self) -> list[Entry]:
        return Manifest.unpack(self.head).entries

    def closes(self) -> list[bytes]:
        return [entry.scene for entry in self.entries if not entry.label] if 0 in self.scenes else []


class History:
    """To forget any of it loses no data: the spool still has all that it has not delivered."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        rows = ledger.query("SELECT id, block FROM blocks")
        self.blocks = {id: msgspec.msgpack.decode(block, type=SentBlock) for id, block in rows}
        # By scene and station, the bytes that it holds beside the packets that the spool gives it.
        self.held: defaultdict[int, defaultdict[bytes, Ranges]] = defaultdict(lambda: defaultdict(Ranges))
        for scene, station, steps in ledger.query("SELECT scene, station, steps FROM receipted"):
            self.held[scene][station] = Ranges(from_steps(msgspec.msgpack.decode(steps)))
        # The one whose receipt came last stands last.
        rows = ledger.query("SELECT station, issued, losses FROM receipts ORDER BY rowid")
        self.stations: dict[bytes, Heard] = {station: Heard(*heard) for station, *heard in rows}

    def held_by(self, station: bytes | None, scene: int) -> Ranges:
        return self.held[scene][station] if station and scene in self.held else Ranges()

    def holds(self, station: bytes | None, packet: SpooledPacket) -> bool:
        is_assigned = station is not None and packet.station == station
        return is_assigned or self.held_by(station, packet.scene.number).covers(packet.start, packet.stop)

    def save(self, block: SentBlock) -> None:
        self._ledger.write("REPLACE INTO blocks VALUES (?, ?)", (block.id, msgspec.msgpack.encode(block)))

    def forget(self, block: SentBlock) -> None:
        self.blocks.pop(block.id, None)
        self._ledger.write("DELETE FROM blocks WHERE id = ?", (block.id,))

    def save_held(self, scene: int, station: bytes) -> None:
        steps = msgspec.msgpack.encode(to_steps(self.held[scene][station]))
        self._ledger.write("REPLACE INTO receipted VALUES (?, ?, ?)", (scene, station, steps))

    def keep_only(self, scenes: Container[int]) -> None:
        """Forget what is only about scenes that have left the spool."""
        for scene in [number for number in self.held if number not in scenes]:
            del self.held[scene]
            self._ledger.write("DELETE FROM receipted WHERE scene = ?", (scene,))
        for block in list(self.blocks.values()):
            if not any(number == 0 or number in scenes for number in block.scenes):
                self.forget(block)

    def note_receipt(self, station: bytes, heard: Heard) -> None:
        self.stations.pop(station, None)
        self.stations[station] = heard
        self._ledger.write("REPLACE INTO receipts VALUES (?, ?, ?)", (station, *heard))
