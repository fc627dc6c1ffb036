"""The SQLite file in which a spool or a station keeps its records."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from ..errors import LinkError
from .outputs import sync_folder

_BUSY_SECONDS = 10  # that one process waits for another's transaction


class InUseError(LinkError):
    """Another process owns the folder."""


class Database(sqlite3.Connection):
    """The owner's connection. Other processes may only `visit` until it is closed."""

    ownership: ExitStack

    def close(self) -> None:
        super().close()
        self.ownership.close()


@contextmanager
def owning(path: Path, what: str) -> Iterator[None]:
    """Keep other processes from owning a file or a folder. The lock ends with the process."""
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InUseError(f"cannot use {what}: another cubelink process is using it") from None
        yield
    finally:
        os.close(descriptor)


def open_database(path: Path, what: str, scripts: Sequence[str], *, durable: bool) -> Database:
    """Open or make it. Each script leads to the next version. `what` names its folder for the user.

    Every commit outlives the process. A `durable` one outlives the machine too.
    """
    with _explained(path, what), ExitStack() as stack:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        stack.enter_context(owning(path.with_suffix(".lock"), f"{path.parent} as {what}"))
        database = sqlite3.connect(path, _BUSY_SECONDS, check_same_thread=False, factory=Database)
        database.ownership = stack.pop_all()
        stack.callback(database.close)
        if (found := _version(database)) > len(scripts):
            raise sqlite3.DatabaseError(
                f"its format is version {found}, and this release knows {len(scripts)}"
            )
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA wal_autocheckpoint = 64")
        database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        database.execute("PRAGMA cache_size = 64")
        changes = "".join(scripts[found:])
        database.executescript(f"BEGIN IMMEDIATE; {changes} PRAGMA user_version = {len(scripts)}; COMMIT;")
        sync_folder(path.parent.parent)
        stack.pop_all()
    return database


@contextmanager
def visit(path: Path, what: str, scripts: Sequence[str]) -> Iterator[sqlite3.Connection]:
    """One short transaction on a database that its owner may be using."""
    with _explained(path, what):
        if not path.is_file():
            raise sqlite3.DatabaseError(f"it has no {path.name}")
        with closing(sqlite3.connect(path, _BUSY_SECONDS)) as database, database:
            if _version(database) != len(scripts):
                open_database(path, what, scripts, durable=True).close()
            yield database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


@contextmanager
def _explained(path: Path, what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise LinkError(f"cannot use {path.parent} as {what}: {reason(error)}") from None


def reason(error: Exception) -> str:
    """What the system or the database said, without an error number."""
    return getattr(error, "strerror", None) or str(error)
