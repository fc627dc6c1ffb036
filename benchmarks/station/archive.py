"""Streams in xarray: a few lines against a full decode, and two Dask workers against two processes.

Each worker and each process has one thread, has started before the clock does, and adds up what it decodes.
"""

import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import numpy as np
import xarray as xr
from distributed import Client, LocalCluster

from benchmarks.flightline import parser, scenes, write_flight_line
from cubelink.ground import Stream, decode
from cubelink.onboard.files import encode_file
from cubelink.workflows.bench.timing import best_of

LINES, READ_LINES = 5120, 16


def few_lines(path: Path, threads: int, rounds: int) -> str:
    """The lines lie across two strips, which is their worst place. Every read opens the file afresh."""
    height = Stream(path).header.strip_lines
    start = LINES // 2 // height * height - READ_LINES // 2
    run = slice(start, start + READ_LINES)

    def with_xarray() -> np.ndarray:
        return xr.open_dataset(path, threads=threads).cube[run].values

    jobs = {
        "whole": lambda: decode(path, threads=threads),
        "decode": lambda: decode(path, lines=run, threads=threads),
        "xarray": with_xarray,
    }
    seconds = best_of(rounds, jobs)
    whole = seconds.pop("whole")
    parts = (f"{1000 * taken:.0f} ms ({taken / whole:.1%})" for taken in seconds.values())
    few = ", by xarray ".join(parts)
    return f"{threads} threads: all {LINES} lines {whole:.2f} s; {READ_LINES} lines by decode {few}"


def total(path: Path) -> float:
    """A strip at a time, which is quicker than as one array."""
    return sum(piece.sum() for piece in Stream(path).strips(threads=1))


def archive(paths: list[Path], rounds: int) -> str:
    totals = {}

    def with_dask() -> None:
        totals["dask"] = dask.compute(*(xr.open_dataset(path, chunks={}).cube.data.sum() for path in paths))

    places = dict(host="127.0.0.1", dashboard_address=None, local_directory=paths[0].parent)
    with (
        ProcessPoolExecutor(2, get_context("spawn")) as pool,
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **places) as cluster,
        Client(cluster),
    ):
        jobs = {"processes": lambda: totals.update(processes=list(pool.map(total, paths))), "dask": with_dask}
        seconds = best_of(rounds, jobs)
    if not np.allclose(totals["dask"], totals["processes"]):
        raise SystemExit("Dask and the processes disagree")
    times = ", ".join(f"{name} {taken:.2f} s" for name, taken in seconds.items())
    return f"{len(paths)} streams: {times}; Dask has {seconds['processes'] / seconds['dask']:.2f}x the speed"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--streams", type=int, default=4, help="in the archive")
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    for scene in scenes(arguments):
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            paths = [Path(scratch, f"{number}.clk").absolute() for number in range(arguments.streams)]
            write_flight_line(scene, Path(scratch, "line.hdr"), LINES, arguments.interleave[0])
            encode_file(Path(scratch, "line.hdr"), paths[0])
            for threads in arguments.threads:
                print(f"{scene.stem}, {few_lines(paths[0], threads, arguments.repeats)}", flush=True)
            for path in paths[1:]:
                shutil.copy(paths[0], path)
            print(f"{scene.stem}, {archive(paths, arguments.repeats)}", flush=True)


if __name__ == "__main__":
    main()
