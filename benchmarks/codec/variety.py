"""Millions of samples a second on one core, for every interleave, sample type, mode and effort."""

from functools import partial

import numpy as np

from benchmarks.codec.cubes import mirrored
from benchmarks.flightline import parser, scenes
from cubelink.common.cube.interleave import empty_cube
from cubelink.common.files import open_scene
from cubelink.ground import Stream
from cubelink.onboard import encode
from cubelink.workflows.bench.timing import best_of


def variants(cube):
    """Each with its interleave, its no-data value, and its size of an error of 4 in the source."""
    yield from ((f"16 bits, {order}", cube, order, None, 4) for order in ("bip", "bil", "bsq"))
    yield "16 bits, big-endian", cube.astype(cube.dtype.newbyteorder(">")), "bil", None, 4
    yield "8 bits", (cube.clip(0) * (255 / cube.max())).astype(np.uint8), "bil", None, 1
    yield "32 bits", cube.astype(np.int32), "bil", None, 4
    # Calibration gives each sample low bits of its own, which lossless coding has to keep.
    floats = (cube + np.random.default_rng(0).random(cube.shape, np.float32)) / np.float32(1e4)
    yield "float32", floats, "bil", None, 4e-4
    yield "float64", floats.astype(np.float64) / 3, "bil", None, 4e-4 / 3
    lines, samples = np.indices(cube.shape[:2])
    floats[lines + samples < 300], floats[..., 100:106] = -9999, -9999
    yield "float32 with no-data", floats, "bil", -9999, 4e-4


def seconds(cube, order, rounds, **options):
    stream = Stream(encode(cube, **options))
    jobs = {
        "encode": partial(encode, cube, threads=1, **options),
        "decode": lambda: sum(map(len, stream.strips(threads=1, interleave=order))),
    }
    return best_of(rounds, jobs).values()


def modes(bound):
    return {
        "lossless": {},
        "max error": {"max_error": bound},
        "rate 0.5": {"rate": 0.5},
        "SNR 45": {"snr": 45},
        "sampling rate 0.2": {"sampling_rate": 0.2},
    }


def row(name, cells):
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def main():
    for path in scenes(parser(__doc__).parse_args()):
        source = mirrored(open_scene(path).cube)
        row(f"{path.stem}: encode / decode", modes(4))
        for name, samples, order, nodata, bound in variants(source):
            cube = empty_cube(samples.shape, samples.dtype, order)
            cube[:] = samples
            times = (seconds(cube, order, 2, nodata=nodata, **options) for options in modes(bound).values())
            row(name, (" / ".join(f"{cube.size / own / 1e6:.0f}" for own in pair) for pair in times))
        for name, cube in ("512 x 614", source), ("100 x 100", source[:100, :100].copy()):
            ratios = (
                np.divide(*(list(seconds(cube, "bip", 3, effort=e, **options)) for e in ("best", "fast")))
                for options in modes(4).values()
            )
            row(
                f"time of best effort, {name}", (" / ".join(f"{own:.1f}x" for own in pair) for pair in ratios)
            )


if __name__ == "__main__":
    main()
