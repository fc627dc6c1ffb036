"""The SQLite file in which a spool or a station keeps its records."""

import sqlite3
from pathlib import Path

from ..errors import LinkError
from .outputs import sync_folder


def open_database(path: Path, what: str, version: int, schema: str, *, durable: bool) -> sqlite3.Connection:
    """Open or make it, and lock it against other processes. `what` names its folder for the user.

    Every commit outlives the process. A `durable` one outlives the machine too.
    """
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=1, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise LinkError(f"cannot use {path.parent} as {what}: {reason(error)}") from None
    try:
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        (found,) = database.execute("PRAGMA user_version").fetchone()
        if found not in (0, version):
            raise sqlite3.DatabaseError(f"its format is version {found}, and this release knows {version}")
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA wal_autocheckpoint = 64")
        database.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        database.execute("PRAGMA cache_size = 64")
        database.executescript(f"BEGIN EXCLUSIVE; {schema} PRAGMA user_version = {version}; COMMIT;")
    except sqlite3.Error as error:
        database.close()
        busy = getattr(error, "sqlite_errorname", "") == "SQLITE_BUSY"
        cause = "another cubelink process is using it" if busy else error
        raise LinkError(f"cannot use {path.parent} as {what}: {cause}") from None
    sync_folder(path.parent.parent)
    return database


def reason(error: Exception) -> str:
    """What the system or the database said, without an error number."""
    return getattr(error, "strerror", None) or str(error)
