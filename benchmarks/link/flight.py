"""What a flight computer needs: to compile the kernels, and to send an instrument's lines."""

import argparse
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.codec.cubes import heading, mirrored, read_cube, row
from benchmarks.codec.memory import MODES
from benchmarks.link.processes import running
from cubelink.common.base.readiness import CUBELINK
from cubelink.common.formats.envi import Layout, format_header
from cubelink.common.sample import sample_path
from cubelink.workflows.bench.processes import peak_memory

SAMPLES, BANDS = 1280, 328  # as EMIT's detector has
PERIOD = 290  # lines, after which the mirrored scene repeats


def megabytes_in(folder):
    total = 0
    for path in folder.rglob("*"):
        with suppress(FileNotFoundError):
            total += path.stat().st_blocks * 512
    return total / 1e6


def compile_kernels(cache):
    """From an empty cache, which the later commands then use."""
    os.environ["NUMBA_CACHE_DIR"] = str(cache)
    heading("Compiling", "options", "processor seconds", "memory, MB", "cache, MB")
    for options in ["--types=u2", "--onboard"], ["--types=u2"]:
        before = sum(os.times()[2:4])
        with subprocess.Popen([*CUBELINK, "compile", *options], stdout=subprocess.DEVNULL) as process:
            (peak,) = peak_memory([process])
        row(" ".join(options), sum(os.times()[2:4]) - before, peak / 1e6, megabytes_in(cache), digits=1)


def fly(folder, lines, count, options):
    """The sender's peak memory, journal and spool in MB."""

    def feed(pipe):
        with pipe:
            pipe.writelines(lines[line % PERIOD].data for line in range(count))

    journal = spool = 0

    def measure_disk():
        nonlocal journal, spool
        time.sleep(0.02)
        journal = max(journal, megabytes_in(folder / "spool" / "journal"))
        spool = max(spool, megabytes_in(folder / "spool"))

    (folder / "in.hdr").write_bytes(format_header(Layout((count, SAMPLES, BANDS), lines.dtype, "bil"), {}))
    with running("receive", "--bind=127.0.0.1:*", "--out", folder / "out") as station:
        command = [
            *CUBELINK,
            "send",
            "-",
            "--header=in.hdr",
            "--spool=spool",
            "--to",
            station.address,
            *options,
        ]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
        with subprocess.Popen(command, cwd=folder, **pipes) as sender, ThreadPoolExecutor(1) as instrument:
            instrument.submit(feed, sender.stdin)
            (peak,) = peak_memory([sender], measure_disk)
        assert sender.returncode == 0
        return peak / 1e6, journal, spool


def main():
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--lines", type=int, default=1024)
    options.add_argument("--threads", default="2")
    options.add_argument("--scratch", type=Path, default=Path(), help="a folder on the disk to measure")
    arguments = options.parse_args()
    tile = np.pad(read_cube(sample_path()), ((0, 0), (0, 0), (0, BANDS - 200)), "symmetric")
    lines = np.ascontiguousarray(mirrored(tile, PERIOD, SAMPLES).swapaxes(1, 2))
    lines += np.random.default_rng(0).integers(
        0, 16, lines.shape, np.uint16
    )  # so that no band copies another
    with TemporaryDirectory(dir=arguments.scratch.absolute()) as scratch:
        compile_kernels(Path(scratch, "kernels"))
        columns = "memory, MB", "journal, MB", "spool with it, MB"
        heading(f"{arguments.lines:,} lines on standard input", "mode", *columns)
        for mode, flags in MODES.items():
            with TemporaryDirectory(dir=scratch) as folder:
                figures = fly(Path(folder), lines, arguments.lines, [*flags, "--threads", arguments.threads])
            row(mode, *map(round, figures))


if __name__ == "__main__":
    main()
