"""A cube's file in, a .clk file out."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryFile

from ..common.base.inputs import check_unchanged, naming, plain_files, revision_of
from ..common.base.outputs import Output, atomic_outputs, write_behind
from ..common.base.ranged import is_url
from ..common.container.packets import Key, Packet
from ..common.container.trailer import trailer
from ..common.cube.scene import Scene
from ..common.files import Choice, open_mask, open_scene, scene_files
from .encoder.pipeline import encode_packets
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
    choice: Choice | None = None,
    mask: str | Path | None = None,
) -> int:
    """Encode a cube's file into a .clk file, and return its size. No settings means lossless."""
    scene = open_scene(source, nodata, choice, scratch=Path(target).parent)
    return encode_scene(scene, source, target, settings or Settings(), force, progress, mask)


def encode_scene(
    scene: Scene,
    source: str | Path,
    target: str | Path,
    settings: Settings,
    force: bool,
    progress: Callable[[int], None] | None,
    mask: str | Path | None = None,
) -> int:
    """The same for a scene that has been opened from `source`."""
    inputs = ([] if is_url(source) else scene_files(source)) + ([settings.model] if settings.model else [])
    if mask is not None:
        scene, inputs = replace(scene, mask=open_mask(mask, scene.cube.shape)), [*inputs, Path(mask)]
    revisions = list(map(revision_of, plain_files(inputs)))
    with naming(source), atomic_outputs([Path(target)], force=force, inputs=inputs) as (output,):
        size = _write_sorted(encode_packets(scene, settings, progress), output)
        check_unchanged(list(map(revision_of, plain_files(inputs))), revisions)
    return size


def _write_sorted(packets: Iterable[Packet], output: Output) -> int:
    """Packets come a segment at a time, and a file holds them by worth, so no place is known until the end.

    They wait in a file that is never synced, and so costs a copy in memory unless memory is short.
    """
    sizes: dict[Key, int] = {}
    with TemporaryFile(dir=output.path.parent) as waiting:

        def hold(packet: Packet) -> None:
            sizes[packet.key] = waiting.write(packet.lead()) + waiting.write(packet.body)

        write_behind(packets, hold)
        keys = sorted(sizes)
        places = dict(zip(keys, accumulate((sizes[key] for key in keys), initial=0), strict=False))
        starts = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))

        def read(key: Key) -> bytes:
            waiting.seek(starts[key])
            return waiting.read(sizes[key])

        end = trailer(sizes, read)
        output.write(end, total := sum(sizes.values()))
        # From the end, so that one file shrinks as the other grows, and the stream needs room only once.
        for key, size in reversed(sizes.items()):
            start = waiting.seek(-size, os.SEEK_END)
            for at in range(0, size, _COPY_BYTES):
                output.write(waiting.read(_COPY_BYTES), places[key] + at)
            waiting.truncate(start)
    return total + len(end)
