"""Processor time and peak memory of whole commands, on one thread, with the loading of PyTorch.

python -m benchmarks.ddsr.cost speed memory --released FOLDER

FOLDER holds the package `cubelink` of an earlier release, as `pip install --target FOLDER` leaves it.
"""

import argparse
import os
import resource
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.ddsr.sharpening import SCALE, binned, whole_cells
from cubelink.common.base.readiness import CUBELINK
from cubelink.common.files import open_scene
from cubelink.common.formats.envi import Layout, format_header
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible
from cubelink.workflows.bench.processes import peak_memory

UPSAMPLE = ["upsample", "frame.jpg", "out.hdr"]
SHARPEN = ["sharpen", "cube.hdr", "frame.jpg", "out.hdr", "--scale", str(SCALE)]
OPTIONS = ["--camera", "cie1931", "--linear", "--threads", "1", "--force"]
ROUNDS = 2


def write_inputs(folder, lines, samples):
    """Indian Pines mirrored to this size, which costs what any scene would, and a coarser cube."""

    def mirrored(image, scale):
        sizes = [(0, size // scale - now) for size, now in zip((lines, samples), image.shape, strict=False)]
        return np.pad(image, [*sizes, (0, 0)], "symmetric")

    scene = open_scene(sample_path())
    light = whole_cells(Visible(scene).read()) @ camera_response("cie1931").T
    (folder / "frame.jpg").write_bytes(photograph(mirrored(light / light.max(), 1)))
    cube = mirrored(binned(whole_cells(scene.cube)).astype("<u2"), SCALE)
    (folder / "cube.hdr").write_bytes(format_header(Layout(cube.shape, cube.dtype, "bip"), scene.fields))
    cube.tofile(folder / "cube.img")


def run(folder, words, package=None):
    """Seconds and megabytes."""
    began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    environment = os.environ | ({"PYTHONPATH": str(package.absolute())} if package else {})
    with subprocess.Popen(
        [*CUBELINK, *words, *OPTIONS], cwd=folder, env=environment, stdout=subprocess.DEVNULL
    ) as process:
        (peak,) = peak_memory([process])
    if process.returncode:
        raise SystemExit(f"cubelink {words[0]} failed")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - began, peak / 1e6


def speed(folder, arguments):
    write_inputs(folder, 512, 512)
    for name, words in (("alone", UPSAMPLE), ("guided", [*UPSAMPLE, "--guide", str(sample_path())])):
        rounds = [
            [run(folder, words, package)[0] for package in (arguments.released, None)] for _ in range(ROUNDS)
        ]
        theirs, ours = np.min(rounds, axis=0)
        print(f"| {name} | {theirs:.1f} | {ours:.1f} | {ours / theirs:.2f} |", flush=True)


def memory(folder, arguments):
    """The steps take no memory, so the large frames have few."""
    for lines, samples, more in ((512, 512, []), (5120, 512, ["--steps=2"]), (512, 5120, ["--steps=2"])):
        write_inputs(folder, lines, samples)
        cells = ("{:.1f} | {:.0f}".format(*run(folder, words + more)) for words in (UPSAMPLE, SHARPEN))
        print(f"| {lines:,} x {samples:,} | {' '.join(more)} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--released", type=Path, help="for `speed`")
    arguments = parser.parse_args()
    if "speed" in arguments.parts and not arguments.released:
        parser.error("speed needs --released")
    with TemporaryDirectory() as folder:
        for part in arguments.parts:
            parts[part](Path(folder), arguments)
