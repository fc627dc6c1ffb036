"""The companion frames in a stream: as files, and as estimates."""

import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ...common.base.inputs import naming
from ...common.camera.bands import BANDS
from ...common.camera.response import normalised
from ...common.container.frames import CameraInfo
from ...common.errors import CubelinkError, InputError
from ..publish.frames import cube_beside, extract_frames
from .encodings import ENCODINGS
from .files import Shot, upsample_file
from .guide import GuideError
from .options import Sampling

_log = logging.getLogger(__name__)


def shot_of(path: Path, pose: CameraInfo) -> Shot:
    with naming(path):
        if len(pose.response) not in (0, 3 * BANDS) or pose.encoding not in ("", *ENCODINGS):
            raise InputError("the camera that came with it is malformed")
        response = normalised(np.reshape(pose.response, (3, BANDS))) if pose.response else None
    return Shot(path, response, ENCODINGS.get(pose.encoding), pose.offset)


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

    Unless a guide is named, the cube beside the stream is one for each frame that it suits.
    """
    if not (frames := extract_frames(stream, folder)):
        raise InputError(f"{stream} holds no companion frame")
    failures = []
    for path, pose in frames:
        target = path.with_suffix(".hdr")
        try:
            shot = shot_of(path, pose)
            try:
                upsample_file(
                    shot, target, guide or cube_beside(stream), sampling, force=force, threads=threads
                )
            except GuideError as error:
                if guide:
                    raise
                _log.warning(f"{target} has no guide, and so is in the frame's units: {error}")
                upsample_file(shot, target, None, sampling, force=force, threads=threads)
            on_estimate(target)
        except CubelinkError as error:
            failures.append(error)
    return failures
