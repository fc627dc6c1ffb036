"""The bytes that a station holds of each scene, on disk. docs/protocol.md gives the format."""

import math
import os
import secrets
import sqlite3
import threading
from contextlib import ExitStack, closing, suppress
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from ...common.base.buffers import Bytes
from ...common.base.database import open_database, owning
from ...common.base.hashing import ID_BYTES, digest
from ...common.base.log import log
from ...common.base.outputs import sync_folder, write_file
from ...common.link.messages import MAX_ORDERS, Action, Label, ModelPlace, Order, Shortfall
from .records import SAVE, SELECT, Record, State
from .schema import DEFAULT_FOLDER, FILE, SCRIPTS

MAX_IN_MEMORY = 64  # scenes
MAX_UNFINISHED = 8192  # scenes, of all senders together
MAX_RUNS = 1 << 15  # in what is held of one scene
_COUNT_AGAIN = "UPDATE scenes SET counted = 1 WHERE id = ? AND NOT counted"


class Naming(Protocol):
    """What a store has to know of the files that are made of its scenes."""

    def safe(self, name: str) -> str: ...
    def is_free(self, name: str) -> bool: ...
    def stream_size(self, name: str) -> int: ...


class Store:
    """One thread may receive into it while another publishes from it.

    What `write` and its like change is durable, and seen by the other thread, only after `commit`.
    """

    def __init__(self, out: Path, folder: Path | None, naming: Naming) -> None:
        self.out, self.folder, self._naming = out, folder or out / DEFAULT_FOLDER, naming
        self.heard_at = -math.inf  # when a sender last spoke
        self.changed = threading.Event()  # set by each commit that brought something
        self._lock = threading.RLock()
        self._records: dict[bytes, Record] = {}  # the least recently used first
        self._dirty: dict[bytes, Record] = {}
        self._files: dict[bytes, int] = {}  # written to since the last commit
        self._has_new_files = True  # a killed run may have left some
        with ExitStack() as stack:
            database = open_database(self.folder / FILE, "a store", SCRIPTS, durable=True)
            self._database = stack.enter_context(closing(database))
            for path in (out, self.folder / "scenes", self.folder / "models"):
                path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(owning(out, f"{out} as an output folder"))
            self._owned = stack.pop_all()
        if not self._query("SELECT id FROM station"):
            self._change("INSERT INTO station VALUES (?)", secrets.token_bytes(ID_BYTES))
        self.id: bytes = self._query("SELECT id FROM station")[0][0]
        self._change("UPDATE scenes SET touched = 0 WHERE state <= ?", State.CLOSED)  # of another clock
        self._match_files()

    def _match_files(self) -> None:
        """Drop the files that have no record, and the records that claim bytes that are gone."""
        kept = set()
        for record in map(Record.of_row, self._query(f"{SELECT} WHERE state <= 1 AND bytes")):
            if self._has_bytes(record):
                kept.add(self.path(record.id))
        for path in set((self.folder / "scenes").glob("*.part")) - kept:
            path.unlink()

    def _has_bytes(self, record: Record) -> bool:
        """If its file is gone or cut short, the scene holds nothing, and its sender is asked anew."""
        path = self.path(record.id)
        if (path.stat().st_size if path.exists() else 0) >= record.held.stop:
            return True
        if (saved := self.saved(record.id)) and saved.state <= State.CLOSED:  # else it has just been finished
            log.warning("the store has lost its bytes of %s", record.name)
            self._change("INSERT INTO losses (scene) VALUES (?)", record.id)
            self._delete(record.id)
        return False

    def close(self) -> None:
        self._forget_changes()
        with self._lock:
            self._owned.close()

    def path(self, scene: bytes) -> Path:
        return self.folder / "scenes" / f"{scene.hex()}.part"

    def find(self, scene: bytes) -> Record | None:
        """The scene's record, with the changes that are not yet durable."""
        record = self._records.pop(scene, None) or self.saved(scene)
        if record:
            self._remember(record)
        return record

    def open(self, scene: bytes, label: Label) -> Record | None:
        """The record of a scene that a sender announces. None if it cannot be taken just now."""
        self._uncache(scene)
        record = self.find(scene)
        if record and record.state == State.CLOSED and not record.is_whole:
            return None  # its share is being published, after which it starts anew
        if record and record.state > State.CLOSED:
            taken_away = not record.name or self._naming.stream_size(record.name) < record.held.size
            if not record.is_whole or (label.fresh and taken_away):
                self._delete(scene)
                record = None
            elif label.fresh and self._change(_COUNT_AGAIN, scene):
                log.info("%s is here already, so it need not cross again", record.name)
        if record is None:
            if self._query("SELECT count(*) FROM scenes WHERE state <= 1")[0][0] >= MAX_UNFINISHED:
                self._make_room()
                return None
            name = self._naming.safe(label.name)
            record = Record(scene, name, label.name, None, label.model)
            earlier = label.supersedes and self.saved(label.supersedes)
            if earlier and earlier.state == State.OPEN:
                record.name, record.claimed = earlier.name, earlier.claimed
                self._delete(earlier.id)
                self.path(earlier.id).unlink(missing_ok=True)
            record.name = record.name or self._free_name(name)
            self._change(SAVE, *record.row())
            self._remember(record)
        if record.model and (path := self._model_path(record.model)).exists():
            self.write(record, record.model.start, path.read_bytes(), record.touched)
        return record

    def _make_room(self) -> None:
        """Have the oldest scene published as a share. If more of it comes, that will be another share."""
        ((scene,),) = self._query("SELECT id FROM scenes WHERE state <= 1 ORDER BY state DESC, rowid LIMIT 1")
        if oldest := self.find(scene):
            self.end(oldest, None, closed=True)

    def write(self, record: Record, offset: int, data: Bytes, now: float) -> None:
        """Bytes that are held already are left as they are."""
        stop = offset + len(data)
        if record.state != State.OPEN:
            return
        if len(record.held) >= MAX_RUNS and offset and not record.held.covers(offset - 1, offset):
            return
        if record.id not in self._files and not self._has_bytes(record):
            return
        for start, end in record.held.gaps(offset, stop):
            self._dirty[record.id], record.touched = record, now
            while start < end:
                written = os.pwrite(self._file(record.id), data[start - offset : end - offset], start)
                record.held.add(start, start + written)
                start += written

    def end(self, record: Record, size: int | None, closed: bool, shortfall: Shortfall | None = None) -> None:
        """Take note of a scene's size, or that no more of it will come."""
        if record.state == State.OPEN:
            if size not in (None, record.size):
                record.size, self._dirty[record.id] = size, record
            if closed or record.is_whole:
                record.state, record.shortfall, self._dirty[record.id] = State.CLOSED, shortfall, record

    def commit(self) -> None:
        """A failure forgets all since the last commit, for nothing says which bytes were written."""
        if not self._dirty:
            return
        try:
            for descriptor in self._files.values():
                os.fsync(descriptor)
            if self._has_new_files:
                sync_folder(self.folder / "scenes")
                self._has_new_files = False
            for record in self._dirty.values():
                if record.id in self._files:
                    self._keep_model(record)
            with self._lock, self._database:
                self._database.executemany(SAVE, [record.row() for record in self._dirty.values()])
        except BaseException:
            self._records.clear()
            raise
        finally:
            self._forget_changes()
        self.changed.set()

    def saved(self, scene: bytes) -> Record | None:
        """The scene's record as of the last commit."""
        rows = self._query(f"{SELECT} WHERE id = ?", scene)
        return Record.of_row(rows[0]) if rows else None

    def unpublished(self) -> list[tuple[bytes, State, float]]:
        """The scenes that have changed since their files were written, and when; the closed ones first."""
        due = "state <= 1 AND (state = 1 OR bytes > published) ORDER BY state DESC, rowid"
        return self._query(f"SELECT id, state, touched FROM scenes WHERE {due}")

    def arriving(self, most: int) -> list[tuple[bytes, str, int, int | None, float]]:
        """The id, name, bytes held, size and time of the unfinished scenes that were last added to."""
        unfinished = "state <= 1 AND bytes ORDER BY touched DESC LIMIT ?"
        return self._query(f"SELECT id, name, bytes, size, touched FROM scenes WHERE {unfinished}", most)

    def orders(self, after: int = 0, most: int = MAX_ORDERS) -> list[Order]:
        """For the senders of unfinished scenes, the earliest first."""
        unfinished = "issued > ? AND scene IN (SELECT id FROM scenes WHERE state = 0) ORDER BY issued LIMIT ?"
        rows = self._query(f"SELECT * FROM orders WHERE {unfinished}", after, most)
        return [Order(issued, scene, Action(action)) for issued, scene, action in rows]

    def losses(self, most: int) -> list[tuple[int, bytes]]:
        """The latest scenes whose bytes were lost, each after a rising number. A receipt tells of them."""
        return self._query("SELECT number, scene FROM losses ORDER BY number DESC LIMIT ?", most)

    def claim_name(self, record: Record) -> None:
        """Before a scene's files are first written. Others may have taken its name since it was announced."""
        with self._lock:
            if not record.claimed:
                if not self._naming.is_free(record.name or ""):
                    record.name = self._free_name(record.label)
                self._change("UPDATE scenes SET name = ?, claimed = 1 WHERE id = ?", record.name, record.id)

    def set_published(self, record: Record) -> None:
        self._change("UPDATE scenes SET published = ? WHERE id = ?", record.held.size, record.id)

    def set_problem(self, record: Record, problem: str) -> None:
        with suppress(sqlite3.OperationalError):  # the problem may be that this very disk is full
            self._change("UPDATE scenes SET problem = ?1 WHERE id = ?2 AND problem != ?1", problem, record.id)

    def finish(self, record: Record, complete: bool) -> None:
        """The scene's files are final, so its bytes can go. The record stays, to answer a late question."""
        state, size = (State.COMPLETE, record.held.size) if complete else (State.INCOMPLETE, record.size)
        with self._lock:
            if record.held:
                self._change(
                    "UPDATE scenes SET state = ?, size = ?, counted = 1 WHERE id = ?", state, size, record.id
                )
            else:
                self._change("DELETE FROM scenes WHERE id = ?", record.id)
            self._change("UPDATE orders SET scene = NULL WHERE scene = ?", record.id)  # its time stays taken
            self.path(record.id).unlink(missing_ok=True)

    def counted(self) -> list[State]:
        """How the scenes have ended that were finished since `reset_count`."""
        return [State(state) for (state,) in self._query("SELECT state FROM scenes WHERE counted")]

    def reset_count(self) -> None:
        self._change("UPDATE scenes SET counted = 0 WHERE counted")

    def _query(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()

    def _change(self, statement: str, *values: object) -> int:
        """Returns the number of rows changed."""
        with self._lock, self._database:
            return self._database.execute(statement, values).rowcount

    def _remember(self, record: Record) -> None:
        if len(self._records) >= MAX_IN_MEMORY:
            self._uncache(next(iter(self._records)))
        self._records[record.id] = record

    def _uncache(self, scene: bytes) -> None:
        if scene in self._dirty:
            self.commit()
        self._records.pop(scene, None)

    def _delete(self, scene: bytes) -> None:
        self._records.pop(scene, None)
        self._dirty.pop(scene, None)
        self._change("DELETE FROM scenes WHERE id = ?", scene)

    def _file(self, scene: bytes) -> int:
        if scene not in self._files:
            self._has_new_files |= not self.path(scene).exists()
            self._files[scene] = os.open(self.path(scene), os.O_WRONLY | os.O_CREAT, 0o666)
        return self._files[scene]

    def _forget_changes(self) -> None:
        self._dirty.clear()
        while self._files:
            with suppress(OSError):  # any fault has been reported by fsync
                os.close(self._files.popitem()[1])

    def _free_name(self, label: str) -> str:
        earlier = self._query("SELECT count(*) FROM scenes WHERE label = ?", label)[0][0]
        name, suffixes = label, count(max(earlier + 1, 2))
        in_use = "SELECT 1 FROM scenes WHERE name = ? AND +state <= 1"
        while self._query(in_use, name) or not self._naming.is_free(name):
            name = f"{label}-{next(suffixes)}"
        self._change("UPDATE scenes SET name = NULL WHERE name = ?", name)
        return name

    def _model_path(self, model: ModelPlace) -> Path:
        return self.folder / "models" / f"{model.digest.hex()}-{model.stop - model.start}.packet"

    def _keep_model(self, record: Record) -> None:
        model = record.model
        if model and record.held.covers(model.start, model.stop) and not self._model_path(model).exists():
            with self.path(record.id).open("rb") as file:
                data = os.pread(file.fileno(), model.stop - model.start, model.start)
            if digest(data) == model.digest:
                write_file(self._model_path(model), data)
