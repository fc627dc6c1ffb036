"""Private memory of `send` and `receive`: on a flight line ten times longer, and over 200 scenes.

It is resident memory that no file backs, sampled every few milliseconds. Linux only.
"""

import argparse
import os
import shutil
import time
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from benchmarks.codec.memory import MODES
from benchmarks.flightline import parser, scenes, write_flight_line
from benchmarks.link.processes import finish, running
from cubelink.common.files import scene_files

SCENES = 200
MARKS = (20, 50, 100, 200)


def peaks(files: list[Path], flags: list[str], threads: int, folder: Path) -> dict[int, list[float]]:
    """The peak megabytes of each side by the time that each number of scenes had been finished."""
    out, common = folder / "out", ["--threads", threads]
    with running(
        "receive", "--bind", "127.0.0.1:*", "--out", out, "--scenes", len(files), *common
    ) as station:
        spool = ["--spool", folder / "spool"]
        with running("send", *files, "--to", station.address, *spool, *flags, *common) as sender:
            peak, found = [0.0, 0.0], {}
            while sender.poll() is None or station.poll() is None:
                for side, process in enumerate((sender, station)):
                    with suppress(psutil.NoSuchProcess):
                        memory = psutil.Process(process.pid).memory_info()
                        peak[side] = max(peak[side], (memory.rss - memory.shared) / 1e6)
                found[min(sum(name.endswith(".clk") for name in os.listdir(out)) + 1, len(files))] = list(
                    peak
                )
                time.sleep(0.003)
            finish(sender, station)
    shutil.rmtree(out)
    return found


def many_scenes(scene: Path, threads: int, folder: Path) -> None:
    files = []
    for number in range(SCENES):
        for file in scene_files(scene):
            (link := folder / f"scene-{number}{file.suffix}").symlink_to(file.absolute())
        files.append(link)
    found = peaks(files, [], threads, folder)
    for side, command in enumerate(("send", "receive")):
        marks = [max(peak[side] for done, peak in found.items() if done <= mark) for mark in MARKS]
        cells = " | ".join(f"{peak:.0f} MB" for peak in marks)
        print(
            f"| {scene.stem} | {threads} | {command} | {cells} | {marks[-1] / marks[0] - 1:+.0%} |",
            flush=True,
        )
    for link in folder.glob("scene-*"):
        link.unlink()


def two_lengths(arguments: argparse.Namespace, folder: Path) -> None:
    lengths = {"short.hdr": arguments.lines, "long.hdr": 10 * arguments.lines}
    print("| scene | mode | threads | command | {:,} lines | {:,} lines | growth |".format(*lengths.values()))
    print("|---|---|---|---|---|---|---|")
    for scene, interleave in product(scenes(arguments), arguments.interleave):
        for name, lines in lengths.items():
            write_flight_line(scene, folder / name, lines, interleave)
        for (mode, flags), threads in product(MODES.items(), arguments.threads):
            # The first run may compile, which takes memory too, but only once.
            runs = [peaks([folder / name], flags, threads, folder)[1] for name in ("short.hdr", *lengths)]
            for command, short, long in zip(("send", "receive"), *runs[1:], strict=True):
                cells = f"{short:.0f} MB | {long:.0f} MB | {long / short - 1:+.0%}"
                print(
                    f"| {scene.stem}, {interleave} | {mode} | {threads} | {command} | {cells} |", flush=True
                )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=512, help="of the shorter flight line")
    options.add_argument("--only", choices=["lengths", "scenes"])
    arguments = options.parse_args()
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        if arguments.only != "scenes":
            two_lengths(arguments, Path(scratch))
        if arguments.only != "lengths":
            marks = " | ".join(f"by scene {mark}" for mark in MARKS)
            print(f"\n| scene | threads | command | {marks} | growth |")
            print("|---" * (4 + len(MARKS)) + "|")
            for scene, threads in product(scenes(arguments), arguments.threads):
                many_scenes(scene, threads, Path(scratch))


if __name__ == "__main__":
    main()
