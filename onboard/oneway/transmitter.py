"""The one-way sender's state machine: the spool and receipts in, symbols out."""

import math
import secrets
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from ...common.link.messages import Backlog
from ...common.oneway.manifests import Entry
from ...common.oneway.receipts import Receipt
from ...common.oneway.space_packets import BLOCK_BITS, Symbol
from ..spool.records import Arrival, SpooledScene
from ..spool.spool import Spool
from . import blocks
from .acknowledgements import acknowledge, take_receipt
from .blocks import Unsent
from .history import UNCONFIRMED, History, SentBlock
from .pending import Pending, survey
from .protection import Protection, interleave

_NOT_YET = 2**63 - 1
_MOST_CLOSINGS = 32  # in a block


class Transmitter:
    """It has no socket and no clock. Where another thread fills the spool, hold `spool.lock` to call it.

    A pass sends each thing once: first what the ground is known to lack or has never been sent, and then
    more of the blocks that no receipt has told of. Times are in milliseconds since 1970.
    """

    def __init__(
        self,
        spool: Spool,
        protection: Protection,
        *,
        free_sent: bool = False,
        on_arrival: Callable[[Arrival], None] = lambda arrival: None,
    ) -> None:
        self.resent = 0  # bytes of symbols after their block's first round
        self._spool, self._protection, self._free_sent = spool, protection, free_sent
        self._on_arrival, self._history = on_arrival, History(spool.ledger)
        # Drawn anew by each run, so that no id comes twice even if the spool is put back from a copy.
        self._next_id = secrets.randbits(BLOCK_BITS - 1)
        self.begin_pass()

    def begin_pass(self) -> None:
        self._budget = math.inf  # in symbols, less those that have been made and not yet handed out
        self._had_turn: set[int] = set()
        self._leaving: list[SentBlock] = []
        self._repair: list[Symbol] = []  # of essential blocks, to be spread among the blocks that follow
        self._density = 0.0
        self._pending: Pending | None = None
        self._seen: object = None

    def take_receipt(self, receipt: Receipt) -> None:
        take_receipt(receipt, self._spool, self._history)
        self._pending = None
        self._retire()
        self._had_turn = {id for id, block in self._history.blocks.items() if block.rounds} & self._had_turn

    @property
    def is_done(self) -> bool:
        """Whether the ground has acknowledged all, and been told of the scenes that will stay incomplete."""
        return not (self._spool.scenes or self._repair or self._closings())

    @property
    def has_full_block(self) -> bool:
        """Whether waiting for the encoder would make the next block no stronger."""
        pending = self._waiting()
        waiting = self._symbols_in(pending.essential) + self._symbols_in(pending.rest)
        return waiting >= self._protection.most_sources(self._budget) or bool(pending.again)

    def next_symbols(self, budget: float = math.inf) -> list[Symbol]:
        """A block's worth, or none for now. The rest of the pass takes `budget` symbols."""
        self._retire()  # an order may have dropped a scene
        self._budget = budget - len(self._repair)
        while self._budget >= 1 and (block := self._next_block()):
            if symbols := self._send(block):
                return symbols
        symbols, self._repair = self._repair[: int(min(budget, len(self._repair)))], []
        return symbols

    def commit(self, now: int) -> None:
        """All the symbols so far have left."""
        for block in self._leaving:
            if block.id in self._history.blocks:
                block.sent_at = now
                self._history.save(block)
        if not self._repair:
            gone, self._leaving = [block for block in self._leaving if not block.owed], []
            if self._free_sent and gone:
                acknowledge([(block, None) for block in gone], UNCONFIRMED, self._spool, self._history)
                self._pending = None
                self._retire()

    def _retire(self) -> None:
        for scene in list(self._spool.scenes.values()):
            if arrival := self._spool.retire_if_done(scene):
                is_confirmed = all(packet.station != UNCONFIRMED for packet in scene.packets)
                self._on_arrival(replace(arrival, is_confirmed=is_confirmed))

    def _scenes(self) -> dict[int, SpooledScene]:
        return {scene.number: scene for scene in self._spool.scenes.values()}

    def _waiting(self) -> Pending:
        """It is worked out anew only when the spool has changed."""
        spool, history, scenes = self._spool, self._history, self._scenes()
        sizes = [(number, scene.sealed, scene.size) for number, scene in scenes.items()]
        if self._pending is None or self._seen != (spool.disk.size, spool.reorderings, sizes):
            history.keep_only(scenes)
            station = UNCONFIRMED if self._free_sent else next(reversed(history.stations), None)
            self._pending = survey(scenes, history, station, self._had_turn)
            self._seen = spool.disk.size, spool.reorderings, sizes
        return self._pending

    def _next_block(self) -> SentBlock | None:
        pending, closings = self._waiting(), self._closings()
        if not closings and (block := pending.take_again()):
            return block
        if pending.essential or closings:
            return self._cut(pending.essential, closings, essential=True)
        return self._cut(pending.rest, [], essential=False) if pending.rest else None

    def _closings(self) -> list[Entry]:
        """For the stations that hold a part of a scene of which no more will come."""
        told = {scene for block in self._history.blocks.values() for scene in block.closes()}
        shares = (
            self._spool.ledger.shares_to_close(station, _MOST_CLOSINGS)
            for station in (*self._history.stations, UNCONFIRMED)
        )
        entries = {scene: Entry(scene, None, None, shortfall) for each in shares for scene, shortfall in each}
        return [entry for scene, entry in entries.items() if scene not in told][:_MOST_CLOSINGS]

    def _cut(self, queue: deque[Unsent], closings: list[Entry], *, essential: bool) -> SentBlock | None:
        size, spool = self._protection.symbol_size, self._spool
        room = size * self._protection.sources(self._symbols_in(queue), self._budget, essential=essential)
        backlog = Backlog(len(spool.scenes), spool.disk.size + spool.disk.journalled, self.resent)
        manifest, scenes = blocks.cut_manifest(queue, room, closings, set(self._history.held), backlog)
        if not manifest.entries:  # what is left of the budget is too little
            return None
        for entry in manifest.entries[: len(scenes) - len(closings)]:
            spool.ledger.open_share(UNCONFIRMED, entry.scene)
        head = manifest.pack()
        sources = -(-(len(head) + sum(piece.size for piece in manifest.pieces)) // size)
        self._next_id += 1
        return SentBlock(self._next_id, head, scenes, size, sources, essential, need=sources)

    def _send(self, block: SentBlock) -> list[Symbol]:
        pending, is_of_our_size = self._waiting(), block.symbol_size == self._protection.symbol_size
        if not (source := is_of_our_size and blocks.read_source(block, self._scenes(), self._spool)):
            self._history.forget(block)  # what is left of it goes into new blocks
            self._pending = None
            return []
        following = self._symbols_in(pending.rest) + sum(each.need for _, each in pending.again)
        following = int(min(following, self._budget))
        quota = block.owed or self._protection.quota(
            block.need, essential=block.essential, following=following
        )
        count = int(min(quota, self._budget))
        symbols = blocks.next_symbols(block, source, count)
        if len(symbols) > self._budget:  # the manifest's copies give way
            symbols = list(dict.fromkeys(symbols))
        self._budget -= len(symbols)
        self._note_turn(block, count, quota)
        return self._spread_repair(block, symbols, following)

    def _note_turn(self, block: SentBlock, count: int, quota: int) -> None:
        if block.cursor and not block.owed:
            self.resent += count * block.symbol_size
        block.cursor += count
        block.rounds += count == quota
        block.owed, block.sent_at = quota - count, _NOT_YET
        self._history.blocks[block.id] = block
        self._had_turn.add(block.id)
        self._leaving.append(block)

    def _spread_repair(self, block: SentBlock, symbols: list[Symbol], following: int) -> list[Symbol]:
        """An essential block's repair is held back, and each other block takes a share of it along."""
        if block.essential:
            self._repair = interleave(self._repair, symbols[block.need :])
            self._density = len(self._repair) / max(self._protection.spread(following, self._budget), 1)
            return symbols[: block.need]
        share = math.ceil(self._density * len(symbols))
        spread, self._repair = self._repair[:share], self._repair[share:]
        return interleave(symbols, spread)

    def _symbols_in(self, queue: deque[Unsent]) -> int:
        return -(-blocks.bytes_to_send(queue) // self._protection.symbol_size)
