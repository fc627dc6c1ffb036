"""An operator's view of the unfinished scenes, on either side of the link, and the orders given there."""

import sqlite3
import time
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Protocol

from msgspec import Struct, structs

from ..errors import InputError
from .messages import Action


class QueuedScene(Struct, frozen=True):
    id: bytes
    name: str
    size: int | None  # bytes, once all of it has been coded
    arrived: int
    state: str  # in words

    def facts(self) -> dict[str, object]:
        return structs.asdict(self) | {"id": self.id.hex()}


class SceneQueue(Protocol):
    """A spool or a store, which another process may be using."""

    def scenes(self) -> list[QueuedScene]: ...
    def order(self, scenes: Sequence[bytes], action: Action) -> None: ...


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def give_orders(queues: Sequence[SceneQueue], patterns: Sequence[str], action: Action) -> list[QueuedScene]:
    """Returns the scenes that were meant. If a pattern matches none, no order is given."""
    listed = [(queue, scene) for queue in queues for scene in queue.scenes()]
    meant = []
    for pattern in patterns:
        # A name such as "a[1]" must not drop the scene "a1" too.
        found = [each for each in listed if pattern in (each[1].name, each[1].id.hex())]
        found = found or [each for each in listed if matches(each[1].name, pattern)]
        if not found:
            raise InputError(f"no unfinished scene matches {pattern}. `cubelink spool list` shows them.")
        meant += [each for each in found if each not in meant]
    for queue in queues:
        # The latest order goes first.
        if scenes := [scene.id for own, scene in reversed(meant) if own is queue]:
            queue.order(scenes, action)
    return [scene for _, scene in meant]


def record_orders(database: sqlite3.Connection, scenes: Sequence[bytes], action: Action) -> None:
    """Their times rise even if the clock does not, for a sender notes only the latest that it has heard."""
    issued = "max(?, (SELECT coalesce(max(issued), 0) + 1 FROM orders))"
    rows = [(time.time_ns() // 10**6, scene, action) for scene in scenes]
    database.executemany(f"INSERT INTO orders (issued, scene, action) VALUES ({issued}, ?, ?)", rows)
