"""`send` to `receive` on loopback with a core each, against the work that they cannot avoid.

That work is the slowest of encoding in memory, decoding in memory, and writing the cube's bytes durably.
The time runs from starting `send` until both have exited, with the cube and its .clk file durable.
The input is in the page cache. Each time is the best of several. Processor time counts the start of
the station, which comes before the clock does.
"""

import filecmp
import os
import shutil
import time
from collections import defaultdict
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from benchmarks.codec.commands import write_durably
from benchmarks.flightline import SAMPLES, parser, scenes, write_flight_line
from benchmarks.link.processes import finish, running
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode


def processor_seconds(process: psutil.Popen) -> float:
    """Waits for it to end."""
    before = os.times()
    finish(process)
    return sum(os.times()[2:4]) - sum(before[2:4])


def downlink_seconds(folder: Path) -> dict[str, float]:
    out = folder / "out"
    with running("receive", "--bind", "127.0.0.1:*", "--out", out, "--scenes", 1, core=-1) as station:
        address = station.address
        start = time.perf_counter()
        with running(
            "send", folder / "in.hdr", "--to", address, "--spool", folder / "spool", core=0
        ) as sender:
            seconds = {"send": processor_seconds(sender), "receive": processor_seconds(station)}
        seconds["downlink"] = time.perf_counter() - start
    if not filecmp.cmp(folder / "in.img", out / "in.img", shallow=False):
        raise SystemExit("the received file differs from the source")
    shutil.rmtree(out)
    return seconds


def measure(folder: Path, repeats: int) -> dict[str, float]:
    cube = np.array(open_scene(folder / "in.hdr").cube)
    data = encode(cube, threads=1)
    jobs = {
        "encoding": lambda: encode(cube, threads=1),
        "decoding": lambda: decode(data, threads=1),
        "writing": lambda: write_durably(folder / "written.img", cube),
    }
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(repeats):
        for name, job in jobs.items():
            start, used = time.perf_counter(), time.process_time()
            job()
            times[name].append(time.perf_counter() - start)
            times[f"{name} CPU"].append(time.process_time() - used)
        (folder / "written.img").unlink()
        os.sync()
        for name, seconds in downlink_seconds(folder).items():
            times[name].append(seconds)
    return {name: min(values) for name, values in times.items()}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--megabytes", type=float, default=1000, help="of the cube")
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    print(
        "| scene | encoding | decoding | writing | `send` to `receive` | against the slowest |"
        " CPU of encoding, `send` | CPU of decoding, `receive` |"
    )
    print("|---" * 8 + "|")
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        for scene, interleave in product(scenes(arguments), arguments.interleave):
            lines = max(1, round(arguments.megabytes * 1e6 / (SAMPLES * open_scene(scene).cube[0, 0].nbytes)))
            layout = write_flight_line(scene, Path(scratch, "in.hdr"), lines, interleave)
            seconds = measure(Path(scratch), arguments.repeats)
            jobs = "encoding", "decoding", "writing"
            cells = [f"{layout.end / 1e6 / seconds[job]:,.0f} MB/s" for job in (*jobs, "downlink")]
            cells.append(f"{max(seconds[job] for job in jobs) / seconds['downlink']:.2f}x")
            for job, command in zip(jobs, ("send", "receive"), strict=False):
                cells.append(f"{seconds[f'{job} CPU']:.1f} s, {seconds[command]:.1f} s")
            print(f"| {scene.stem}, {interleave} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
