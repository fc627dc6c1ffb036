"""Lossless Zarr arrays in chunks of 128 x 128 pixels: cubelink against Blosc and pcodec.

Each peer is given the best of several settings and orders of the axes, for each scene. Stores are in memory.
"""

import argparse
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import numcodecs.blosc
import numpy as np
import zarr
from zarr.codecs import BloscCodec
from zarr.codecs.numcodecs import PCodec

from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.workflows.bench.timing import best_of

SIDE = 128
ORDERS = {"bip": (0, 1, 2), "bsq": (2, 0, 1)}
CODECS = {
    "cubelink": [{"serializer": {"name": "cubelink"}, "compressors": None}],
    "Blosc": [
        {"compressors": BloscCodec(cname="zstd", clevel=level, shuffle=shuffle)}
        for level, shuffle in ((5, "shuffle"), (5, "bitshuffle"), (9, "shuffle"))
    ],
    "pcodec": [{"serializer": partial(PCodec, level=level), "compressors": None} for level in (8, 12)],
}


def write(cube: np.ndarray, order: str, options: dict) -> tuple[zarr.Array, int]:
    """The array, and the bytes of its chunks."""
    axes, store = ORDERS[order], {}
    chunks = [(SIDE, SIDE, cube.shape[2])[axis] for axis in axes]
    options = {key: value() if isinstance(value, partial) else value for key, value in options.items()}
    array = zarr.create_array(
        store, shape=cube.transpose(axes).shape, dtype=cube.dtype, chunks=chunks, **options
    )
    for line, sample in product(range(0, len(cube), SIDE), range(0, cube.shape[1], SIDE)):
        box = slice(line, line + SIDE), slice(sample, sample + SIDE), slice(None)
        array[tuple(box[axis] for axis in axes)] = cube[box].transpose(axes).copy()  # pcodec takes no view
    return array, sum(len(chunk) for key, chunk in store.items() if key.startswith("c/"))


def measure(cube: np.ndarray, name: str, rounds: int) -> tuple[int, str]:
    """The least size, and the speeds at the first settings, which are the codec's defaults."""
    orders = ["bip"] if name == "cubelink" else ORDERS
    least = min(write(cube, order, options)[1] for order in orders for options in CODECS[name])
    array, _ = write(cube, "bip", CODECS[name][0])
    if array[:].tobytes() != cube.tobytes():
        raise SystemExit(f"{name} does not give the cube back")
    jobs = {"write": lambda: write(cube, "bip", CODECS[name][0]), "read": lambda: array[:]}
    seconds = best_of(rounds, jobs, time.process_time)
    return least, " / ".join(f"{cube.nbytes / taken / 1e6:.0f}" for taken in seconds.values())


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("scenes", type=Path, nargs="?", help="a folder with ENVI cubes in or below it")
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    warnings.filterwarnings("ignore", "Numcodecs codecs are not in the Zarr version 3")
    numcodecs.blosc.use_threads = False
    zarr.config.set({"async.concurrency": 1})  # a chunk at a time, so one core
    print("| scene | bits a sample | over Blosc's | over pcodec's | " + " | ".join(CODECS) + " |")
    print("|---|---|---|---|---|---|---|")
    for path in sorted(arguments.scenes.rglob("*.hdr")) if arguments.scenes else [sample_path()]:
        cube = open_scene(path).cube
        cube = np.ascontiguousarray(cube, cube.dtype.newbyteorder("="))
        (ours, *peers), speeds = zip(
            *(measure(cube, name, arguments.repeats) for name in CODECS), strict=True
        )
        cells = path.stem, f"{8 * ours / cube.size:.2f}", *(f"{ours / each:.2f}" for each in peers), *speeds
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
