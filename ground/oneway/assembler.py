"""The one-way station's state machine: bytes off the air in, scenes' bytes into the store."""

import heapq
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import structs

from ...common.base.buffers import Bytes
from ...common.base.log import log
from ...common.errors import LinkError
from ...common.link.messages import Backlog
from ...common.link.ranges import Ranges, to_steps
from ...common.oneway import erasure
from ...common.oneway.manifests import MAX_BLOCK_BYTES, Manifest, head_size, place
from ...common.oneway.receipts import Unfinished
from ...common.oneway.seals import Seals
from ...common.oneway.space_packets import Deframer, Run
from ..station.store import Store
from .receipts import make_receipt
from .symbols import Block, SymbolStore

_MEMORY_BYTES = 64 << 20  # of unfinished blocks; the others wait on disk
_MOST_IN_MEMORY = 256  # blocks
_STORED_RUNS = 1024  # of an unfinished block's source; more would be too short to hold a packet
_LISTED_RUNS = 64  # in a receipt; with more, new repair symbols are the cheaper way to ask
_FEW_SYMBOLS = 32  # so few are not worth a manifest of their own
_SPARE_SYMBOLS = 16  # a share of a small number is no protection


class Assembler:
    """Call `flush` now and then: until then, the symbols of an unfinished block are only in memory.

    `on_stored` is told the scene, offset and bytes of all that goes to the store, perhaps more than once.
    """

    def __init__(
        self,
        store: Store,
        senders: Sequence[Seals] = (Seals(),),
        apid: int | None = None,
        on_stored: Callable[[bytes, int, Bytes], None] = lambda scene, offset, data: None,
    ) -> None:
        self.deframer = Deframer([sender.packets for sender in senders], apid)
        self.backlog = Backlog()  # as the last manifest told it
        self.unfinished: set[int] = set()  # of the blocks that this run has heard
        self._store, self._senders, self._on_stored = store, senders, on_stored
        self._symbols = SymbolStore(store.folder, store.id)
        self._blocks: dict[int, Block] = {}  # the least recently heard first
        self._finished: set[int] = set()  # of the blocks heard since the last flush
        self._last_loss: object = []
        self._forget_lost()

    def close(self) -> None:
        self._symbols.close()

    @property
    def has_ever_heard(self) -> bool:
        return self._symbols.last_sender() is not None

    def receive(self, data: bytes, now: float, *, final: bool = True) -> None:
        """Unless `final`, the last packet may go on in the next bytes."""
        for run in self.deframer.feed(data, final=final):
            if run.block not in self._finished:
                self._add(run, now)

    def flush(self, now: float) -> None:
        """Make all that has been heard durable, and give the store what is known of unfinished blocks."""
        for block in list(self._blocks.values()):
            if len(block.symbols) > block.saved or len(block.symbols) >= block.sources:
                self._settle(block, now)
        self._finished.clear()

    def finish_covered(self) -> None:
        """An unfinished block is of no more use once its bytes have come in others, or over ZeroMQ."""
        for block, sender, head in self._symbols.heads(finished=False):
            if self._is_stored(head):
                self._finish(block, sender, head)

    def _is_stored(self, head: bytes) -> bool:
        manifest = Manifest.unpack(head)
        records = [self._store.saved(entry.scene) for entry in manifest.entries]
        held = [record.held if record else Ranges() for record in records]
        return all(held[entry].covers(start, start + size) for entry, start, size in manifest.pieces)

    def _forget_lost(self) -> None:
        """A store drops the scenes whose files are gone. No receipt may call their blocks stored."""
        if self._last_loss == (last_loss := self._store.losses(1)):
            return
        lost = [block for block, _, head in self._symbols.heads(finished=True) if not self._is_stored(head)]
        for block, _, head in self._symbols.heads(finished=False):
            lost += [block] * any(
                e.label and not self._store.saved(e.scene) for e in Manifest.unpack(head).entries
            )
        self._symbols.forget(lost)
        self._last_loss = last_loss

    def receipt(self, now: float, milliseconds: int) -> bytes:
        """For the sender that was heard last. `milliseconds` count from 1970."""
        self.flush(now)
        self._forget_lost()
        self.finish_covered()
        last = self._symbols.last_sender()
        seals = next((sender for sender in self._senders if sender.peer == last), self._senders[0])
        return make_receipt(self._symbols, self._store, seals, milliseconds)

    def _add(self, run: Run, now: float) -> None:
        sender, id, sources, size = (
            self._senders[run.seal].peer,
            run.block,
            run.sources,
            len(run.symbols[0][1]),
        )
        if not (block := self._blocks.pop(id, None)):
            if self._symbols.hear_finished(id):
                return self._finished.add(id)
            if not 0 < sources <= min(erasure.MAX_SOURCES, MAX_BLOCK_BYTES // size) or size % 2:
                return None
            block = Block(id, sender, sources, size)
            self._symbols.load(block)
            self.unfinished.add(id)
            self._make_room(now)
        self._blocks[id], count = block, erasure.symbol_count(sources, size)
        is_same = (sender, sources, size) == (block.sender, block.sources, block.symbol_size)
        if is_same and len(block.symbols) < sources:
            block.symbols.update(symbol for symbol in run.symbols if symbol[0] < count)
            if len(block.symbols) >= sources:
                self._settle(block, now)

    def _make_room(self, now: float) -> None:
        held = self._blocks
        while (
            len(held) >= _MOST_IN_MEMORY
            or sum(b.sources * b.symbol_size for b in held.values()) > _MEMORY_BYTES
        ):
            self._settle(oldest := next(iter(held.values())), now)
            held.pop(oldest.id, None)

    def _settle(self, block: Block, now: float) -> None:
        """Store as much of a block's source as is known, and keep its symbols if that is not all."""
        if len(block.symbols) >= block.sources:
            source, runs = erasure.decode(block.sources, block.symbols), Ranges([(0, block.sources)])
        else:
            source, runs = _known_source(block)
        try:
            stored = self._write(block, b"".join(source), runs, now)
        except LinkError as error:
            log.warning("a sender cannot be understood: %s", error)
            stored = False
        lacking, deficit = block.sources - runs.size, max(block.sources - len(block.symbols), 0)
        if stored and not lacking:
            return self._finish(block.id, block.sender, block.head)
        # Listing what is stored lets the sender free it, but wastes the repair symbols that are here.
        listed = stored and len(runs) <= _LISTED_RUNS and _FEW_SYMBOLS <= lacking <= 2 * deficit
        need = min(deficit + _SPARE_SYMBOLS, lacking)
        self._symbols.save(block, Unfinished(block.id, need, to_steps(runs) if listed else []))

    def _finish(self, block: int, sender: bytes, head: bytes) -> None:
        self._symbols.finish(block, sender, head)
        self._blocks.pop(block, None)
        self._finished.add(block)
        self.unfinished.discard(block)

    def _write(self, block: Block, data: bytes, runs: Ranges, now: float) -> bool:
        """Returns whether the store holds all of those runs of source symbols, durably."""
        size = head_size(data)
        if not runs.covers(0, -(-size // block.symbol_size)):
            return False
        manifest, store, view, stored = (
            Manifest.unpack(head := data[:size]),
            self._store,
            memoryview(data),
            True,
        )
        if size + sum(piece.size for piece in manifest.pieces) > len(data):
            raise LinkError("a block is shorter than its manifest says")
        pieces: list[list[tuple[int, Bytes]]] = [[] for _ in manifest.entries]
        for (number, start, length), at in place(head, runs, block.symbol_size):
            pieces[number].append((start, view[at : at + length]))
        for entry, own in zip(manifest.entries, pieces, strict=True):
            # A scene that this very block has finished, and that was then taken away, must not start anew.
            label = entry.label and structs.replace(entry.label, fresh=entry.label.fresh and not block.head)
            if not (record := store.open(entry.scene, label) if label else store.find(entry.scene)):
                stored &= not label
                continue
            for start, piece in own:
                store.write(record, start, piece, now)
                stored &= record.held.covers(start, start + len(piece))
                self._on_stored(entry.scene, start, piece)
            store.end(record, entry.size, not label, entry.shortfall)
        store.commit()
        block.head, self.backlog = head, manifest.backlog
        return stored


def _known_source(block: Block) -> tuple[list[bytes], Ranges]:
    """The source symbols, with zeros for the missing ones, and the longest runs of the others."""
    blank = bytes(block.symbol_size)
    source = [block.symbols.get(index, blank) for index in range(block.sources)]
    edges = np.flatnonzero(np.diff([False, *(symbol is not blank for symbol in source), False]))
    runs = [(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]
    longest = heapq.nlargest(_STORED_RUNS, runs, key=lambda run: (not run[0], run[1] - run[0]))
    return source, Ranges(sorted(longest))
