"""A station's record of one scene, and its row in the store's database."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import msgspec

from ...common.link.messages import ModelPlace
from ...common.link.ranges import Ranges, from_steps, to_steps

SCHEMA = """
CREATE TABLE IF NOT EXISTS station (id BLOB);
CREATE TABLE IF NOT EXISTS scenes (
    id BLOB PRIMARY KEY, label TEXT, name TEXT COLLATE NOCASE UNIQUE, model BLOB, held BLOB, bytes INTEGER,
    size INTEGER, state INTEGER, touched REAL, published INTEGER DEFAULT 0, counted INTEGER DEFAULT 0);
CREATE INDEX IF NOT EXISTS by_state ON scenes (state);
CREATE INDEX IF NOT EXISTS by_label ON scenes (label);
CREATE INDEX IF NOT EXISTS by_count ON scenes (counted) WHERE counted;
"""
SELECT = "SELECT id, label, name, model, held, size, state, touched, published FROM scenes"
SAVE = """
INSERT INTO scenes (id, label, name, model, held, bytes, size, state, touched)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (id) DO UPDATE SET held = excluded.held, bytes = excluded.bytes,
    size = coalesce(excluded.size, size), state = max(state, excluded.state), touched = excluded.touched
"""


class State(IntEnum):
    OPEN = 0
    CLOSED = 1  # no more will come, and its files are yet to be written
    COMPLETE = 2
    INCOMPLETE = 3  # a share, or a scene that does not decode


@dataclass(eq=False)
class Record:
    id: bytes
    label: str  # the sender's name for it, made safe
    name: str | None  # of its files; None once they have been taken away and the name reused
    model: ModelPlace | None = None
    held: Ranges = field(default_factory=Ranges)
    size: int | None = None
    state: State = State.OPEN
    touched: float = 0.0  # when its last fragment came
    published: int = 0  # the bytes that it held when its files were last written

    @classmethod
    def of_row(cls, row: tuple[Any, ...]) -> "Record":
        id, label, name, model, held, size, state, touched, published = row
        model = msgspec.msgpack.decode(model, type=ModelPlace | None)
        held = Ranges(from_steps(msgspec.msgpack.decode(held)))
        return cls(id, label, name, model, held, size, State(state), touched, published)

    def row(self) -> tuple[Any, ...]:
        model, held = map(msgspec.msgpack.encode, (self.model, to_steps(self.held)))
        return (
            self.id,
            self.label,
            self.name,
            model,
            held,
            self.held.size,
            self.size,
            self.state,
            self.touched,
        )

    @property
    def is_whole(self) -> bool:
        return bool(self.size and self.held.covers(0, self.size))
