"""Companion frames on the link: the options of `send`, and the station's work on them."""

import glob
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..common.errors import LinkError, OptionError
from .console import warn
from .status import explain
from .upsample import shot_of

if TYPE_CHECKING:
    from ..onboard.ingest.frames import Attachment

Frames = Annotated[
    list[str] | None,
    Option(
        "--frame",
        metavar="FILE[@LINE,SAMPLE]",
        help="An RGB frame that goes with the cube, and its place there. {name}.jpg is beside each cube.",
    ),
]
Upsample = Annotated[bool, Option("--upsample", help="Estimate a cube from each companion frame.")]
# -P, or a folder named cubelink in the working folder would be taken for the package.
CUBELINK = [sys.executable, "-P", "-m", "cubelink.cli"]
_WAIT_SECONDS = 0.2


def attachments_of(
    frames: list[str], camera: str | None, linear: bool, srgb: bool, files: list[Path], *, watching: bool
) -> tuple["Attachment", ...]:
    """What cannot be upsampled is refused now, and not after it has been sent."""
    if not frames:
        if camera or linear or srgb:
            raise OptionError("--camera, --linear and --srgb describe a frame, so give --frame too")
        return ()
    from ..common.container.frames import MAX_FRAMES
    from ..ground.ddsr.companions import pose_of
    from ..ground.ddsr.frames import read_frame
    from ..onboard.ingest.frames import NAME, Attachment
    from ..onboard.ingest.sources import stem_of

    if len(frames) > MAX_FRAMES or not (files or watching):
        raise OptionError(f"up to {MAX_FRAMES} frames go with a cube's file, or with the cubes of a folder")
    attachments = []
    for text in frames:
        placed = None if os.path.isfile(text) else re.fullmatch(r"(.+)@([-+\d.,; ]+)", text)
        shot = shot_of(
            Path(placed[1] if placed else text), camera, linear, srgb, placed[2] if placed else None
        )
        attachment = Attachment(bytes(shot.path), pose_of(shot))
        if (watching or len(files) > 1) and not attachment.is_pattern:
            raise OptionError(
                f"--frame {text} cannot go with several cubes. Name each one's, as in {NAME}.jpg."
            )
        for own in (attachment.beside(file, stem_of(file)) for file in files if file.exists()):
            if camera and not shot.encoding and own.file.exists():
                replace(shot, path=own.file).camera(read_frame(own.file))
        attachments.append(attachment)
    return tuple(attachments)


class _Estimator:
    """It takes one scene at a time, and its latest state only."""

    def __init__(self, out: Path, stop: threading.Event) -> None:
        from ..ground.ddsr.companions import FOLDER

        self.folder, self.pool = out / FOLDER, ThreadPoolExecutor(1)
        self.failed: set[str] = set()
        self._out, self._stop = out, stop
        self._waiting: set[str] = set()

    def take(self, name: str) -> None:
        if name not in self._waiting:
            self._waiting.add(name)
            self.pool.submit(self._bring_up_to_date, name)

    def _bring_up_to_date(self, name: str) -> None:
        from ..ground.ddsr.companions import cube_beside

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
            warn(f"the frames of {name} are not upsampled: {explain(error)}")

    def _upsample(self, stream: Path) -> bool:
        """In a process of its own, on one thread, which runs only while a core has nothing else to do."""
        arguments = ["upsample", "--force", "--threads=1", "--", str(stream), str(self.folder)]
        # Standard output lists measured cubes only, and Ctrl-C is for the station alone.
        with Popen([*CUBELINK, *arguments], stdin=DEVNULL, stdout=2, process_group=0) as process:
            os.setpriority(os.PRIO_PROCESS, process.pid, 19)
            while process.poll() is None:
                if self._stop.wait(_WAIT_SECONDS):
                    process.kill()  # the next run clears its drafts
                    process.wait()
        return not process.returncode


@contextmanager
def estimating(out: Path, stop: threading.Event) -> Iterator[Callable[[str], None]]:
    """A function to call with each published scene's name. The block's end waits for the work."""
    estimator = _Estimator(out, stop)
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
