"""A watched folder, whose cubes are taken once they are whole."""

import fcntl
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from ...common.base.inputs import plain_files, reading
from ...common.base.log import log
from ...common.cube.scene import Scene
from ...common.errors import CubelinkError, InputError
from ...common.files import CUBE_SUFFIXES, scene_files
from .sources import FileOptions, stamp_of

SETTLE_SECONDS = 2.0
_COMPLAIN_SECONDS = 30.0  # and after which a cube goes without its frames, or though it looks unfinished
_BLANK = (
    "%s is partly blank, but has not changed for %d s. If it does, a version will follow that replaces it."
)


@dataclass(slots=True)
class _Seen:
    files: list[Path]  # the cube's
    frames: list[Path]  # whether they are there or not
    stamp: bytes
    since: float
    taken: bool = False
    complained: bool = False
    not_before: float = 0.0


class Watch:
    def __init__(self, folder: Path, options: FileOptions | None = None, scratch: Path | None = None) -> None:
        self.folder, self._options, self._scratch = folder, options or FileOptions(), scratch
        self._seen: dict[str, _Seen] = {}

    def whole_files(self, now: float) -> list[Path]:
        """The cubes that have become whole since the last look, the oldest first."""
        with reading(self.folder):
            names = sorted(os.listdir(self.folder))
        self._seen = {name: self._look(name, now) for name in names if self._is_cube(name)}
        waiting = sorted((seen.since, name) for name, seen in self._seen.items() if not seen.taken)
        return [self.folder / name for _, name in waiting if self._take(name, now)]

    def _is_cube(self, name: str) -> bool:
        # Copying tools write under a hidden name, and rename at the end.
        if name[0] == "." or not name.lower().endswith(CUBE_SUFFIXES):
            return False
        return not any(frame.may_be(self.folder.absolute() / name) for frame in self._options.frames)

    def _look(self, name: str, now: float) -> _Seen:
        seen = self._seen.get(name)
        try:
            if seen and seen.taken:
                files, frames = seen.files, seen.frames
            else:
                files = scene_files(path := self.folder / name)
                frames = [frame.file for frame in self._options.beside(path).frames]
            stamp = stamp_of([*files, *filter(os.path.isfile, frames)])
        except InputError:
            files, frames, stamp = [], [], b""
        return seen if seen and seen.stamp == stamp else _Seen(files, frames, stamp, now)

    def _take(self, name: str, now: float) -> bool:
        seen = self._seen[name]
        frames = list(filter(os.path.isfile, seen.frames))
        patience = SETTLE_SECONDS if frames == seen.frames else _COMPLAIN_SECONDS
        if now < max(seen.since + patience, seen.not_before):
            return False
        try:
            files = plain_files(seen.files)
            is_unfinished = _looks_unfinished(self._options.open(self.folder / name, self._scratch), files)
            if file := next(filter(_is_open_for_writing, [*files, *frames]), None):
                raise InputError(f"{file} is still open for writing")
            if is_unfinished and now < seen.since + _COMPLAIN_SECONDS:
                seen.not_before = seen.since + _COMPLAIN_SECONDS
            elif seen.files:
                seen.taken = True
                if is_unfinished:
                    log.warning(_BLANK, self.folder / name, _COMPLAIN_SECONDS)
        except CubelinkError as error:
            if now >= seen.since + _COMPLAIN_SECONDS and not seen.complained:
                seen.complained = True
                log.warning("not taken yet: %s", error)
        return seen.taken


def _looks_unfinished(scene: Scene, files: list[Path]) -> bool:
    """A recorder may make its file at full size. What it has yet to write is then blank, or a hole."""
    line = scene.cube[-1:]
    last = line[..., -1] if scene.interleave == "bsq" else line
    sample = last.ravel()[:1].tobytes()
    return (last.size > 1 and last.tobytes() == sample * last.size) or any(map(_has_hole, files))


def _has_hole(path: Path) -> bool:
    with reading(path), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        return size > 0 and os.lseek(file.fileno(), 0, os.SEEK_HOLE) < size


def _is_open_for_writing(path: Path) -> bool:
    """A file made at its full size looks whole while its writer pauses. Linux refuses a lease on it."""
    if sys.platform != "linux":
        return False
    with reading(path), path.open("rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default signal would end the process
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # else it is another's file, or has no leases
    return False
