"""A cube's file in, a .clk file out."""

from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryFile

from ..common.files import open_scene, scene_files
from ..common.inputs import naming
from ..common.outputs import Output, atomic_outputs
from ..common.packets import Key, Packet
from .encoder import encode_packets
from .settings import Settings

_COPY_BYTES = 1 << 20


def encode_file(
    source: str | Path,
    target: str | Path,
    settings: Settings | None = None,
    force: bool = False,
    progress: Callable[[int], None] | None = None,
    *,
    nodata: float | None = None,
) -> int:
    """Encode an ENVI or .npy cube into a .clk file, and return its size. No settings means lossless."""
    scene = open_scene(source, nodata)
    with naming(source), atomic_outputs([Path(target)], force=force, inputs=scene_files(source)) as (output,):
        return _write_sorted(encode_packets(scene, settings or Settings(), progress), output)


def _write_sorted(packets: Iterable[Packet], output: Output) -> int:
    """Packets come a segment at a time, and a file holds them by worth, so they wait on the disk."""
    places: list[tuple[Key, int, int]] = []
    size = 0
    with TemporaryFile(dir=output.path.parent) as waiting:
        for packet in packets:
            start = size
            size += waiting.write(packet.lead()) + waiting.write(packet.body)
            places.append((packet.key, start, size))
        for _, start, end in sorted(places):
            waiting.seek(start)
            for at in range(start, end, _COPY_BYTES):
                output.write(waiting.read(min(_COPY_BYTES, end - at)))
    return size
