"""The one-way sender's state machine: the spool and receipts in, symbols out."""

import math
import secrets
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...common.link.messages import Backlog
from ...common.link.ranges import Ranges
from ...common.oneway.manifests import Entry
from ...common.oneway.receipts import Receipt
from ...common.oneway.space_packets import BLOCK_BITS, Symbol
from ..spool.records import Arrival, SpooledScene, Worth
from ..spool.spool import Spool
from . import blocks
from .acknowledgements import acknowledge, take_receipt
from .blocks import Unsent
from .history import UNCONFIRMED, Heard, History, SentBlock
from .protection import Protection, interleave

_NOT_YET = 2**63 - 1
_MOST_CLOSINGS = 32  # in a block


@dataclass
class _Backlog:
    """What a pass has yet to send, each part in order of worth."""

    essential: deque[Unsent]
    rest: deque[Unsent]
    again: deque[tuple[tuple[int, Worth], SentBlock]]  # each after its rounds and its worth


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
        if free_sent and UNCONFIRMED not in self._history.stations:
            self._history.note_receipt(UNCONFIRMED, Heard())
        self.begin_pass()

    def begin_pass(self) -> None:
        self._budget = math.inf  # in symbols, less those that have been made and not yet handed out
        self._had_turn: set[int] = set()
        self._leaving: list[SentBlock] = []
        self._repair: list[Symbol] = []  # of essential blocks, to be spread among the blocks that follow
        self._density = 0.0
        self._backlog: _Backlog | None = None
        self._seen: object = None

    def take_receipt(self, receipt: Receipt) -> None:
        take_receipt(receipt, self._spool, self._history)
        self._backlog = None
        self._retire()
        self._had_turn = {id for id, block in self._history.blocks.items() if block.rounds} & self._had_turn

    @property
    def is_done(self) -> bool:
        """Whether the ground has acknowledged all, and been told of the scenes that will stay incomplete."""
        return not (self._spool.scenes or self._repair or self._closings())

    @property
    def has_full_block(self) -> bool:
        """Whether waiting for the encoder would make the next block no stronger."""
        backlog = self._waiting()
        waiting = self._symbols_in(backlog.essential) + self._symbols_in(backlog.rest)
        return waiting >= self._protection.most_sources(self._budget) or bool(backlog.again)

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
                self._backlog = None
                self._retire()

    def _retire(self) -> None:
        for scene in list(self._spool.scenes.values()):
            if arrival := self._spool.retire_if_done(scene):
                is_confirmed = all(packet.station != UNCONFIRMED for packet in scene.packets)
                self._on_arrival(replace(arrival, is_confirmed=is_confirmed))

    def _scenes(self) -> dict[int, SpooledScene]:
        return {scene.number: scene for scene in self._spool.scenes.values()}

    def _waiting(self) -> _Backlog:
        spool = self._spool
        state = (
            spool.disk.size,
            spool.reorderings,
            [(s.number, s.sealed, s.size) for s in spool.scenes.values()],
        )
        if self._backlog is None or state != self._seen:
            self._backlog, self._seen = self._survey(), state
        return self._backlog

    def _survey(self) -> _Backlog:
        history, scenes, station = self._history, self._scenes(), next(reversed(self._history.stations), None)
        for number in history.held.keys() - scenes.keys():
            history.forget_scene(number)
        busy, again = defaultdict[int, Ranges](Ranges), []
        for block in list(history.blocks.values()):
            spans = [span for span in block.spans() if span[0] in scenes]
            if not spans and not block.closes():
                history.forget(block)
            elif block.id not in self._had_turn:
                packets = [packet for number, *span in spans for packet in scenes[number].within(*span)]
                again.append(((block.rounds, min((packet.worth for packet in packets), default=())), block))
            for number, start, stop in spans:
                busy[number].add(start, stop)
        unsent = []
        for number, scene in scenes.items():
            for start, stop in history.held_by(station, number):
                busy[number].add(start, stop)
            for packet in scene.packets if scene.is_ready or scene.sealed else ():
                if packet.on_disk and not history.holds(station, packet):
                    unsent += [Unsent(packet, *gap) for gap in busy[number].gaps(packet.start, packet.stop)]
        unsent.sort(key=lambda each: each.packet.worth)
        return _Backlog(
            deque(each for each in unsent if each.packet.is_shared),
            deque(each for each in unsent if not each.packet.is_shared),
            deque(sorted(again, key=lambda each: (each[0][0], not each[1].essential, each[0][1]))),
        )

    def _next_block(self) -> SentBlock | None:
        backlog, closings = self._waiting(), self._closings()
        queue = backlog.essential if backlog.essential or closings else backlog.rest
        if backlog.again:
            (rounds, worth), block = backlog.again[0]
            is_essential, is_worthier = (
                queue is backlog.essential,
                not queue or worth <= queue[0].packet.worth,
            )
            if not (queue or closings) or (
                not rounds and (block.essential, is_worthier) > (is_essential, False)
            ):
                return backlog.again.popleft()[1]
        return self._cut(queue, closings, essential=queue is backlog.essential) if queue or closings else None

    def _closings(self) -> list[Entry]:
        """For the stations that hold a part of a scene of which no more will come."""
        told = {scene for block in self._history.blocks.values() for scene in block.closes()}
        shares = (
            self._spool.ledger.shares_to_close(station, _MOST_CLOSINGS)
            for station in dict.fromkeys([*self._history.stations, UNCONFIRMED])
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
        protection, backlog = self._protection, self._waiting()
        pieces = (
            blocks.packets_of(block, self._scenes()) if block.symbol_size == protection.symbol_size else None
        )
        source = None if pieces is None else blocks.read_source(block, pieces, self._spool)
        if source is None:  # what is left of it goes into new blocks
            self._history.forget(block)
            self._backlog = None
            return []
        following = self._symbols_in(backlog.rest) + sum(each.need for _, each in backlog.again)
        following = int(min(following, self._budget))
        quota = block.owed or protection.quota(block.need, essential=block.essential, following=following)
        count = int(min(quota, self._budget))
        symbols = blocks.next_symbols(block, source, count)
        if len(symbols) > self._budget:  # the manifest's copies give way
            symbols = list(dict.fromkeys(symbols))
        self.resent += count * block.symbol_size if block.cursor and not block.owed else 0
        block.cursor, block.owed, block.rounds = (
            block.cursor + count,
            quota - count,
            block.rounds + (count == quota),
        )
        self._budget -= len(symbols)
        self._had_turn.add(block.id)
        self._history.blocks[block.id] = block
        self._leaving.append(block)
        block.sent_at = _NOT_YET
        if block.essential:
            symbols, self._repair = symbols[: block.need], interleave(self._repair, symbols[block.need :])
            self._density = len(self._repair) / max(protection.spread(following, self._budget), 1)
            return symbols
        share = math.ceil(self._density * len(symbols))
        spread, self._repair = self._repair[:share], self._repair[share:]
        return interleave(symbols, spread)

    def _symbols_in(self, queue: deque[Unsent]) -> int:
        return -(-blocks.bytes_to_send(queue) // self._protection.symbol_size)
