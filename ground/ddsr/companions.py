"""An estimate for each companion frame in a stream."""

import logging
from collections.abc import Callable
from pathlib import Path

from ...common.errors import CubelinkError, InputError
from ..publish.frames import cube_beside, extract_frames
from .files import FrameJob, Shot
from .guide import GuideError
from .options import Sampling

_log = logging.getLogger(__name__)


def upsample_stream(
    stream: Path,
    folder: Path,
    guide: Path | None,
    sampling: Sampling,
    on_estimate: Callable[[Path], None],
    *,
    force: bool = False,
    threads: int | None = None,
) -> list[CubelinkError]:
    """An estimate for each frame, and what kept any from being made.

    Unless a guide is named, the cube beside the stream is one for each frame that it suits. The estimate
    for a frame that is finer than its guide is that cube, sharpened.
    """
    if not (frames := extract_frames(stream, folder)):
        raise InputError(f"{stream} holds no companion frame")
    failures = []
    for path, pose in frames:
        target = path.with_suffix(".hdr")
        try:
            shot = Shot.of(path, pose)
            try:
                job = FrameJob(shot, target, guide or cube_beside(stream), sharpens=None, force=force)
            except GuideError as error:
                if guide:
                    raise
                _log.warning(f"{target} has no guide, and so is in the frame's units: {error}")
                job = FrameJob(shot, target, None, force=force)
            job.write(sampling, threads)
            on_estimate(target)
        except CubelinkError as error:
            failures.append(error)
    return failures
