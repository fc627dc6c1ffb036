"""What another process may read of a store, and the orders that it may leave there."""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ...common.base.database import visit
from ...common.link.messages import Action, Shortfall
from .records import State
from .schema import FILE, SCRIPTS


class SceneNote(msgspec.Struct, frozen=True):
    id: bytes
    name: str  # of its files
    sent_as: str
    held: int  # bytes
    size: int | None
    final: bool  # no more of it will come
    problem: str  # why its files cannot be written, or that it cannot be decoded
    shortfall: str  # what the sender has given up
    order: Action | None  # the latest that goes up to its sender


def read_notes(store: Path) -> dict[str, SceneNote]:
    """By the name of each scene's files, the oldest first."""
    order = "SELECT action FROM orders WHERE scene = id ORDER BY issued DESC"
    columns = f"id, name, sent_as, bytes, size, state, problem, shortfall, ({order})"
    with visit(store / FILE, "a store", SCRIPTS) as database:
        rows = database.execute(f"SELECT {columns} FROM scenes WHERE name NOT NULL ORDER BY rowid").fetchall()
    notes = {}
    for id, name, sent_as, held, size, state, problem, packed, action in rows:
        shortfall = str(msgspec.msgpack.decode(packed, type=Shortfall | None) or "")
        latest = None if action is None else Action(action)
        notes[name] = SceneNote(
            id, name, sent_as, held, size, state != State.OPEN, problem, shortfall, latest
        )
    return notes


def leave_orders(store: Path, scenes: Sequence[bytes], action: Action) -> None:
    """A sender notes only the latest order that it has heard, so times rise even if the clock does not."""
    latest = "coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'orders'), 0)"
    rows = [(time.time_ns() // 10**6, scene, action) for scene in scenes]
    with visit(store / FILE, "a store", SCRIPTS) as database:
        database.executemany(f"INSERT INTO orders VALUES (max(?, {latest} + 1), ?, ?)", rows)
