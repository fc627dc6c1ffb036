"""Finding a cube's companion frames, and making packets of them."""

import os
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from glob import escape
from pathlib import Path

import msgspec

from ...common.base.inputs import check_file, reading
from ...common.container.frames import MAX_FRAME_BYTES, CameraInfo, Companion, companion_key, image_suffix
from ...common.container.packets import Kind, Packet
from ...common.errors import InputError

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
        yield Packet(companion_key(number), Companion(attachment.pose, image).pack())
    yield packet
    yield from packets
