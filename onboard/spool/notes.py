"""What another process may read of a spool, and the orders that it may leave there."""

import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ...common.base.database import visit
from ...common.link.messages import Action, Cause
from .schema import FILE, SCRIPTS

_PATIENCE_SECONDS = 1.0  # a running sender looks for orders ten times as often
_SUMS = """
SELECT id, name, rank < 0, sealed, cause, total(stop - start), total((stop - start) * (length(station) > 0)),
    total((stop - start) * (length(station) = 0)), min(CASE WHEN station IS NULL THEN layer END),
    id IN (SELECT scene FROM orders WHERE NOT obeyed)
FROM scenes LEFT JOIN packets ON scene = number GROUP BY number ORDER BY rank, number
"""


class SpoolNote(msgspec.Struct, frozen=True):
    id: bytes
    name: str
    is_first: bool  # by an order
    is_spooled: bool  # so its source is no longer needed
    cause: Cause | None
    size: int  # bytes, of what has been coded
    arrived: int
    given_up: int
    next_layer: int | None  # the worthiest that has not all arrived
    has_order: bool  # that no sender has obeyed yet


def read_notes(spool: Path) -> list[SpoolNote]:
    """The scenes, in the order in which each of their layers goes."""
    with visit(spool / FILE, "a spool", SCRIPTS) as database:
        rows = database.execute(_SUMS).fetchall()
    return msgspec.convert([_named(row) for row in rows], list[SpoolNote], strict=False)


def _named(row: tuple[object, ...]) -> dict[str, object]:
    fields = dict(zip(SpoolNote.__struct_fields__, row, strict=True))
    return fields | {"cause": fields["cause"] or None}


def leave_orders(spool: Path, scenes: Sequence[bytes], action: Action) -> None:
    """The sender obeys them at once, or else the next one does as it starts."""
    latest = "coalesce((SELECT max(issued) FROM orders), 0)"
    rows = [(time.time_ns() // 10**6, scene, action) for scene in scenes]
    with visit(spool / FILE, "a spool", SCRIPTS) as database:
        database.executemany(f"INSERT INTO orders VALUES (max(?, {latest} + 1), ?, ?, 0)", rows)
