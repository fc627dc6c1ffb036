"""The files of a spool's packets, and the room that the spool has."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...common.base.hashing import digest
from ...common.base.outputs import sync_folder, writing_to
from .records import SpooledPacket

_RESERVE = 1 << 20  # of the disk, so that a delivery can still be recorded
_MAX_OPEN = 8
# Of the room for packets, what each layer may fill. So a full spool still takes a new scene's coarse layers.
_LAYER_SHARES = (1.0, 0.9, 0.85, 0.8)


class Disk:
    def __init__(self, folder: Path, limit: int) -> None:
        self.folder, self.limit = folder / "packets", limit
        self.size = 0  # of the packets' files
        self.journalled = 0  # bytes of lines that wait to be coded
        self.promised = 0  # to such lines
        self._open: dict[SpooledPacket, int] = {}
        self.folder.mkdir(exist_ok=True)

    @property
    def free(self) -> int:
        return shutil.disk_usage(self.folder).free - _RESERVE

    @property
    def available(self) -> int:
        """What the disk has for the spool."""
        return self.size + self.journalled + self.free

    @property
    def capacity(self) -> int:
        return min(self.limit, self.available)

    def fits(self, size: int, layer: int) -> bool:
        capacity = self.capacity
        room = capacity - min(max(self.journalled, self.promised), capacity // 2)
        share = _LAYER_SHARES[min(layer, len(_LAYER_SHARES) - 1)]
        return size <= self.free and self.size + size <= share * room

    def path(self, packet: SpooledPacket) -> Path:
        return self.folder / f"{packet.scene.number}-{packet.start}.packet"

    def is_intact(self, packet: SpooledPacket) -> bool:
        packet.checked = packet.checked or digest(self.path(packet).read_bytes()) == packet.digest
        return packet.checked

    def read(self, packet: SpooledPacket, start: int, stop: int) -> bytes:
        if packet not in self._open:
            if len(self._open) >= _MAX_OPEN:
                os.close(self._open.pop(next(iter(self._open))))
            self._open[packet] = os.open(self.path(packet), os.O_RDONLY)
        return os.pread(self._open[packet], stop - start, start - packet.start)

    def keep(self, packet: SpooledPacket) -> None:
        """Count a packet whose file has been written."""
        packet.scene.update(packet, packet.station, on_disk=True)
        self.size += packet.size

    def remove(self, packets: Iterable[SpooledPacket]) -> None:
        for packet in packets:
            if packet.on_disk:
                if packet in self._open:
                    os.close(self._open.pop(packet))
                self.path(packet).unlink(missing_ok=True)
                packet.scene.update(packet, packet.station, on_disk=False)
                self.size -= packet.size

    def sync(self, packets: Iterable[SpooledPacket]) -> None:
        sync_files(map(self.path, packets), self.folder)

    def close(self) -> None:
        while self._open:
            os.close(self._open.popitem()[1])


def sync_files(paths: Iterable[Path], folder: Path) -> None:
    """Make files durable, but for those that another thread has just freed."""
    for path in paths:
        with suppress(FileNotFoundError), writing_to(path), path.open("rb") as file:
            os.fsync(file.fileno())
    sync_folder(folder)
