"""The `encode` and `decode` commands on a large lossless cube, against the work that they cannot avoid.

That work is the slowest of encoding in memory, decoding in memory, and writing the cube's bytes durably.
A command's time includes starting Python. Inputs are in the page cache. Each time is the best of several.
"""

import filecmp
import os
import subprocess
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.flightline import SAMPLES, parser, scenes, write_flight_line
from cubelink.common.base.readiness import CUBELINK
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode


def write_durably(path: Path, cube: np.ndarray) -> None:
    with path.open("wb") as file:
        file.write(cube.ravel("K").view(np.uint8))
        file.flush()
        os.fsync(file.fileno())


def measure(folder: Path, threads: int, repeats: int) -> dict[str, float]:
    """Seconds for each job."""

    def best(job: Callable[[], object], outputs: str = "") -> float:
        times = []
        for _ in range(repeats):
            for name in outputs.split():
                (folder / name).unlink(missing_ok=True)
            start = time.perf_counter()
            job()
            times.append(time.perf_counter() - start)
        return min(times)

    def command(*arguments: str) -> None:
        words = [*CUBELINK, *arguments, "--threads", str(threads)]
        subprocess.run(words, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    cube = np.array(open_scene(folder / "in.hdr").cube)
    data = encode(cube, threads=threads)
    decode(data, threads=threads)
    seconds = {
        "encoding": best(lambda: encode(cube, threads=threads)),
        "decoding": best(lambda: decode(data, threads=threads)),
        "writing": best(lambda: write_durably(folder / "out.img", cube), "out.img"),
        "encode": best(lambda: command("encode", "in.hdr", "a.clk"), "a.clk"),
        "decode": best(lambda: command("decode", "a.clk", "out.hdr"), "out.hdr out.img"),
    }
    if not filecmp.cmp(folder / "in.img", folder / "out.img", shallow=False):
        raise SystemExit("the decoded file differs from the source")
    return seconds


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--megabytes", type=float, default=1000, help="of the cube")
    options.add_argument("--repeats", type=int, default=3)
    arguments = options.parse_args()
    print("| scene | threads | encoding | decoding | writing | `encode` | `decode` |")
    print("|---|---|---|---|---|---|---|")
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        for scene, interleave in product(scenes(arguments), arguments.interleave):
            lines = max(1, round(arguments.megabytes * 1e6 / (SAMPLES * open_scene(scene).cube[0, 0].nbytes)))
            layout = write_flight_line(scene, Path(scratch, "in.hdr"), lines, interleave)
            for threads in arguments.threads:
                seconds = measure(Path(scratch), threads, arguments.repeats)
                cells = {job: f"{layout.end / 1e6 / taken:,.0f} MB/s" for job, taken in seconds.items()}
                slowest = max(seconds[job] for job in ("encoding", "decoding", "writing"))
                for job in ("encode", "decode"):
                    cells[job] += f" ({slowest / seconds[job]:.2f}x)"
                print(
                    f"| {scene.stem}, {interleave} | {threads} | {' | '.join(cells.values())} |", flush=True
                )


if __name__ == "__main__":
    main()
