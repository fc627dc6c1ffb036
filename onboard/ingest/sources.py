"""Where a spooled scene came from and how it is coded, so that a later run can take it up again."""

import os
import platform
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import xxhash
from msgspec import structs

from ...common.base.hashing import digest
from ...common.base.inputs import plain_files, reading
from ...common.base.text import printable
from ...common.container.packets import VERSION
from ...common.cube.fields import REPLACES_FIELD
from ...common.cube.scene import Scene
from ...common.errors import InputError
from ...common.fidelity import Fidelity, Mode
from ...common.files import Choice, is_stream, open_mask, open_scene, scene_files
from ...common.formats.envi import DATA_SUFFIXES
from ..settings import LINK_LAYERS, Settings
from .frames import Attachment

_MORE_SETTINGS = ("weights", "layers", "mask_above", "saturation")
_READ_BYTES = 1 << 20
_MAX_NAME = 200  # characters, which leaves room for a number


@dataclass(frozen=True)
class FileOptions:
    """How a cube's file is read, and the frames that go with it."""

    nodata: float | None = None
    choice: Choice | None = None
    frames: tuple[Attachment, ...] = ()
    reader: Callable[..., Scene] = open_scene  # or one that decodes streams too
    keeps_streams: bool = False  # a .clk file goes as it is, and is not coded again
    mask: Path | None = None  # of the pixels that get only the preview

    def open(self, path: Path, scratch: Path | None = None) -> Scene:
        scene = self.reader(path, self.nodata, self.choice, mapped=False, scratch=scratch)
        return replace(scene, mask=open_mask(self.mask, scene.cube.shape)) if self.mask else scene

    def beside(self, path: Path) -> "FileOptions":
        """With the frames of this very cube."""
        return replace(self, frames=tuple(frame.beside(path, stem_of(path)) for frame in self.frames))

    def files(self, path: Path) -> list[Path]:
        return [*scene_files(path), *(frame.file for frame in self.frames), *filter(None, [self.mask])]


class Checkpoint(msgspec.Struct, frozen=True):
    """How far the lines of a journal have been coded."""

    encoder: bytes
    most_lines: int  # of a segment
    line: int  # the next
    state: bytes | None = None


class Source(msgspec.Struct, frozen=True, omit_defaults=True):
    path: bytes  # empty for lines in a journal
    content: bytes  # a digest of the files, frames and all
    mode: str
    values: tuple[float, ...]
    effort: str
    model: bytes  # its path; empty for the shipped one
    nodata: float | None
    choice: Choice | None = None
    frames: tuple[Attachment, ...] = ()
    version: int = 1  # of a watched file
    is_coded: bool = False  # it is a stream that goes as it is
    # An option is left out at the default of `send`, so a command keeps its stamps from release to release.
    mask: bytes = b""  # its path
    weights: str | tuple[float, ...] | None = None
    layers: tuple[float, ...] = LINK_LAYERS
    mask_above: tuple[tuple[float, float], ...] = ()
    saturation: float | None = None
    # Of lines in a journal:
    lines_before: int = 0  # in the earlier scenes of the same input
    checkpoint: Checkpoint | None = None
    journal: bytes = b""  # the scene that another encoder began, if this is the rest of it
    start: int = 0  # and the first line of that

    @classmethod
    def of(cls, path: Path | None, settings: Settings, options: FileOptions) -> "Source":
        model = bytes(settings.model.absolute()) if settings.model else b""
        place, content = (bytes(path), content_digest(options.files(path))) if path else (b"", b"")
        coding = str(settings.fidelity.mode), settings.fidelity.values, settings.effort, model
        is_coded = options.keeps_streams and path is not None and is_stream(path)
        more = {name: getattr(settings, name) for name in _MORE_SETTINGS}
        more |= {"is_coded": is_coded, "mask": bytes(options.mask.absolute()) if options.mask else b""}
        source = cls(place, content, *coding, options.nodata, options.choice, options.frames, **more)
        return structs.replace(source, layers=LINK_LAYERS) if source.layers == LINK_LAYERS else source

    @property
    def options(self) -> FileOptions:
        mask = Path(os.fsdecode(self.mask)) if self.mask else None
        return FileOptions(self.nodata, self.choice, self.frames, mask=mask)

    @property
    def file(self) -> Path:
        return Path(os.fsdecode(self.path))

    def open(self, scratch: Path, reader: Callable[..., Scene]) -> Scene:
        scene = replace(self.options, reader=reader).open(self.file, scratch)
        if self.version == 1:
            return scene
        replaced = f"version {self.version - 1} of {name_of(self.file)}"
        return replace(scene, fields=scene.fields | {REPLACES_FIELD: replaced})

    def is_unchanged(self) -> bool:
        try:
            return content_digest(self.options.files(self.file)) == self.content
        except InputError:
            return False

    @classmethod
    def unpack(cls, data: bytes) -> "Source":
        return msgspec.msgpack.decode(data, type=cls)

    def pack(self) -> bytes:
        """As a plain map, whose bytes do not depend on how many fields have been left out."""
        return msgspec.msgpack.encode(msgspec.to_builtins(self, builtin_types=[bytes]))

    def settings(self, threads: int | None) -> Settings:
        model = Path(os.fsdecode(self.model)) if self.model else None
        more = {name: getattr(self, name) for name in _MORE_SETTINGS}
        return Settings(Fidelity(Mode(self.mode), self.values), self.effort, model, threads, **more)

    def lossless(self) -> "Source":
        """Without any option that could be refused."""
        return Source(b"", b"", "lossless", (), self.effort, b"", self.nodata, **self._place)

    @property
    def _place(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("lines_before", "journal", "start")}

    def scene_id(self, name: str) -> bytes:
        """Equal only where the packets are, so that a station can tell what it has of a scene sent again."""
        model = self.settings(None).model
        frames = tuple(Attachment(b"", frame.pose) for frame in self.frames)
        placeless = structs.replace(
            self, path=b"", mask=b"", model=content_digest([model] if model else []), frames=frames
        )
        return digest(encoder_id() + ascii(name).encode() + Source.unpack(placeless.pack()).pack())


@cache
def encoder_id() -> bytes:
    """The encoder's floating point may differ between machines and releases, though the decoder's cannot."""
    return digest(ascii((platform.node(), VERSION, *map(version, ("cubelink", "numba", "numpy")))).encode())


def stem_of(path: Path) -> str:
    stem = Path(scene_files(path)[0].stem)  # a header may be named after its data file, as in a.img.hdr
    return stem.stem if stem.suffix.lower() in DATA_SUFFIXES else stem.name


def name_of(path: Path) -> str:
    """The name that a file's scene has on the link."""
    return scene_name(stem_of(path))


def scene_name(text: str) -> str:
    return printable(text[:_MAX_NAME], "_")


def content_digest(paths: list[Path]) -> bytes:
    state, buffer = xxhash.xxh3_128(), memoryview(bytearray(_READ_BYTES))
    for path in plain_files(paths):
        with reading(path), path.open("rb", buffering=0) as file:
            while size := file.readinto(buffer):
                state.update(buffer[:size])
            state.update(file.tell().to_bytes(8, "little"))
    return state.digest()


def stamp_of(paths: list[Path]) -> bytes:
    """Changes whenever one of the files does, and costs no reading."""
    with reading(paths[-1]):
        stats = map(os.stat, plain_files(paths))
        return digest(repr([(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in stats]).encode())
