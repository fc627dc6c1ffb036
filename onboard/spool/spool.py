"""The packets that wait for a station, on disk. docs/protocol.md gives the format."""

import threading
from collections import deque
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path

import msgspec

from ...common.base.buffers import Bytes
from ...common.base.database import open_database
from ...common.base.hashing import digest
from ...common.base.log import log
from ...common.base.outputs import writing_to
from ...common.container.packets import Key, Kind
from ...common.errors import InputError, LinkError
from ...common.link.messages import MAX_SCENE_BYTES, Action, Cause, Order
from .disk import Disk
from .ledger import Ledger
from .records import NOBODY, Arrival, SpooledPacket, SpooledScene, rank_of
from .schema import FILE, SCRIPTS

DEFAULT_LIMIT = 4 * 10**9
MAX_SCENES = 1024


class WhenFull(StrEnum):
    WAIT = "wait"
    THIN = "thin"


class Spool:
    """One thread may add to it while another sends from it. The sending one holds `lock`.

    Scenes whose names match the `priority` patterns go first, in the patterns' order.
    """

    def __init__(
        self,
        folder: Path,
        limit: int = DEFAULT_LIMIT,
        priority: Sequence[str] = (),
        when_full: WhenFull = WhenFull.WAIT,
    ) -> None:
        self.folder, self.priority, self.when_full = folder, priority, when_full
        self.lock = threading.Condition()  # notified when there may be room, or work for the encoder
        self.scenes: dict[bytes, SpooledScene] = {}
        self.news: deque[SpooledPacket | SpooledScene] = deque()  # packets to send; scenes sealed or retired
        self.reorderings = 0
        self._database = open_database(folder / FILE, "a spool", SCRIPTS, durable=False)
        self.ledger, self.disk = Ledger(self._database, self.lock), Disk(folder, limit)
        self._load()
        self.obey()

    def _load(self) -> None:
        files = set(self.disk.folder.glob("*-*.packet"))
        for row in self.ledger.query("SELECT * FROM scenes ORDER BY number"):
            scene = self.scenes[row[1]] = SpooledScene(*row)
            if scene.rank >= 0:
                self._set(scene, rank=rank_of(scene.name, self.priority))
            rows = self.ledger.query("SELECT * FROM packets WHERE scene = ? ORDER BY start", scene.number)
            for _, start, stop, *key, content, station in rows:
                scene.append(SpooledPacket(scene, Key.of(*key), start, stop, content, station))
            for packet in filter(scene.lacks, scene.packets):
                # Sealing makes the files durable. Before that, a power cut may have emptied them.
                if self.disk.path(packet) in files and (scene.sealed or self.disk.is_intact(packet)):
                    files.remove(self.disk.path(packet))
                    self.disk.keep(packet)
            if scene.sealed and +scene.missing:
                self._set(scene, sealed=False)
            self.news.append(scene)
        for path in files:
            path.unlink()

    def close(self) -> None:
        with self.lock:
            self.disk.close()
            self._database.close()

    def close_if_spent(self) -> bool:
        """Close it if nothing would be lost with its folder."""
        query = "SELECT 1 FROM scenes UNION ALL SELECT 1 FROM shares UNION ALL SELECT 1 FROM taken LIMIT 1"
        with self.lock:
            if is_spent := not self.ledger.query(query):
                self.close()
        return is_spent

    def sync(self) -> None:
        self.ledger.query("PRAGMA wal_checkpoint(FULL)")

    def begin(
        self, id: bytes, name: str, source: bytes, replaced: SpooledScene | None = None
    ) -> SpooledScene:
        """A new scene, or the one that has this id. It takes the place of any that it has `replaced`."""
        rank = replaced.rank if replaced else rank_of(name, self.priority)
        row = id, name, source, False, replaced.id if replaced else None, False, 0, rank
        with self.lock:
            if id not in self.scenes:
                self.ledger.write("INSERT INTO scenes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", row)
                ((number,),) = self.ledger.query("SELECT number FROM scenes WHERE id = ?", id)
                self.scenes[id] = SpooledScene(number, *row)
            if replaced:
                self.ledger.write("DELETE FROM shares WHERE scene = ?", (replaced.id,))
                self._retire(replaced)
            return self.scenes[id]

    def list_packet(self, scene: SpooledScene, key: Key, data: Bytes) -> SpooledPacket | None:
        """Give a packet its place among the scene's bytes. Returns it if the spool lacks it.

        One that has been listed before must be the same as it was.
        """
        content = digest(data)
        with self.lock:
            if scene.sealed:  # an order has dropped it
                return None
            if not (packet := scene.by_key.get(key)):
                packet = SpooledPacket(scene, key, scene.size, scene.size + len(data), content)
                if packet.stop > MAX_SCENE_BYTES:
                    raise InputError(f"a scene on the link may take {MAX_SCENE_BYTES:,} bytes")
                row = (scene.number, packet.start, packet.stop, *map(int, key), content)
                self.ledger.write("INSERT INTO packets VALUES (?, ?, ?, ?, ?, ?, ?, ?, NULL)", row)
                scene.append(packet)
            if packet.digest != content:
                raise InputError("it no longer encodes to the packets that were spooled")
            previous, scene.segment = scene.segment, key.segment
            self.disk.remove(scene.spent(previous))
            return packet if scene.lacks(packet) else None

    def store(self, packet: SpooledPacket, data: Bytes) -> bool:
        """Put a listed packet on the disk. Returns False if it has to wait for room."""
        with self.lock:
            if self.when_full == WhenFull.THIN:
                self._thin_for(packet)
            if not packet.scene.lacks(packet):
                return True
            if not self._has_room(packet):
                return False
        with writing_to(path := self.disk.path(packet)):
            path.write_bytes(data)
        with self.lock:
            packet.checked = True
            is_wanted = packet.scene.lacks(packet) and not packet.scene.sealed
            self.disk.keep(packet)
            if is_wanted:
                self.news.append(packet)
            else:
                self.disk.remove([packet])
        return True

    def _has_room(self, packet: SpooledPacket) -> bool:
        """A packet is let in over the limit if nothing could be freed by waiting."""
        # Thinning makes room as it is needed, and a copy must not wait behind the packets that need it.
        layer = 0 if self.when_full == WhenFull.THIN or packet.station else packet.key.layer
        return self.disk.fits(packet.size, layer) or (packet.size <= self.disk.free and not self.can_send)

    @property
    def can_send(self) -> bool:
        """Whether a station could take something that would then leave the spool."""
        scenes = (scene for scene in self.scenes.values() if scene.is_ready or scene.sealed)
        packets = (packet for scene in scenes for layer in scene.sendable.values() for packet in layer)
        return any(all(need.on_disk or need.station for need in packet.needs()) for packet in packets)

    def _thin_for(self, packet: SpooledPacket) -> None:
        """Give up the packets that would be sent last, until the packet fits or is one of them."""
        basis = packet.scene.by_key.get(packet.key._replace(kind=Kind.BASIS, strip=0))
        if packet.is_thinnable and any(each and each.station == NOBODY for each in (packet.below, basis)):
            self._abandon([packet], Cause.THINNED)
        while packet.station is None and not self.disk.fits(packet.size, 0):
            layers = (layer for scene in self.scenes.values() for layer in scene.sendable.values())
            lasts = (next((each for each in reversed(layer) if each.is_thinnable), None) for layer in layers)
            if not (candidates := [*filter(None, lasts), *[packet] * packet.is_thinnable]):
                return
            victim = max(candidates, key=lambda each: each.worth)
            if not victim.scene.cause:
                log.warning("the spool is full: giving up the finest layers of %s", victim.scene.name)
            self._abandon([victim], Cause.THINNED)
            self.news.append(victim.scene)

    def _abandon(self, packets: list[SpooledPacket], cause: Cause) -> None:
        for scene in {packet.scene for packet in packets if packet.scene.cause < cause}:
            self._set(scene, cause=cause)
        self.deliver(packets, NOBODY)

    def end_listing(self, scene: SpooledScene) -> None:
        """All of a scene's packets have been listed. It is sealed too, unless some have to be coded again."""
        self.disk.sync([packet for packet in scene.packets if packet.on_disk])
        with self.lock:
            self._set(scene, listed=True, sealed=not +scene.missing)
            previous, scene.segment = scene.segment, -1
            self.disk.remove(scene.spent(previous))
            self.sync()
            self.news.append(scene)

    def give_up(self, scene: SpooledScene, cause: Cause = Cause.LOST) -> None:
        """No more of the scene will be coded. What is on the disk is still sent, unless it is dropped."""
        with self.lock:
            self._set(scene, source=b"", cause=max(cause, scene.cause))
            waiting = [packet for packet in scene.packets if packet.station is None]
            self._abandon(
                [packet for packet in waiting if cause == Cause.DROPPED or not packet.on_disk], cause
            )
            self.end_listing(scene)

    def set_source(self, scene: SpooledScene, source: bytes) -> None:
        self._set(scene, source=source)

    def obey(self, orders: Iterable[Order] = ()) -> None:
        """Carry out these orders, and any that `cubelink spool` has left. None is obeyed twice."""
        with self.lock:
            self.ledger.write(
                "INSERT OR IGNORE INTO orders VALUES (?, ?, ?, 0)", *map(msgspec.structs.astuple, orders)
            )
            for row in sorted(self.ledger.query("SELECT issued, scene, action FROM orders WHERE NOT obeyed")):
                if (scene := self.scenes.get(row[1])) and row[2] == Action.DROP:
                    self.give_up(scene, Cause.DROPPED)
                elif scene:
                    log.info("%s goes first, by order", scene.name)
                    self._set(scene, rank=min(0, *(each.rank for each in self.scenes.values())) - 1)
                    self.reorderings += 1
                    self.lock.notify_all()
                self.ledger.write(
                    "UPDATE orders SET obeyed = 1 WHERE (issued, scene, action) = (?, ?, ?)", row
                )

    def read(self, packet: SpooledPacket, start: int, stop: int) -> bytes:
        if not self.disk.is_intact(packet):
            self._set(packet.scene, sealed=False)
            raise LinkError(f"{self.disk.path(packet)} is damaged. Run the command again to encode it anew.")
        return self.disk.read(packet, start, stop)

    def deliver(self, packets: list[SpooledPacket], station: bytes) -> None:
        """A station holds these durably, and has said so."""
        self._assign(packets, station)
        for packet in packets:
            is_spent = station == NOBODY or not packet.is_shared
            self.disk.remove(packet.scene.spent(packet.key.segment) + [packet] * is_spent)

    def recall(self, packets: list[SpooledPacket]) -> None:
        """Their station no longer holds these. Those that have been freed will be coded again."""
        self._assign(packets, None)
        self.news.extend(packets)
        for scene in {packet.scene for packet in packets if not packet.on_disk}:
            self._set(scene, sealed=False)

    def _assign(self, packets: list[SpooledPacket], station: bytes | None) -> None:
        rows = [(station, packet.scene.number, packet.start) for packet in packets]
        self.ledger.write("UPDATE packets SET station = ? WHERE scene = ? AND start = ?", *rows)
        for packet in packets:
            packet.scene.update(packet, station, packet.on_disk)
        self.lock.notify_all()

    def retire_if_done(self, scene: SpooledScene) -> Arrival | None:
        """Forget a scene of which nothing is left to send. One that failed from the start has no arrival."""
        if self.scenes.get(scene.id) is not scene or not scene.sealed or scene.waiting.total():
            return None
        self._retire(scene)
        held = [packet for packet in scene.packets if packet.station]
        stations = len({packet.station for packet in held})
        arrival = Arrival(scene.name, sum(packet.size for packet in held), stations, scene.shortfall)
        return arrival if scene.packets or scene.cause == Cause.DROPPED else None

    def _retire(self, scene: SpooledScene) -> None:
        shortfall = msgspec.msgpack.encode(scene.shortfall)
        with self._database:
            self._database.execute("UPDATE shares SET shortfall = ? WHERE scene = ?", (shortfall, scene.id))
            self._database.execute("DELETE FROM packets WHERE scene = ?", (scene.number,))
            self._database.execute("DELETE FROM scenes WHERE number = ?", (scene.number,))
        self.disk.remove(scene.packets)
        del self.scenes[scene.id]
        self.news.append(scene)
        self.lock.notify_all()

    def _set(self, scene: SpooledScene, **columns: object) -> None:
        names = ", ".join(f"{name} = ?" for name in columns)
        self.ledger.write(f"UPDATE scenes SET {names} WHERE number = ?", (*columns.values(), scene.number))
        for name, value in columns.items():
            setattr(scene, name, value)
