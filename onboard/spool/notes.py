"""What another process may read of a spool, and the orders that it may give there."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_state_path

from ...common.base.database import InUseError, visit
from ...common.link.messages import Action, Cause
from ...common.link.orders import QueuedScene, record_orders
from .schema import FILE, SCRIPTS
from .spool import Spool

_NAP_SECONDS = 0.05
_SCENES = """
SELECT id, name, listed, sealed, rank < 0, cause, total(stop - start),
    total((stop - start) * (length(station) > 0)), min(CASE WHEN station IS NULL THEN layer END)
FROM scenes LEFT JOIN packets ON scene = number GROUP BY number ORDER BY rank, number
"""


def default_spools() -> Path:
    return user_state_path("cubelink") / "spools"


@dataclass(frozen=True)
class SpoolQueue:
    folder: Path

    def scenes(self) -> list[QueuedScene]:
        """In the order in which each of their layers goes."""
        with visit(self.folder / FILE, "a spool", SCRIPTS) as database:
            rows = database.execute(_SCENES).fetchall()
        scenes = []
        for id, name, listed, sealed, is_first, cause, size, arrived, layer in rows:
            state = (
                layer is not None and (f"layer {layer} is next" if layer else "its preview is next"),
                is_first and "first by order",
                not sealed and "its source is still needed",
                cause and Cause(cause).name.lower(),
            )
            size = int(size) if listed else None
            scenes.append(
                QueuedScene(id, name, size, int(arrived), "; ".join(each for each in state if each))
            )
        return scenes

    def order(self, scenes: Sequence[bytes], action: Action) -> None:
        """Return once the sender has obeyed. If none is running, this process does."""
        with visit(self.folder / FILE, "a spool", SCRIPTS) as database:
            record_orders(database, scenes, action)
        while self._is_pending():
            try:
                with closing(Spool(self.folder)) as spool, spool.lock:
                    for scene in [scene for scene in spool.scenes.values() if scene.cause == Cause.DROPPED]:
                        spool.retire_if_done(scene)
            except InUseError:
                time.sleep(_NAP_SECONDS)

    def _is_pending(self) -> bool:
        if not self.folder.exists():  # the sender has ended, and removed its default spool
            return False
        with visit(self.folder / FILE, "a spool", SCRIPTS) as database:
            return bool(database.execute("SELECT 1 FROM orders WHERE NOT obeyed").fetchall())
