"""What a spool remembers beyond its scenes: the files that it has taken, and its stations."""

import sqlite3
import threading
from pathlib import Path
from typing import Any

import msgspec

from ...common.link.messages import Shortfall


class Ledger:
    def __init__(self, database: sqlite3.Connection, lock: threading.Condition) -> None:
        self._database, self._lock = database, lock

    def query(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._database.execute(query, values).fetchall()

    def write(self, statement: str, *rows: tuple[object, ...]) -> None:
        with self._lock, self._database:
            self._database.executemany(statement, rows)

    def stamp_of(self, path: Path) -> bytes | None:
        """The stamp with which a file was last taken."""
        rows = self.query("SELECT stamp FROM taken WHERE path = ?", bytes(path))
        return rows[0][0] if rows else None

    def version_of(self, path: Path, content: bytes) -> int:
        """Counts, from 1, the contents with which a watched file has been taken."""
        query = "SELECT version + (content IS NOT ?) FROM taken WHERE path = ? AND watched"
        rows = self.query(query, content, bytes(path))
        return rows[0][0] if rows else 1

    def note_taken(self, path: Path, stamp: bytes, watched: bool, content: bytes, version: int) -> None:
        row = bytes(path), stamp, watched, content, version
        self.write("INSERT OR REPLACE INTO taken VALUES (?, ?, ?, ?, ?)", row)

    def forget_stamp(self, path: Path) -> None:
        self.write("UPDATE taken SET stamp = NULL WHERE path = ?", (bytes(path),))

    def forget_named_files(self) -> None:
        """Once a command has ended well, naming its files again is a new request."""
        self.write("DELETE FROM taken WHERE NOT watched", ())

    def meet_station(self, address: str, station: bytes) -> bytes | None:
        """Returns the station that used to answer at this address, if no address leads to it now."""
        before = self.query("SELECT id FROM stations WHERE address = ?", address)
        self.write("INSERT OR REPLACE INTO stations VALUES (?, ?)", (address, station))
        is_gone = before and not self.query("SELECT 1 FROM stations WHERE id = ?", *before[0])
        return before[0][0] if is_gone else None

    def open_share(self, station: bytes, scene: bytes) -> None:
        """Remember that the station has to be told when no more of the scene will come."""
        self.write("INSERT OR IGNORE INTO shares VALUES (?, ?, NULL)", (station, scene))

    def close_share(self, station: bytes, scene: bytes) -> None:
        self.write("DELETE FROM shares WHERE station = ? AND scene = ?", (station, scene))

    def shares_to_close(self, station: bytes, limit: int) -> list[tuple[bytes, Shortfall | None]]:
        ended = "station = ? AND scene NOT IN (SELECT id FROM scenes) LIMIT ?"
        rows = self.query(f"SELECT scene, shortfall FROM shares WHERE {ended}", station, limit)
        return [(scene, told and msgspec.msgpack.decode(told, type=Shortfall | None)) for scene, told in rows]
