"""Peak private memory of `encode` on a file of each format, for a sensor of 1,280 samples and 328 bands.

The cube is synthetic: Indian Pines mirrored to that size, as float32 with noise. Linux only.
"""

import argparse
import subprocess
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.formats.samples import FORMATS
from cubelink.common.base.readiness import CUBELINK
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.workflows.bench.processes import peak_memory

SAMPLES, BANDS = 1280, 328
MODES = {"lossless": [], "rate 1": ["--rate", "1"]}


def wide_cube(lines: int) -> np.ndarray:
    tile = open_scene(sample_path()).cube[:lines].astype(np.float32)
    missing = np.subtract((lines, SAMPLES, BANDS), tile.shape)
    cube = np.pad(tile, [(0, each) for each in missing], "symmetric")
    cube += np.random.default_rng(0).random(cube.shape, np.float32)
    return np.ascontiguousarray(cube / 1e4)


def peak_megabytes(words: list[str], folder: Path) -> float:
    with subprocess.Popen(
        [*CUBELINK, *words], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        (peak,) = peak_memory([process])
        if process.wait():
            raise SystemExit(process.stderr.read().decode())
    return peak / 1e6


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--lines", type=int, default=288)
    options.add_argument("--format", nargs="+", default=[""], help="only the formats whose name starts so")
    options.add_argument("--mode", nargs="+", default=list(MODES), choices=MODES)
    options.add_argument("--threads", default="2")
    options.add_argument("--scratch", type=Path, default=Path(), help="a folder on a disk")
    arguments = options.parse_args()
    warnings.filterwarnings("ignore", "Dataset has no geotransform")
    floats, compiled = wide_cube(arguments.lines), set()
    print(f"| format | {' | '.join(arguments.mode)} |\n|---|{'---|' * len(arguments.mode)}")
    for name, (suffix, write, _) in FORMATS.items():
        if not name.startswith(tuple(arguments.format)):
            continue
        cube = (floats * 1e4).astype("i2") if suffix == ".lan" else floats
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            folder, peaks = Path(scratch), []
            write(folder / f"cube{suffix}", cube)
            for mode in arguments.mode:
                words = [f"cube{suffix}", "a.clk", "--force", "--threads", arguments.threads, *MODES[mode]]
                if (mode, cube.dtype) not in compiled:  # compiling takes memory too, but only once
                    compiled.add((mode, cube.dtype))
                    peak_megabytes(["encode", *words], folder)
                peaks.append(f"{peak_megabytes(['encode', *words], folder):.0f} MB")
        print(f"| {name} | {' | '.join(peaks)} |", flush=True)


if __name__ == "__main__":
    main()
