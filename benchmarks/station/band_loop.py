"""Loops in xarray against one full decode, in CPU time on one thread. Each loop opens the stream afresh."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import xarray as xr

from benchmarks.flightline import parser, scenes, write_flight_line
from cubelink.common.fidelity import Fidelity
from cubelink.ground import decode
from cubelink.onboard import Settings
from cubelink.onboard.files import encode_file
from cubelink.workflows.bench.timing import best_of

LINES, BANDS = 512, 10
CODINGS = {"lossless": Settings(), "rate 1": Settings(Fidelity.of(rate=1))}


def measure(path: Path, rounds: int) -> str:
    def bands(chunks: dict | None) -> list:
        with xr.open_dataset(path, chunks=chunks, threads=1) as dataset:
            count = dataset.sizes["band"]
            return [dataset.cube[:, :, band * count // BANDS].values for band in range(BANDS)]

    def pixel(chunks: dict | None) -> object:
        with xr.open_dataset(path, chunks=chunks, threads=1) as dataset:
            return dataset.cube[LINES // 2, 7].values

    jobs = {
        "whole": lambda: decode(path, threads=1),
        "ten bands": lambda: bands(None),
        "ten bands in chunks": lambda: bands({}),
        "a pixel": lambda: pixel(None),
        "a pixel in chunks": lambda: pixel({}),
    }
    with dask.config.set(num_workers=1):
        seconds = best_of(rounds, jobs, time.process_time)
    whole = seconds.pop("whole")
    return f"a full decode {whole:.2f} s; " + ", ".join(
        f"{job} {own / whole:.2f}x" for job, own in seconds.items()
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    for scene in scenes(arguments):
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            cube, stream = Path(scratch, "line.hdr"), Path(scratch, "line.clk")
            write_flight_line(scene, cube, LINES, arguments.interleave[0])
            for name, settings in CODINGS.items():
                encode_file(cube, stream, settings, force=True)
                print(f"{scene.stem}, {name}: {measure(stream, arguments.repeats)}", flush=True)


if __name__ == "__main__":
    main()
