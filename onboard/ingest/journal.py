"""One scene's raw lines from an instrument, kept on disk until they have been encoded."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...common.base.outputs import sync_folder, write_file, writing_to
from ...common.formats.envi import AXES, read_header
from ..spool.disk import sync_files
from ..spool.spool import Spool, WhenFull

_CHUNK_BYTES = 1 << 20


class Journal:
    """One thread may append to it while another reads it. Opening it finds what a crash has left."""

    def __init__(self, spool: Spool, name: bytes) -> None:
        self._spool, self._folder = spool, journal_folder(spool) / name.hex()
        self.layout, self.fields = read_header(self._folder / "scene.hdr")
        self.before = (self._folder / "before.bin").read_bytes()
        self.line_bytes = replace(self.layout, shape=(1, *self.layout.shape[1:]), offset=0).end
        self.ended = True  # no more will be appended
        self._chunk = max(_CHUNK_BYTES // self.line_bytes, 1) * self.line_bytes
        self._wanted = 0  # bytes that the encoder is waiting for
        starts = {int(path.stem) for path in self._folder.glob("*.raw")}
        self._first = self._synced = self.size = min(starts, default=0)  # those before have been encoded
        while self.size in starts:
            starts.remove(self.size)
            self.size += self._path(self.size).stat().st_size
        with spool.lock:
            spool.disk.journalled += self.size - self._first

    @classmethod
    def create(cls, spool: Spool, name: bytes, header: bytes, before: bytes) -> "Journal":
        folder = journal_folder(spool) / name.hex()
        folder.mkdir(parents=True)
        write_file(folder / "before.bin", before)
        write_file(folder / "scene.hdr", header)
        sync_folder(folder.parent)
        sync_folder(spool.folder)
        journal = cls(spool, name)
        journal.ended = False
        return journal

    @property
    def lines(self) -> int:
        return self.size // self.line_bytes

    @property
    def first_line(self) -> int:
        return self._first // self.line_bytes

    @property
    def room(self) -> int:
        """How many bytes go into the next `append`. It is 0 at the scene's end."""
        return min(self.layout.shape[0] * self.line_bytes - self.size, self._chunk - self.size % self._chunk)

    @property
    def takes_more(self) -> bool:
        """Lines are read ahead of the encoder as far as they were promised room, or when thinning further."""
        disk = self._spool.disk
        ahead = disk.capacity // 2 if self._spool.when_full == WhenFull.THIN else 0
        return self.size < self._wanted or disk.journalled < max(disk.promised, ahead)

    def append(self, data: bytes) -> None:
        path = self._path(self.size - self.size % self._chunk)
        with writing_to(path), path.open("ab") as file:
            file.write(data)
        with self._spool.lock:
            self.size += len(data)
            self._spool.disk.journalled += len(data)
            if self.size - len(data) < self._wanted <= self.size:
                self._spool.lock.notify_all()

    def sync(self) -> None:
        """Make what has been appended outlive the machine."""
        size = self.size
        if self._synced < size:
            sync_files(map(self._path, self._chunks(self._synced, size)), self._folder)
            self._synced = size

    def end(self) -> None:
        with self._spool.lock:
            self.ended = True
            self._spool.lock.notify_all()

    def want(self, lines: int) -> None:
        """So many lines are let in even if the spool is full."""
        with self._spool.lock:
            self._wanted = lines * self.line_bytes
            self._spool.lock.notify_all()

    def read(self, lines: range) -> np.ndarray:
        """As (lines, samples, bands)."""
        self.sync()  # nothing is encoded that could be gone after a power cut
        low, high = lines.start * self.line_bytes, lines.stop * self.line_bytes
        data = np.empty(high - low, np.uint8)
        for chunk in self._chunks(low, high):
            with self._path(chunk).open("rb") as file:
                at = max(chunk, low)
                file.seek(at - chunk)
                file.readinto(data[at - low : min(chunk + self._chunk, high) - low].data)
        layout = replace(self.layout, shape=(len(lines), *self.layout.shape[1:]))
        samples = data.view(layout.dtype).reshape(layout.file_shape)
        return samples.transpose(np.argsort(AXES[layout.interleave]))

    def release(self, lines: int) -> None:
        """The lines before this one are in packets that are durable. The last file stays, for the size."""
        while self._first + self._chunk <= min(lines * self.line_bytes, self.size - 1):
            self._path(self._first).unlink()
            self._forget(self._first + self._chunk)

    def remove(self) -> None:
        shutil.rmtree(self._folder)

    def close(self) -> None:
        """It no longer counts towards the spool's fill."""
        self._forget(self.size)

    def _forget(self, first: int) -> None:
        with self._spool.lock:
            self._spool.disk.journalled -= first - self._first
            self._first = first
            self._spool.lock.notify_all()

    def _chunks(self, start: int, stop: int) -> range:
        return range(start - start % self._chunk, stop if start < stop else 0, self._chunk)

    def _path(self, start: int) -> Path:
        return self._folder / f"{start:020}.raw"


def journal_folder(spool: Spool) -> Path:
    return spool.folder / "journal"


def open_journals(spool: Spool, wanted: Collection[bytes]) -> dict[bytes, Journal]:
    """The others go: a crash may leave the journal of a scene that was never begun, or has been sealed."""
    journals = {}
    for folder in journal_folder(spool).glob("[0-9a-f]" * 24):
        if (name := bytes.fromhex(folder.name)) in wanted:
            journals[name] = Journal(spool, name)
        else:
            shutil.rmtree(folder)
    return journals
