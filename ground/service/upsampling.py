"""The station's work on companion frames, kept out of the way of reception."""

import glob
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, Popen

from ...common.base.log import log
from ...common.errors import LinkError
from ..publish.frames import FOLDER, cube_beside

_WAIT_SECONDS = 0.2


class _Estimator:
    """It takes one scene at a time, and its latest state only."""

    def __init__(self, out: Path, stop: threading.Event, command: Sequence[str]) -> None:
        self.folder, self.pool = out / FOLDER, ThreadPoolExecutor(1)
        self.failed: set[str] = set()
        self._out, self._stop, self._command = out, stop, command
        self._waiting: set[str] = set()

    def take(self, name: str) -> None:
        if name not in self._waiting:
            self._waiting.add(name)
            self.pool.submit(self._bring_up_to_date, name)

    def _bring_up_to_date(self, name: str) -> None:
        self._waiting.discard(name)
        stream, done = self._out / f"{name}.clk", self.folder / f".{name}.estimated"
        if self._stop.is_set() or not any(self.folder.glob(f"{glob.escape(name)}.frame-*")):
            return
        try:
            # Taken beforehand, since more of the scene may be published meanwhile.
            inputs = [path.stat() for path in (stream, cube_beside(stream)) if path]
            stamp = repr([(each.st_size, each.st_mtime_ns) for each in inputs])
            if not (done.exists() and done.read_text() == stamp):
                self.failed.add(name)
                if self._upsample(stream):
                    done.write_text(stamp)
                    self.failed.remove(name)
        except OSError as error:
            log.warning(f"the frames of {name} are not upsampled: {error}")

    def _upsample(self, stream: Path) -> bool:
        """In a process of its own, on one thread, which runs only while a core has nothing else to do."""
        arguments = ["upsample", "--force", "--threads=1", "--", str(stream), str(self.folder)]
        # Standard output lists measured cubes only, and Ctrl-C is for the station alone.
        with Popen([*self._command, *arguments], stdin=DEVNULL, stdout=2, process_group=0) as process:
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)
            while process.poll() is None:
                if self._stop.wait(_WAIT_SECONDS):
                    process.kill()  # the next run clears its drafts
                    process.wait()
        return not process.returncode


@contextmanager
def estimating(out: Path, stop: threading.Event, command: Sequence[str]) -> Iterator[Callable[[str], None]]:
    """A function to call with each published scene's name. The block's end waits for the work.

    `command` starts cubelink.
    """
    estimator = _Estimator(out, stop, command)
    with estimator.pool:
        try:
            # An earlier run may have been stopped before them, or have had no --upsample.
            for name in sorted(
                {path.name.rpartition(".frame-")[0] for path in estimator.folder.glob("*.frame-*")}
            ):
                if (out / f"{name}.clk").exists():
                    estimator.take(name)
            yield estimator.take
        except BaseException:
            stop.set()
            raise
    if estimator.failed and not stop.is_set():
        raise LinkError("not every frame could be upsampled. The causes are above.")
