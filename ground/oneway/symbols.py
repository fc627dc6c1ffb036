"""The symbols of unfinished blocks and the numbers of finished ones, on disk. See docs/oneway.md."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...common.base.database import open_database
from ...common.oneway.receipts import Unfinished

MAX_UNFINISHED = 1024  # blocks; nothing that is dropped with the oldest has been acknowledged
_MAX_FINISHED = 1 << 14
_SCHEMA = """
CREATE TABLE station (id BLOB, issued INTEGER);
CREATE TABLE blocks (
    id INTEGER PRIMARY KEY, sender BLOB, heard INTEGER, finished INTEGER, head BLOB, state BLOB);
CREATE INDEX by_heard ON blocks (finished, heard);
CREATE TABLE symbols (block INTEGER REFERENCES blocks, indices BLOB, data BLOB);
CREATE INDEX by_block ON symbols (block);
"""


@dataclass(eq=False)
class Block:
    id: int
    sender: bytes  # its public key, if it has one
    sources: int
    symbol_size: int
    symbols: dict[int, bytes] = field(default_factory=dict)  # by index, in the order of their coming
    saved: int = 0  # how many of the first of them are on disk
    head: bytes = b""  # its manifest, once that has been given to the store


class SymbolStore:
    def __init__(self, folder: Path, station: bytes) -> None:
        self._database = open_database(folder / "oneway.db", "a store", [_SCHEMA], durable=True)
        with self._database as database:
            if database.execute("SELECT id FROM station").fetchone() != (station,):
                # What was finished is in a store that is gone.
                for table in ("station", "symbols", "blocks"):
                    database.execute(f"DELETE FROM {table}")
                database.execute("INSERT INTO station VALUES (?, 0)", (station,))
        self._heard: int = self._database.execute("SELECT coalesce(max(heard), 0) FROM blocks").fetchone()[0]

    def close(self) -> None:
        self._database.close()

    def hear_finished(self, block: int) -> bool:
        """Whether a block is finished. It is then the last to be heard, so that the next receipt has it."""
        self._heard += 1
        with self._database as database:
            statement = "UPDATE blocks SET heard = ? WHERE id = ? AND finished"
            return database.execute(statement, (self._heard, block)).rowcount > 0

    def load(self, block: Block) -> None:
        """Fill an empty block with what is on disk."""
        for (head,) in self._database.execute("SELECT head FROM blocks WHERE id = ?", (block.id,)):
            block.head = head
        rows = self._database.execute("SELECT indices, data FROM symbols WHERE block = ?", (block.id,))
        for packed, data in rows:
            indices, size = msgspec.msgpack.decode(packed), block.symbol_size
            if len(data) == len(indices) * size:
                block.symbols |= {
                    index: data[at * size : (at + 1) * size] for at, index in enumerate(indices)
                }
        block.saved = len(block.symbols)

    def save(self, block: Block, state: Unfinished) -> None:
        new = list(block.symbols)[block.saved :]
        with self._database as database:
            self._note(block.id, block.sender, False, block.head, msgspec.msgpack.encode(state))
            row = (block.id, msgspec.msgpack.encode(new), b"".join(map(block.symbols.__getitem__, new)))
            database.execute("INSERT INTO symbols VALUES (?, ?, ?)", row)
            self._trim(False, MAX_UNFINISHED)
        block.saved = len(block.symbols)

    def finish(self, block: int, sender: bytes, head: bytes) -> None:
        with self._database as database:
            self._note(block, sender, True, head, b"")
            database.execute("DELETE FROM symbols WHERE block = ?", (block,))
            self._trim(True, _MAX_FINISHED)

    def forget(self, blocks: list[int]) -> None:
        with self._database:
            self._delete([(block,) for block in blocks])

    def heads(self, *, finished: bool) -> list[tuple[int, bytes, bytes]]:
        """The id, sender and manifest of the latest blocks whose manifest has come."""
        query = "SELECT id, sender, head FROM blocks WHERE finished = ? AND length(head) ORDER BY heard DESC"
        return self._database.execute(f"{query} LIMIT ?", (finished, MAX_UNFINISHED)).fetchall()

    def last_sender(self) -> bytes | None:
        row = self._database.execute("SELECT sender FROM blocks ORDER BY heard DESC LIMIT 1").fetchone()
        return row and row[0]

    def latest(self, sender: bytes) -> tuple[list[int], list[Unfinished]]:
        """A sender's finished blocks and its unfinished ones, the last to be heard first."""

        def rows(column: str, finished: bool) -> Iterator[tuple[bytes]]:
            query = f"SELECT {column} FROM blocks WHERE finished = ? AND sender = ? ORDER BY heard DESC"
            return self._database.execute(query, (finished, sender))

        unfinished = [msgspec.msgpack.decode(state, type=Unfinished) for (state,) in rows("state", False)]
        return [int(block) for (block,) in rows("id", True)], unfinished

    def next_issue(self, now: int) -> int:
        """The time of a new receipt, which a clock that was set back must not make seem stale."""
        with self._database as database:
            database.execute("UPDATE station SET issued = max(issued + 1, ?)", (now,))
            return int(database.execute("SELECT issued FROM station").fetchone()[0])

    def _note(self, block: int, sender: bytes, finished: bool, head: bytes, state: bytes) -> None:
        self._heard += 1
        row = (block, sender, self._heard, finished, head, state)
        self._database.execute("INSERT OR REPLACE INTO blocks VALUES (?, ?, ?, ?, ?, ?)", row)

    def _trim(self, finished: bool, most: int) -> None:
        query = "SELECT id FROM blocks WHERE finished = ? ORDER BY heard DESC LIMIT -1 OFFSET ?"
        self._delete(self._database.execute(query, (finished, most)).fetchall())

    def _delete(self, blocks: list[tuple[int]]) -> None:
        self._database.executemany("DELETE FROM symbols WHERE block = ?", blocks)
        self._database.executemany("DELETE FROM blocks WHERE id = ?", blocks)
