"""Finding a cube's companion frames, and making packets of them."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path

import msgspec

from ...common.base.inputs import check_file, naming, reading
from ...common.container.frames import (
    MAX_FRAME_BYTES,
    MAX_FRAMES,
    CameraInfo,
    Companion,
    companion_key,
    image_suffix,
)
from ...common.container.packets import Kind, Packet
from ...common.errors import InputError, OptionError

NAME = "{name}"


class Attachment(msgspec.Struct, frozen=True):
    """A frame's file, or with {name} in its path one for each cube, counted from the cube's folder."""

    path: bytes
    pose: CameraInfo

    @property
    def file(self) -> Path:
        return Path(os.fsdecode(self.path))

    @property
    def is_pattern(self) -> bool:
        return NAME in str(self.file)

    def beside(self, cube: Path, name: str) -> "Attachment":
        file = cube.parent / str(self.file).replace(NAME, name) if self.is_pattern else self.file
        return Attachment(bytes(file.absolute()), self.pose)

    def may_be(self, file: Path) -> bool:
        """Whether a file is named as the frame of some cube in its folder would be."""
        pattern = str(file.parent / self.file).split(NAME)
        return fnmatchcase(str(file), "*".join(map(escape, pattern)))

    def check(self) -> None:
        check_file(self.file)
        with reading(self.file), self.file.open("rb") as file:
            if not image_suffix(file.read(4)):
                raise InputError(f"{self.file} is no JPEG, PNG or TIFF file, so it cannot go as a frame")
            if (size := os.fstat(file.fileno()).st_size) > MAX_FRAME_BYTES:
                raise InputError(f"{self.file} has {size:,} bytes, and a frame may have {MAX_FRAME_BYTES:,}")


def with_companions(packets: Iterator[Packet], attachments: Sequence[Attachment]) -> Iterator[Packet]:
    """A scene's packets, with its frames before the first basis.

    So a station that has the whole cube can tell by a gap in its bytes that a frame is still to come.
    """
    while (packet := next(packets)).key.kind != Kind.BASIS:
        yield packet
    for number, attachment in enumerate(attachments):
        attachment.check()
        with reading(attachment.file):
            image = attachment.file.read_bytes()
        yield Packet(companion_key(number), Companion(attachment.pose, image).pack(), packet.tag)
    yield packet
    yield from packets


def check_frames(
    attachments: Sequence[Attachment], cubes: Sequence[tuple[Path, str]], *, watching: bool
) -> None:
    """Refuse now what could not be upsampled once it had been sent. `cubes` are files and their names."""
    from ...common.camera.colour import read_tags  # Pillow is loaded only for a sender with frames

    if len(attachments) > MAX_FRAMES or not (cubes or watching):
        raise OptionError(f"up to {MAX_FRAMES} frames go with a cube's file, or with the cubes of a folder")
    for attachment in attachments:
        if (watching or len(cubes) > 1) and not attachment.is_pattern:
            raise OptionError(
                f"--frame {attachment.file} cannot go with several cubes. Name each one's, as in {NAME}.jpg."
            )
        for path in (attachment.beside(*cube).file for cube in cubes if cube[0].exists()):
            if attachment.pose.response and not attachment.pose.encoding and path.exists():
                with reading(path), path.open("rb") as file, naming(path):
                    colour, _ = read_tags(file)
                colour.settle(path, None, is_photo=False)
