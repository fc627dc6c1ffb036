"""What another process may read of a store, and the orders that it may leave there."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from ...common.base.database import visit
from ...common.link.messages import Action, Shortfall
from ...common.link.orders import QueuedScene, record_orders
from .records import State
from .schema import FILE, SCRIPTS

_ORDERED = {None: "", Action.PRIORITY: "ordered to go first", Action.DROP: "ordered to be dropped"}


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


@dataclass(frozen=True)
class StoreQueue:
    folder: Path

    def scenes(self) -> list[QueuedScene]:
        """Those that a sender has announced, and not finished."""
        notes = (note for note in read_notes(self.folder).values() if not note.final)
        return [QueuedScene(note.id, note.name, note.size, note.held, _ORDERED[note.order]) for note in notes]

    def order(self, scenes: Sequence[bytes], action: Action) -> None:
        """It goes up in every report and receipt until the scene is finished."""
        with visit(self.folder / FILE, "a store", SCRIPTS) as database:
            record_orders(database, scenes, action)
