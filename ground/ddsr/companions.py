"""The companion frames in a stream: as files, and as estimates."""

import logging
import os
from collections.abc import Callable
from itertools import count
from pathlib import Path

import numpy as np

from ...common.base.inputs import check_file, naming
from ...common.base.outputs import write_file
from ...common.camera.bands import BANDS
from ...common.camera.response import normalised
from ...common.container.frames import MAX_FRAMES, CameraInfo, Companion, companion_key, image_suffix
from ...common.container.packet_set import PacketSet
from ...common.errors import CubelinkError, InputError
from ..export.partial import partial_files
from .encodings import ENCODINGS
from .files import Shot, upsample_file
from .guide import GuideError
from .options import Sampling

FOLDER = "frames"  # in a station's own, so that no estimate lies among measured cubes
_log = logging.getLogger(__name__)


def extract_frames(stream: Path, folder: Path) -> list[tuple[Path, CameraInfo]]:
    """Write each frame that has arrived as NAME.frame-1.jpg and so on. No other file is replaced."""
    check_file(stream)
    frames: list[tuple[Path, CameraInfo]] = []
    with naming(stream):
        shares = PacketSet(stream)
        for number in range(MAX_FRAMES):
            if (body := shares.body(companion_key(number))) is not None:
                companion = Companion.unpack(body)
                folder.mkdir(exist_ok=True)
                taken = [path for path, _ in frames]
                frames.append(
                    (_keep(companion.image, folder / stream.stem, number + 1, taken), companion.pose)
                )
    return frames


def _keep(image: bytes, stem: Path, first: int, taken: list[Path]) -> Path:
    suffix = image_suffix(image) or ".unknown"

    def suits(path: Path) -> bool:
        if os.path.lexists(path):
            return path not in taken and path.stat().st_size == len(image) and path.read_bytes() == image
        return not any(os.path.lexists(path.with_suffix(other)) for other in (".hdr", ".jpg", ".png", ".tif"))

    path = next(filter(suits, (Path(f"{stem}.frame-{number}{suffix}") for number in count(first))))
    if not path.exists():
        write_file(path, image)
    return path


def shot_of(path: Path, pose: CameraInfo) -> Shot:
    with naming(path):
        if len(pose.response) not in (0, 3 * BANDS) or pose.encoding not in ("", *ENCODINGS):
            raise InputError("the camera that came with it is malformed")
        response = normalised(np.reshape(pose.response, (3, BANDS))) if pose.response else None
    return Shot(path, response, ENCODINGS.get(pose.encoding), pose.offset)


def cube_beside(stream: Path) -> Path | None:
    """The cube, whole or partial, that a station has made of this stream."""
    header = stream.with_suffix(".hdr")
    return next((path for path in (header, partial_files(header)[-1]) if path.is_file()), None)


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
