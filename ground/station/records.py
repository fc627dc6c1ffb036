"""A station's record of one scene, and its row in the store's database."""

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import msgspec

from ...common.link.messages import ModelPlace, Shortfall
from ...common.link.ranges import Ranges, from_steps, to_steps

SELECT = "SELECT id, label, sent_as, name, model, held, size, state, touched, shortfall, claimed FROM scenes"
SAVE = """
INSERT INTO scenes (id, label, sent_as, name, model, held, bytes, size, state, touched, shortfall, claimed)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (id) DO UPDATE SET held = excluded.held, bytes = excluded.bytes, shortfall = excluded.shortfall,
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
    sent_as: str
    name: str | None  # of its files; None once they have been taken away and the name reused
    model: ModelPlace | None = None
    held: Ranges = field(default_factory=Ranges)
    size: int | None = None
    state: State = State.OPEN
    touched: float = 0.0  # when its last fragment came
    shortfall: Shortfall | None = None
    claimed: bool = False  # the files of its name are its own

    @classmethod
    def of_row(cls, row: tuple[Any, ...]) -> "Record":
        id, label, sent_as, name, model, held, size, state, touched, shortfall, claimed = row
        model = msgspec.msgpack.decode(model, type=ModelPlace | None)
        held = Ranges(from_steps(msgspec.msgpack.decode(held)))
        shortfall = msgspec.msgpack.decode(shortfall, type=Shortfall | None)
        return cls(id, label, sent_as, name, model, held, size, State(state), touched, shortfall, claimed)

    def row(self) -> tuple[Any, ...]:
        model, held, shortfall = map(
            msgspec.msgpack.encode, (self.model, to_steps(self.held), self.shortfall)
        )
        names, progress = (self.label, self.sent_as, self.name), (self.size, self.state, self.touched)
        return self.id, *names, model, held, self.held.size, *progress, shortfall, self.claimed

    @property
    def is_whole(self) -> bool:
        return bool(self.size and self.held.covers(0, self.size))
