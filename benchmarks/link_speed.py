"""`send` to `receive` on loopback with a core each, against the work that they cannot avoid.

That work is the slowest of encoding in memory, decoding in memory, and writing the cube's bytes durably.
The time runs from starting `send` until both have exited, with the cube and its .clk file durable.
The input is in the page cache. Each time is the best of several.
"""

import filecmp
import os
import shutil
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from commands import write_durably
from flightline import SAMPLES, parser, scenes, write_flight_line
from link_processes import address_of, finish, running

from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode


def downlink_seconds(folder: Path) -> float:
    out = folder / "out"
    with running("receive", "--bind", "127.0.0.1:*", "--out", out, "--scenes", 1, core=-1) as station:
        address = address_of(station)
        start = time.perf_counter()
        with running(
            "send", folder / "in.hdr", "--to", address, "--spool", folder / "spool", core=0
        ) as sender:
            finish(sender, station)
        seconds = time.perf_counter() - start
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
    times: dict[str, list[float]] = {name: [] for name in (*jobs, "downlink")}
    for _ in range(repeats):
        for name, job in jobs.items():
            start = time.perf_counter()
            job()
            times[name].append(time.perf_counter() - start)
        (folder / "written.img").unlink()
        os.sync()
        times["downlink"].append(downlink_seconds(folder))
    return {name: min(values) for name, values in times.items()}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--megabytes", type=float, default=1000, help="of the cube")
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    print("| scene | encoding | decoding | writing | `send` to `receive` | against the slowest |")
    print("|---|---|---|---|---|---|")
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        for scene, interleave in product(scenes(arguments), arguments.interleave):
            lines = max(1, round(arguments.megabytes * 1e6 / (SAMPLES * open_scene(scene).cube[0, 0].nbytes)))
            layout = write_flight_line(scene, Path(scratch, "in.hdr"), lines, interleave)
            seconds = measure(Path(scratch), arguments.repeats)
            cells = " | ".join(f"{layout.end / 1e6 / taken:,.0f} MB/s" for taken in seconds.values())
            ratio = max(seconds[job] for job in ("encoding", "decoding", "writing")) / seconds["downlink"]
            print(f"| {scene.stem}, {interleave} | {cells} | {ratio:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
