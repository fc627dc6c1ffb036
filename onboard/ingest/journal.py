"""One scene's raw lines from an instrument, kept on disk until they have been encoded."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from ...common.base.outputs import sync_folder, write_file
from ...common.cube.fields import CUT_FIELD, assign, canonical, has_classes
from ...common.cube.scene import Scene
from ...common.formats.envi import AXES, read_header
from ..spool.disk import sync_files
from ..spool.spool import Spool

_CHUNK_BYTES = 1 << 20
_PLACING_FIELDS = ("map info", "geo points", "rpc info", "y start")  # which count from the first line


class CutShortError(Exception):
    """The lines asked for will never come."""


class Journal:
    """One thread may append to it while another reads it. Opening it finds what a crash has left."""

    def __init__(self, spool: Spool, scene: bytes) -> None:
        self._spool, self._folder = spool, journal_folder(spool) / scene.hex()
        self.layout, self.fields = read_header(self._folder / "scene.hdr")
        self.before = (self._folder / "before.bin").read_bytes()
        self.line_bytes = replace(self.layout, shape=(1, *self.layout.shape[1:]), offset=0).end
        self.ended = True  # no more will be appended
        self._chunk = max(_CHUNK_BYTES // self.line_bytes, 1) * self.line_bytes
        self._wanted = 0  # bytes that the encoder is waiting for
        starts = sorted(int(path.stem) for path in self._folder.glob("*.raw"))
        self._first = self._synced = self.size = starts[0] if starts else 0  # those before have been encoded
        while self.size in starts:
            starts.remove(self.size)
            self.size += self._path(self.size).stat().st_size
        with spool.lock:
            spool.disk.journalled += self.size - self._first

    @classmethod
    def create(cls, spool: Spool, scene: bytes, header: bytes, before: bytes) -> "Journal":
        folder = journal_folder(spool) / scene.hex()
        folder.mkdir(parents=True)
        write_file(folder / "before.bin", before)
        write_file(folder / "scene.hdr", header)
        sync_folder(folder.parent)
        sync_folder(spool.folder)
        journal = cls(spool, scene)
        journal.ended = False
        return journal

    @property
    def lines(self) -> int:
        return self.size // self.line_bytes

    @property
    def first_line(self) -> int:
        return self._first // self.line_bytes

    def room(self) -> int:
        """How many bytes may be appended next. It waits while the spool is full, and is 0 at the end."""
        spool, left = self._spool, self.layout.shape[0] * self.line_bytes - self.size
        with spool.lock:
            spool.lock.wait_for(lambda: not left or self.size < self._wanted or _takes_lines(spool))
            while left and spool.disk.free < self._chunk:
                spool.lock.wait(1)
        return min(left, self._chunk - self.size % self._chunk)

    def append(self, data: bytes) -> None:
        with self._path(self.size - self.size % self._chunk).open("ab") as file:
            file.write(data)
        with self._spool.lock:
            self.size += len(data)
            self._spool.disk.journalled += len(data)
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

    def wait_for(self, lines: int, most_bytes: int | None = None) -> bool:
        """Whether so many lines have come, once they have or cannot.

        They are let in even if the spool is full, unless it is enough to wait for `most_bytes`.
        """
        size = lines * self.line_bytes
        with self._spool.lock:
            if most_bytes is None:
                self._wanted = max(self._wanted, size)
                self._spool.lock.notify_all()
            else:
                size = min(size, most_bytes)
            self._spool.lock.wait_for(lambda: self.ended or self.size >= size)
        self.sync()  # nothing is encoded that could be gone after a power cut
        return self.lines >= lines

    def scene(self, lines: range, nodata: float | None) -> Scene:
        """Its cube is read from here as the encoder asks for it."""
        fields, expected = dict(self.fields), self.layout.shape[0]
        if lines.start:
            fields = {key: value for key, value in fields.items() if canonical(key) not in _PLACING_FIELDS}
        if len(lines) < expected:
            assign(fields, CUT_FIELD, f"lines {lines.start}:{lines.stop} of {expected}")
        cube, before = cast(np.ndarray, _Cube(self, lines)), b"" if lines.start else self.before
        return Scene(cube, fields, self.layout.interleave, nodata, has_classes(fields), before)

    def read(self, start: int, stop: int) -> np.ndarray:
        """Lines as (lines, samples, bands). Any that have been released read as zeros."""
        if not self.wait_for(stop):
            raise CutShortError
        low, high = start * self.line_bytes, stop * self.line_bytes
        data = np.zeros(high - low, np.uint8)
        for chunk in self._chunks(max(low, self._first), high):
            with self._path(chunk).open("rb") as file:
                at = max(chunk, low)
                file.seek(at - chunk)
                file.readinto(data[at - low : min(chunk + self._chunk, high) - low].data)
        layout = replace(self.layout, shape=(stop - start, *self.layout.shape[1:]))
        return (
            data.view(layout.dtype).reshape(layout.file_shape).transpose(np.argsort(AXES[layout.interleave]))
        )

    def release(self, lines: int) -> None:
        """The lines before this one are in packets that are durable."""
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


class _Cube:
    """What the encoder takes for a cube: a shape, a type, and runs of lines."""

    def __init__(self, journal: Journal, lines: range) -> None:
        self.shape, self.dtype = (len(lines), *journal.layout.shape[1:]), journal.layout.dtype
        self._journal, self._lines = journal, lines

    def __getitem__(self, part: slice) -> np.ndarray:
        lines = self._lines[part]
        return self._journal.read(lines.start, lines.stop)[:: lines.step]


def _takes_lines(spool: Spool) -> bool:
    disk = spool.disk
    return disk.journalled < disk.limit // 2 and disk.journalled + disk.size < disk.limit


def journal_folder(spool: Spool) -> Path:
    return spool.folder / "journal"


def has_journal(spool: Spool, scene: bytes) -> bool:
    return (journal_folder(spool) / scene.hex()).is_dir()


def clear_spent_journals(spool: Spool) -> None:
    """A crash may leave the journal of a scene that was never begun, or has been sealed."""
    for folder in journal_folder(spool).glob("[0-9a-f]" * 24):
        scene = spool.scenes.get(bytes.fromhex(folder.name))
        if scene is None or scene.sealed:
            shutil.rmtree(folder)
