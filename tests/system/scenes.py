"""The scenes that a seed draws for a faulty link, and the check of what arrived."""

import random
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from cubelink.common.container.packets import Kind, scan
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.ground import Stream, decode
from cubelink.onboard import encode
from cubelink.onboard.settings import LINK_LAYERS

FIDELITIES = ({}, {}, {"max_error": 4}, {"rate": 4.0}, {"snr": 40})
# One strip, several strips, and two segments.
SHAPES = ((33, 17, 12), (40, 40, 30), (70, 21, 6), (260, 140, 2), (3000, 140, 1))
FRAME = "{name}.jpg"


@cache
def cube_of(shape: tuple[int, int, int], first_band: int) -> np.ndarray:
    tile = open_scene(sample_path()).cube[: shape[0], : shape[1], first_band : first_band + shape[2]]
    return np.pad(tile, ((0, shape[0] - len(tile)), (0, 0), (0, 0)), mode="symmetric")


def draw_cubes(draw: random.Random, folder: Path) -> dict[Path, np.ndarray]:
    """Some of them have the same name."""
    cubes = {}
    for number, first_band in enumerate(draw.sample(range(0, 80, 10), draw.randint(1, 4))):
        path = folder / f"in-{number}" / f"{draw.choice('aabc')}.npy"
        path.parent.mkdir()
        cubes[path] = cube_of(draw.choices(SHAPES, (3, 3, 3, 2, 1))[0], first_band)
        np.save(path, cubes[path])
    return cubes


def draw_frames(draw: random.Random, cubes: list[Path]) -> list[bytes]:
    """One beside each cube, or none at all. The link reads no more of an image than its first bytes."""
    frames = [b"\xff\xd8" + draw.randbytes(draw.choice((300, 9000, 40_000))) for _ in cubes]
    if draw.random() < 0.6:
        return []
    for cube, frame in zip(cubes, frames, strict=True):
        cube.with_suffix(".jpg").write_bytes(frame)
    return frames


def check_outputs(
    cubes: list[np.ndarray], frames: list[bytes], fidelity: dict[str, float], stations: list[Path]
) -> None:
    """Each station's share must decode alone, and the shares must merge into the local result."""
    arrived = [path.read_bytes() for folder in stations for path in folder.glob("frames/*.jpg")]
    assert set(arrived) == set(frames), "a frame is missing, or differs"
    assert len(stations) > 1 or len(arrived) == len(frames), "a frame is there twice"
    shares = defaultdict(list)
    for path in (path for folder in stations for path in folder.glob("*.clk")):
        shares[Stream(path).header.shape].append(path)
        if any(run.layers for run in Stream(path).coverage()):
            Stream(path).read(partial=True)
        if path.with_suffix(".hdr").exists() == path.with_suffix(".partial.hdr").exists():
            assert len(stations) > 1 and not path.with_suffix(".hdr").exists(), f"{path} has no cube, or two"
    if len(stations) == 1:
        assert sum(map(len, shares.values())) == len(cubes), "a scene is missing, or is there twice"
    for cube in cubes:
        data = encode(cube, layers=LINK_LAYERS, **fidelity)
        own = [path for path in shares[cube.shape] if _is_part(_cube_packets(path), data)]
        assert own and np.array_equal(Stream(*own).read(), decode(data)), "a cube differs"
        if len(stations) == 1:
            assert list(map(_cube_packets, own)) == [_packets(data)], "a stream differs"
            assert np.array_equal(open_scene(own[0].with_suffix(".hdr")).cube, decode(data)), "a file differs"


def _is_part(packets: list[bytes], data: bytes) -> bool:
    """A header alone could be that of any cube of its shape."""
    return len(packets) > 1 and all(packet in data for packet in packets)


def _cube_packets(path: Path) -> list[bytes]:
    share = path.read_bytes()
    return _packets(share)


def _packets(data: bytes) -> list[bytes]:
    apart = Kind.FRAME, Kind.PARITY, Kind.INDEX
    return [data[packet.start : packet.end] for packet in scan(data) if packet.key.kind not in apart]
