"""The packets that wait for a station, on disk. docs/protocol.md gives the format."""

import os
import shutil
import threading
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...common.base.database import open_database
from ...common.base.outputs import sync_folder
from ...common.container.packets import Key, Packet
from ...common.errors import InputError, LinkError
from ...common.link.messages import MAX_SCENE_BYTES, digest
from .records import SpooledPacket, SpooledScene

VERSION = 1
DEFAULT_LIMIT = 4 * 10**9
MAX_SCENES = 1024
NOBODY = b""  # the station of a packet that has been lost
_DISK_RESERVE = 1 << 20  # so that a delivery can still be recorded
_SCHEMA = """
CREATE TABLE IF NOT EXISTS scenes (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id BLOB UNIQUE, name TEXT, source BLOB, sealed INTEGER);
CREATE TABLE IF NOT EXISTS packets (
    scene INTEGER, start INTEGER, stop INTEGER, layer INTEGER, segment INTEGER, kind INTEGER, strip INTEGER,
    digest BLOB, station BLOB, PRIMARY KEY (scene, start)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS shares (station BLOB, scene BLOB, PRIMARY KEY (station, scene)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS taken (path BLOB PRIMARY KEY, stamp BLOB, watched INTEGER) WITHOUT ROWID;
"""


class Spool:
    """One thread may add to it while another sends from it. The sending one holds `lock`."""

    def __init__(self, folder: Path, limit: int = DEFAULT_LIMIT) -> None:
        self.folder, self.limit = folder, limit
        self.lock = threading.Condition()
        self.scenes: dict[bytes, SpooledScene] = {}
        self.news: deque[SpooledPacket | SpooledScene] = deque()  # packets added, and scenes sealed
        self.size = 0  # of the packets' files
        self.journalled = 0  # bytes of lines that wait to be encoded
        self._sendable = 0  # packets on disk that no station holds
        self._reading: dict[SpooledPacket, int] = {}
        self._packets = folder / "packets"
        self._database = open_database(folder / "spool.db", "a spool", VERSION, _SCHEMA, durable=False)
        self._packets.mkdir(exist_ok=True)
        self._load()

    def _load(self) -> None:
        files = {path.name for path in self._packets.glob("*-*.packet")}
        for row in self._database.execute("SELECT * FROM scenes ORDER BY number").fetchall():
            scene = self.scenes[row[1]] = SpooledScene(*row)
            rows = self._database.execute("SELECT * FROM packets WHERE scene = ? ORDER BY start", row[:1])
            for _, start, stop, layer, segment, kind, strip, content, station in rows:
                scene.append(
                    SpooledPacket(scene, Key(layer, segment, kind, strip), start, stop, content, station)
                )
            for packet in filter(self._lacks, scene.packets):
                # Sealing makes the files durable. Before that, a power cut may have emptied them.
                if self._path(packet).name in files and (scene.sealed or self._is_intact(packet)):
                    files.remove(self._path(packet).name)
                    self._keep(packet)
                else:
                    self._set_sealed(scene, False)
            self.news.append(scene)
        for name in files:
            (self._packets / name).unlink()

    def close(self) -> None:
        with self.lock:
            while self._reading:
                os.close(self._reading.popitem()[1])
            self._database.close()

    def begin(self, id: bytes, name: str, source: bytes) -> SpooledScene:
        with self.lock, self._database:
            if id not in self.scenes:
                row = self._database.execute(
                    "INSERT INTO scenes VALUES (NULL, ?, ?, ?, 0)", (id, name, source)
                )
                self.scenes[id] = SpooledScene(row.lastrowid or 0, id, name, source)
            return self.scenes[id]

    def has_room(self, scene: SpooledScene, size: int) -> bool:
        """A packet is let in over the limit if nothing could be freed by waiting."""
        if not self.disk_has_room(size):
            return False
        with self.lock:
            if self.size + size + min(self.journalled, self.limit // 2) <= self.limit:
                return True
            return self._sendable <= (0 if scene.is_ready else len(scene.packets))

    def disk_has_room(self, size: int) -> bool:
        return shutil.disk_usage(self.folder).free >= size + _DISK_RESERVE

    def takes_lines(self) -> bool:
        """Whether an instrument's lines may be read ahead of the encoder."""
        return self.journalled < self.limit // 2 and self.journalled + self.size < self.limit

    def add(self, scene: SpooledScene, packet: Packet, *, durable: bool = False) -> None:
        """Spool a packet, unless it has been already. It must then be the same as it was."""
        key, data = packet.key, bytes(packet)
        content, known = digest(data), scene.by_key.get(key)
        if known and known.digest != content:
            raise InputError("it no longer encodes to the packets that were spooled")
        if known and not self._lacks(known):
            return
        new = known or SpooledPacket(scene, key, scene.size, scene.size + len(data), content)
        if new.stop > MAX_SCENE_BYTES:
            raise InputError(f"a scene on the link may take {MAX_SCENE_BYTES:,} bytes")
        self._path(new).write_bytes(data)
        if durable:
            sync_files([self._path(new)], self._packets)
        with self.lock:
            if not known:
                row = (scene.number, new.start, new.stop, *map(int, key), content)
                self._write("INSERT INTO packets VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)
                previous = scene.last_segment
                scene.append(new)
                self._free(scene.spent(previous))
            if durable:
                self.sync()
            new.checked = True
            self._keep(new)
            self.news.append(new)

    def seal(self, scene: SpooledScene) -> None:
        """No more packets will be added, not even any that have been lost from the disk."""
        sync_files((self._path(packet) for packet in scene.packets if packet.on_disk), self._packets)
        with self.lock:
            if lost := [packet for packet in scene.packets if packet.station is None and not packet.on_disk]:
                self.set_source(scene, b"")
                self.deliver(lost, NOBODY)
            self._set_sealed(scene, True)
            self.sync()
            self.news.append(scene)

    def give_up(self, scene: SpooledScene) -> None:
        """The rest of the scene cannot be had. What is on disk is still sent."""
        self.set_source(scene, b"")
        self.seal(scene)

    def set_source(self, scene: SpooledScene, source: bytes) -> None:
        self._write("UPDATE scenes SET source = ? WHERE number = ?", (source, scene.number))
        scene.source = source

    def read(self, packet: SpooledPacket, start: int, stop: int) -> bytes:
        if not packet.checked and not self._is_intact(packet):
            self._set_sealed(packet.scene, False)
            raise LinkError(f"{self._path(packet)} is damaged. Run the command again to encode it anew.")
        if packet not in self._reading:
            if len(self._reading) >= 8:
                os.close(self._reading.pop(next(iter(self._reading))))
            self._reading[packet] = os.open(self._path(packet), os.O_RDONLY)
        return os.pread(self._reading[packet], stop - start, start - packet.start)

    def deliver(self, packets: list[SpooledPacket], station: bytes) -> None:
        """A station holds these durably, and has said so."""
        rows = [(station, packet.scene.number, packet.start) for packet in packets]
        self._write("UPDATE packets SET station = ? WHERE scene = ? AND start = ?", *rows)
        for packet in packets:
            packet.station = station
            packet.scene.waiting[packet.key.segment] -= 1
            self._sendable -= packet.on_disk
            self._free(packet.scene.spent(packet.key.segment) + [packet] * (not packet.is_needed_by_others))
        self.lock.notify_all()

    def retire(self, scene: SpooledScene) -> None:
        with self._database:
            self._database.execute("DELETE FROM packets WHERE scene = ?", (scene.number,))
            self._database.execute("DELETE FROM scenes WHERE number = ?", (scene.number,))
        self._free(scene.packets)
        del self.scenes[scene.id]
        self.lock.notify_all()

    def open_share(self, station: bytes, scene: bytes) -> None:
        """Remember that the station has to be told when no more of the scene will come."""
        self._write("INSERT OR IGNORE INTO shares VALUES (?, ?)", (station, scene))

    def close_share(self, station: bytes, scene: bytes) -> None:
        self._write("DELETE FROM shares WHERE station = ? AND scene = ?", (station, scene))

    def shares_to_close(self, station: bytes, limit: int) -> list[bytes]:
        query = "SELECT scene FROM shares WHERE station = ? AND scene NOT IN (SELECT id FROM scenes) LIMIT ?"
        return [scene for (scene,) in self._database.execute(query, (station, limit))]

    def stamp_of(self, path: Path) -> bytes | None:
        """The stamp with which a file was last taken."""
        with self.lock:
            row = self._database.execute("SELECT stamp FROM taken WHERE path = ?", (bytes(path),)).fetchone()
        return row and row[0]

    def set_stamp(self, path: Path, stamp: bytes | None, watched: bool = False) -> None:
        self._write("INSERT OR REPLACE INTO taken VALUES (?, ?, ?)", (bytes(path), stamp, watched))

    def forget_named_files(self) -> None:
        """Once a command has ended well, naming its files again is a new request."""
        self._write("DELETE FROM taken WHERE NOT watched", ())

    def close_if_spent(self) -> bool:
        """Close it if nothing would be lost with its folder."""
        query = "SELECT 1 FROM scenes UNION ALL SELECT 1 FROM shares UNION ALL SELECT 1 FROM taken"
        with self.lock:
            if is_spent := self._database.execute(query).fetchone() is None:
                self.close()
        return is_spent

    def sync(self) -> None:
        with self.lock:
            self._database.execute("PRAGMA wal_checkpoint")

    def _write(self, statement: str, *rows: tuple[object, ...]) -> None:
        with self.lock, self._database:
            self._database.executemany(statement, rows)

    def _set_sealed(self, scene: SpooledScene, sealed: bool) -> None:
        self._write("UPDATE scenes SET sealed = ? WHERE number = ?", (sealed, scene.number))
        scene.sealed = sealed

    def _path(self, packet: SpooledPacket) -> Path:
        return self._packets / f"{packet.scene.number}-{packet.start}.packet"

    def _is_intact(self, packet: SpooledPacket) -> bool:
        packet.checked = digest(self._path(packet).read_bytes()) == packet.digest
        return packet.checked

    def _lacks(self, packet: SpooledPacket) -> bool:
        """Whether it ought to be on disk, and is not."""
        with self.lock:
            if packet.on_disk or packet.station is None:
                return not packet.on_disk
            return packet.is_needed_by_others and packet not in packet.scene.spent(packet.key.segment)

    def _keep(self, packet: SpooledPacket) -> None:
        packet.on_disk = True
        self.size += packet.size
        self._sendable += packet.station is None

    def _free(self, packets: Iterable[SpooledPacket]) -> None:
        for packet in packets:
            if packet.on_disk:
                if packet in self._reading:
                    os.close(self._reading.pop(packet))
                self._path(packet).unlink(missing_ok=True)
                packet.on_disk = False
                self.size -= packet.size


def sync_files(paths: Iterable[Path], folder: Path) -> None:
    """Make files durable, but for those that another thread has just freed."""
    for path in paths:
        with suppress(FileNotFoundError), path.open("rb") as file:
            os.fsync(file.fileno())
    sync_folder(folder)
