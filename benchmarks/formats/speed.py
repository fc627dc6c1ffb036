"""Encoding a file of each format, against its library's time to read it plus that of `encode` in memory.

Times are of the CPU. `encode_file` opens the file, and writes the stream and syncs it. Inputs are in the page
cache. The array that `encode` gets is in C order, whatever order the library gave.
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio

from benchmarks.flightline import parser, scenes, write_flight_line
from benchmarks.formats.samples import FORMATS
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import Settings, encode
from cubelink.onboard.files import encode_file
from cubelink.workflows.bench.timing import best_of


def measure(source: Path, read: Callable[[Path], object], cube: np.ndarray, threads: int, rounds: int) -> str:
    target = source.with_suffix(".clk")
    jobs = {
        "library": lambda: read(source),
        "memory": lambda: encode(cube, threads=threads),
        "file": lambda: encode_file(source, target, Settings(threads=threads), force=True),
    }
    seconds = best_of(rounds, jobs, time.process_time)
    ratio = seconds["file"] / (seconds["library"] + seconds["memory"])
    return " | ".join([*(f"{taken:.2f} s" for taken in seconds.values()), f"{ratio:.2f}"])


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=768)
    options.add_argument("--format", default="", help="only the formats whose name starts so")
    options.add_argument("--repeats", type=int, default=2)
    arguments = options.parse_args()
    warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
    print("| scene | format | threads | library reads | `encode` | `encode_file` | ratio |")
    print("|---|---|---|---|---|---|---|")
    for scene in scenes(arguments):
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            write_flight_line(scene, Path(scratch, "line.hdr"), arguments.lines, "bip")
            cube = open_scene(Path(scratch, "line.hdr")).cube
            cube = cube.astype(cube.dtype.newbyteorder("="))
        for name, (suffix, write, read) in FORMATS.items():
            if not name.startswith(arguments.format) or (suffix == ".lan" and cube.itemsize > 2):
                continue
            with TemporaryDirectory(dir=arguments.scratch) as scratch:
                write(source := Path(scratch, f"cube{suffix}"), cube)
                for threads in arguments.threads:
                    cells = measure(source, read, cube, threads, arguments.repeats)
                    print(f"| {scene.stem} | {name} | {threads} | {cells} |", flush=True)
                if not np.array_equal(decode(source.with_suffix(".clk")), cube):
                    raise SystemExit(f"the stream of the {name} file differs from the cube")


if __name__ == "__main__":
    main()
