"""Companion frames as files: frames/NAME.frame-1.jpg and so on, with their estimates beside them."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path

from ...common.base.inputs import check_file, naming
from ...common.base.outputs import write_file
from ...common.container.frames import MAX_FRAMES, CameraInfo, Companion, companion_key, image_suffix
from ...common.container.packet_set import PacketSet
from ..export.partial import partial_files

FOLDER = "frames"  # in a station's own, so that no estimate lies among measured cubes
_NAME = re.compile(r"(.+)\.frame-(\d+)(\.spread)?\.(hdr|img|jpg|png|tif)")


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


def frame_files(folder: Path) -> dict[str, list[Path]]:
    """Each scene's frames and estimates in a station's folder, by their numbers."""
    files = defaultdict(list)
    with suppress(OSError):
        names = filter(None, map(_NAME.fullmatch, os.listdir(folder / FOLDER)))
        for found in sorted(names, key=lambda found: (int(found[2]), found[0])):
            files[found[1]].append(folder / FOLDER / found[0])
    return files


def is_estimate(path: Path) -> bool:
    found = _NAME.fullmatch(path.name)
    return bool(found and path.parent.name == FOLDER and found.groups()[2:] == (None, "hdr"))


def cube_beside(stream: Path) -> Path | None:
    """The cube, whole or partial, that a station has made of this stream."""
    header = stream.with_suffix(".hdr")
    return next((path for path in (header, partial_files(header)[-1]) if path.is_file()), None)
