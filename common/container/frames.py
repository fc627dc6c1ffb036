"""A companion frame as it travels: an image file and its camera, in a packet of its cube's stream."""

from typing import Annotated

import msgspec

from ..base.buffers import Bytes
from ..errors import StreamError
from .packets import Key, Kind

MAX_FRAMES = 256  # of one scene
MAX_FRAME_BYTES = 256 << 20
_SUFFIXES = {b"\xff\xd8": ".jpg", b"\x89PNG": ".png", b"II": ".tif", b"MM": ".tif"}
_Place = Annotated[int, msgspec.Meta(ge=-(2**48), le=2**48)]


class CameraInfo(msgspec.Struct, frozen=True, array_like=True):
    """How a frame was taken."""

    response: tuple[float, ...] = ()  # red, green and blue at 400, 410 ... 700 nm; none for a photo
    encoding: str = ""  # linear or srgb, unless it is left to the file
    offset: tuple[_Place, _Place] = (0, 0)  # the cube's line and sample at the frame's first pixel


class Companion(msgspec.Struct, frozen=True, array_like=True):
    pose: CameraInfo
    image: bytes  # the file, as it was

    def pack(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def unpack(cls, body: Bytes) -> "Companion":
        try:
            return msgspec.msgpack.decode(body, type=cls)
        except msgspec.DecodeError as error:
            raise StreamError(f"a companion frame's packet is malformed: {error}") from None


def companion_key(number: int) -> Key:
    """A frame is worth less than any preview."""
    return Key(1, 0, Kind.FRAME, number)


def is_companion(key: Key) -> bool:
    return key.kind == Kind.FRAME


def image_suffix(start: bytes) -> str | None:
    """Of a JPEG, PNG or TIFF file that starts so."""
    return next((suffix for lead, suffix in _SUFFIXES.items() if start.startswith(lead)), None)
