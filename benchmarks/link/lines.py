"""Lines on standard input: how soon their first packets arrive, and what the journal and the sender hold.

The sensor has 1,280 samples and 328 bands, tiled from a scene with fresh noise. Linux only.
"""

import argparse
import subprocess
import threading
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.link.processes import running
from cubelink.common.base.readiness import CUBELINK
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.ground import Stream

SAMPLES, BANDS = 1280, 328
HEADER = f"ENVI\nlines = 1000000\nsamples = {SAMPLES}\nbands = {BANDS}\ndata type = 12\ninterleave = bil\n"
MODES = {
    "lossless": [],
    "`--rate 1`": ["--rate=1"],
    "`--snr 40`": ["--snr=40"],
    "`--max-error 4`": ["--max-error=4"],
}


def measure(flags: list[str], lines: int, rate: float, threads: int, folder: Path) -> str:
    tile, noise = open_scene(sample_path()).cube, np.random.default_rng(0)
    tile = np.pad(tile, ((0, 0), (0, SAMPLES - tile.shape[1]), (0, BANDS - tile.shape[2])), "symmetric")
    (folder / "sensor.hdr").write_text(HEADER + "byte order = 0\n")
    fed = first = memory = journal = 0

    def feed() -> None:
        nonlocal fed
        with sender.stdin:
            for fed in range(1, lines + 1):
                line = tile[fed % len(tile)].T + noise.integers(0, 16, (BANDS, SAMPLES), np.uint8)
                sender.stdin.write(line.astype("<u2").tobytes())
                time.sleep(1 / rate)

    with running("receive", "--bind", "127.0.0.1:*", "--out", folder / "out", "--scenes=1") as station:
        command = ["send", "-", "--header=sensor.hdr", "--spool=spool", f"--to={station.address}", *flags]
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with psutil.Popen([*CUBELINK, *command, f"--threads={threads}"], cwd=folder, **streams) as sender:
            threading.Thread(target=feed).start()
            while sender.poll() is None:
                with suppress(psutil.NoSuchProcess, FileNotFoundError):
                    memory = max(memory, (found := sender.memory_info()).rss - found.shared)
                    journal = max(
                        journal, sum(each.stat().st_size for each in folder.glob("spool/journal/*/*"))
                    )
                first = first or fed * any(folder.glob("out/.cubelink/scenes/*"))
                time.sleep(0.005)
        station.wait()
    stream = Stream(folder / "out/sensor.clk")
    assert stream.header.shape[0] == lines and stream.summary().complete
    segment = len(stream.tiling.segment_lines(0))
    return f"{segment} | {first} | {journal / (2 * SAMPLES * BANDS * segment):.2f} | {memory / 1e6:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=300)
    parser.add_argument("--line-rate", type=float, default=30, help="a second, at most")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    print(
        "| mode | lines of a segment | first packets arrive at line | journal, in segments | private memory |"
    )
    print("|---|---|---|---|---|")
    for mode, flags in MODES.items():
        with TemporaryDirectory(dir=".") as folder:
            cells = measure(flags, arguments.lines, arguments.line_rate, arguments.threads, Path(folder))
        print(f"| {mode} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
