"""A flight line of any length on disk, mirrored from a real scene."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np

from cubelink.common.base.outputs import atomic_outputs
from cubelink.common.files import open_scene
from cubelink.common.formats.envi import Layout
from cubelink.common.sample import sample_path
from cubelink.ground.export.envi import write_envi
from cubelink.ground.export.writers import cube_files

SAMPLES = 614  # as AVIRIS has


def parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("scenes", type=Path, nargs="?", help="a folder of ENVI cubes (default: Indian Pines)")
    parser.add_argument("--scene", default="*", help="only the scenes whose name matches this pattern")
    parser.add_argument("--interleave", nargs="+", default=["bil"], choices=["bsq", "bil", "bip"])
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, os.cpu_count() or 1}))
    parser.add_argument("--scratch", type=Path, default=Path(), help="a folder on the disk to measure")
    return parser


def scenes(arguments: argparse.Namespace) -> list[Path]:
    found = sorted(arguments.scenes.glob(f"{arguments.scene}.hdr")) if arguments.scenes else [sample_path()]
    return found or sys.exit(f"{arguments.scenes} holds no {arguments.scene}.hdr")


def write_flight_line(scene: Path, target: Path, lines: int, interleave: str) -> Layout:
    """Good for time and memory, never for sizes."""
    tile = open_scene(scene).cube[:, :SAMPLES]
    period = np.pad(tile, ((0, len(tile)), (0, SAMPLES - tile.shape[1]), (0, 0)), mode="symmetric")
    layout = Layout((lines, *period.shape[1:]), period.dtype, interleave)
    with atomic_outputs(cube_files(target), force=True) as (data, header):
        write_envi(data, header, layout, {}, (period[: lines - at] for at in range(0, lines, len(period))))
    return layout
