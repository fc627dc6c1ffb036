"""A scene in, packets out."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import msgpack
import numpy as np

from ..common.fidelity import Fidelity
from ..common.header import Header
from ..common.packets import MARGINS_KEY, SCENE_KEY, Key, Kind, Packet, checksum
from ..common.scene import Scene, check_dtype, check_shape
from .settings import Settings


def encode_packets(
    scene: Scene, settings: Settings, progress: Callable[[int], None] | None = None
) -> Iterator[Packet]:
    """The scene's packets, a segment at a time. `progress` is told of each batch of lines done."""
    # Scaffold: byte planes stand in for the layers until the kernels are in.
    cube = scene.cube
    check_shape(*cube.shape)
    check_dtype(cube.dtype)
    margins = settings.fidelity.mode == "lossless" and bool(scene.before or scene.after)
    header = Header(
        cube.shape, cube.dtype, scene.interleave, 32, 16, settings.fidelity, bytes(8), scene.nodata, margins,
        scene.fields,
    )  # fmt: skip
    yield Packet(SCENE_KEY, header.pack())
    if margins:
        yield Packet(MARGINS_KEY, msgpack.packb([scene.before, scene.after]))
    for segment in range(header.segments):
        lines = header.segment_lines(segment)
        tag = checksum(cube[lines.start : lines.stop].tobytes())
        for layer, mask in enumerate((0xE0, 0x18, 0x07)):
            yield Packet(Key(layer, segment, Kind.BASIS), b"basis", tag)
            for strip, rows in enumerate(header.strips(segment)):
                data = np.frombuffer(cube[rows.start : rows.stop].tobytes(), np.uint8) & mask
                yield Packet(Key(layer, segment, Kind.STRIP, strip), zlib.compress(data, 1), tag)
        if progress:
            progress(len(lines))


def encode(
    cube: np.ndarray,
    *,
    rate: float | None = None,
    snr: float | None = None,
    max_error: float | Sequence[float] | np.ndarray | None = None,
    sampling_rate: float | None = None,
    effort: str = "fast",
    nodata: float | None = None,
    model: str | Path | None = None,
    threads: int | None = None,
) -> bytes:
    fidelity = Fidelity.of(rate, snr, max_error, sampling_rate)
    settings = Settings(fidelity, effort, Path(model) if model else None, threads)
    packets = sorted(encode_packets(Scene(cube, nodata=nodata), settings), key=lambda packet: packet.key)
    return b"".join(map(bytes, packets))
