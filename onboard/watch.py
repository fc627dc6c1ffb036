"""A watched folder, whose cubes are taken once they are whole."""

import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import InputError
from ..common.files import open_scene, scene_files
from ..common.inputs import reading
from ..common.notices import log
from .sources import stamp_of

SETTLE_SECONDS = 2.0
_COMPLAIN_SECONDS = 30.0


@dataclass(slots=True)
class _Seen:
    files: list[Path]
    stamp: bytes
    since: float
    taken: bool = False
    complained: bool = False


class Watch:
    def __init__(self, folder: Path, nodata: float | None = None) -> None:
        self.folder, self._nodata = folder, nodata
        self._seen: dict[str, _Seen] = {}

    def whole_files(self, now: float) -> list[Path]:
        """The headers and .npy files that have become whole since the last look, the oldest first."""
        with reading(self.folder):
            names = sorted(os.listdir(self.folder))
        # Copying tools write under a hidden name, and rename at the end.
        names = [name for name in names if name.lower().endswith((".hdr", ".npy")) and name[0] != "."]
        self._seen = {name: self._look(name, now) for name in names}
        waiting = sorted((seen.since, name) for name, seen in self._seen.items() if not seen.taken)
        return [self.folder / name for _, name in waiting if self._take(name, now)]

    def _look(self, name: str, now: float) -> _Seen:
        seen = self._seen.get(name)
        try:
            files = seen.files if seen and seen.taken else scene_files(self.folder / name)
            stamp = stamp_of(files)
        except InputError:
            files, stamp = [], b""
        return seen if seen and seen.stamp == stamp else _Seen(files, stamp, now)

    def _take(self, name: str, now: float) -> bool:
        seen = self._seen[name]
        if now < seen.since + SETTLE_SECONDS:
            return False
        try:
            open_scene(self.folder / name, self._nodata)
            if any(map(_is_open_for_writing, seen.files)):
                raise InputError(f"{self.folder / name} is still open for writing")
            seen.taken = bool(seen.files)
        except InputError as error:
            if now >= seen.since + _COMPLAIN_SECONDS and not seen.complained:
                seen.complained = True
                log.warning("not taken yet: %s", error)
        return seen.taken


def _is_open_for_writing(path: Path) -> bool:
    """A file made at its full size looks whole while its writer pauses. Linux refuses a lease on it."""
    if sys.platform != "linux":
        return False
    import fcntl

    with reading(path), path.open("rb") as file:
        try:
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # the default signal would end the process
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return isinstance(error, BlockingIOError)  # else it is another's file, or has no leases
    return False
