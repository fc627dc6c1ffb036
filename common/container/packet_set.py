"""One scene's packets, found in any number of buffers and files."""

import mmap
from pathlib import Path

from ..base.buffers import Buffer
from ..errors import IncompleteError, InputError, StreamError
from .packets import MAGIC, SCENE_KEY, VERSIONS, Key, Kind, Located, scan

Source = Buffer | memoryview | str | Path


class PacketSet:
    """A packet's body is read and checked only when it is asked for."""

    def __init__(self, *sources: Source) -> None:
        self._found: dict[Key, list[Located]] = {}
        self._checked: dict[Key, Located | None] = {}
        tags: dict[int, int] = {}
        buffers = [_open(source) for source in sources]
        for buffer in buffers:
            for packet in scan(buffer):
                if not packet.key.is_known:
                    if packet.needed:
                        raise StreamError(
                            f"the stream needs packets of kind {packet.key.kind}, which this release does "
                            "not know: upgrade cubelink"
                        )
                    continue
                self._found.setdefault(packet.key, []).append(packet)
                if packet.key.kind in (Kind.PATTERN, Kind.BASIS, Kind.STRIP):
                    _same(tags.setdefault(packet.key.segment, packet.tag) == packet.tag)
                else:
                    _same(self._found[packet.key][0].body_checksum == packet.body_checksum)
        self.segments = sorted(tags)
        if (scene := self._intact(SCENE_KEY)) is None:
            raise _no_header(bytes(buffers[0][: len(MAGIC) + 1]) if buffers else b"", bool(self._found))
        self.version, self.scene_id = scene.version, scene.tag

    def _intact(self, key: Key) -> Located | None:
        if key not in self._checked and key in self._found:
            self._checked[key] = next((packet for packet in self._found[key] if packet.is_intact()), None)
        return self._checked.get(key)

    def body(self, key: Key) -> memoryview | None:
        packet = self._intact(key)
        return None if packet is None else packet.body

    def layers(self, segment: int, kind: Kind, strip: int, most: int) -> list[memoryview]:
        """The bodies from the preview on, up to the first that is missing."""
        bodies: list[memoryview] = []
        while len(bodies) < most and (body := self.body(Key(len(bodies), segment, kind, strip))) is not None:
            bodies.append(body)
        return bodies

    def sizes(self) -> dict[Key, int]:
        return {key: packet.end - packet.start for key in self._found if (packet := self._intact(key))}


def _open(source: Source) -> Buffer:
    if isinstance(source, bytes | bytearray | mmap.mmap):
        return source
    if isinstance(source, memoryview):
        return source.tobytes()
    if not isinstance(source, str | Path):
        raise InputError(f"a stream is bytes or the path of a file, and not {type(source).__name__}")
    try:
        with open(source, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.peek(1) else b""
    except OSError as error:
        raise InputError(f"{source} cannot be read: {error.strerror}") from None


def _same(condition: bool) -> None:
    if not condition:
        raise StreamError("these packets come from different scenes, or from different codings of one")


def _no_header(start: bytes, has_packets: bool) -> StreamError:
    if not start:
        return StreamError("the stream is empty")
    if has_packets or any((MAGIC + bytes([version])).startswith(start) for version in VERSIONS):
        return IncompleteError("the scene's header is cut short or damaged, and nothing decodes without it")
    if start.startswith(MAGIC):
        return StreamError(
            f"the stream has format version {start[-1]}, and this release reads up to {VERSIONS[-1]}: "
            "upgrade cubelink"
        )
    return StreamError("this is not a cubelink stream")
