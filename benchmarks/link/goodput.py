"""Goodput through loss and through bit errors, and how soon ten waiting scenes have their previews.

Goodput is the bytes of the packets over the time from the start of the pass until the sender has heard
the last acknowledgement. The spool is filled before the pass.
"""

import argparse
import json
import subprocess
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.flightline import SAMPLES, write_flight_line
from cubelink.common.base.readiness import CUBELINK
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.onboard import encode

PASS_START = 10  # seconds, by which the spool has been filled
FOREVER = 10**6


def simulate(folder: Path, clock: str, files: list[Path], flags: str, start: int = PASS_START) -> dict:
    with TemporaryDirectory(dir=folder) as out:
        words = [*flags.split(), "--clock", clock, "--pass", f"{start}:{FOREVER}", "--out", out, "--json"]
        done = subprocess.run(
            [*CUBELINK, "simulate", *map(str, files), *words], capture_output=True, text=True
        )
    if done.returncode:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def flight_line(scene: Path, folder: Path, megabytes: float) -> Path:
    """One that is so large when it has been coded losslessly."""
    write_flight_line(scene, folder / "line.hdr", 512, "bil")
    lines = 512 * megabytes * 1e6 / len(encode(open_scene(folder / "line.hdr").cube))
    write_flight_line(scene, folder / "line.hdr", max(round(lines), SAMPLES // 16), "bil")
    return folder / "line.hdr"


def goodput(scene: Path, folder: Path, clocks: list[str], megabytes: float, rows: int) -> None:
    print("| channel | clock | packets | goodput | of what passes | of the link rate | uplink | largest |")
    print("|---|---|---|---|---|---|---|---|")
    for name, flags, share, passing in (
        ("100 Mbit/s, 5% loss, 600 ms", "--link-rate 100M --loss 0.05 --delay 0.3", 1, 0.95),
        ("10 Mbit/s, BER 1e-5, 600 ms", "--link-rate 10M --bit-error-rate 1e-5 --delay 0.3", 0.1, None),
        ("50 Mbit/s, BER 1e-5, 20 ms", "--link-rate 50M --bit-error-rate 1e-5 --delay 0.01", 0.1, None),
    )[:rows]:
        line = flight_line(scene, folder, share * megabytes)
        for clock in clocks:
            report = simulate(folder, clock, [line], flags)
            used = report["goodput"] / report["scenario"]["link_rate"]
            print(
                f"| {name} | {clock} | {report['delivered_bytes'] / 1e6:.0f} MB |"
                f" {report['goodput'] / 1e6:.2f} Mbit/s | {f'{used / passing:.1%}' if passing else ''} |"
                f" {used:.1%} | {report['uplink_bytes'] / report['downlink_bytes']:.3%} |"
                f" {report['stations'][0]['largest_message']:,} bytes |",
                flush=True,
            )


def previews(scenes: list[Path], folder: Path, clocks: list[str]) -> None:
    print("| channel | clock | all ten have a preview | all ten are complete | share |")
    print("|---|---|---|---|---|")
    for name, flags, only in (
        ("4 Mbit/s", "--link-rate 4M", clocks),
        ("1 Mbit/s, 5% loss, 20 ms", "--link-rate 1M --loss 0.05 --delay 0.01", ["simulated"]),
        ("1 Mbit/s, 5% loss, 600 ms", "--link-rate 1M --loss 0.05 --delay 0.3", ["simulated"]),
    ):
        for clock in only:
            report = simulate(folder, clock, list(islice(cycle(scenes), 10)), flags)
            first, last = (
                max(scene[key] for scene in report["scenes"]) - PASS_START
                for key in ("preview_at", "complete_at")
            )
            print(f"| {name} | {clock} | {first:.2f} s | {last:.1f} s | {first / last:.2%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="*", help="folders of ENVI cubes (default: Indian Pines)")
    parser.add_argument("--clock", nargs="+", default=["simulated", "real"], choices=["simulated", "real"])
    parser.add_argument("--only", choices=["goodput", "previews"])
    parser.add_argument("--megabytes", type=float, default=500, help="of packets")
    parser.add_argument("--rows", type=int, default=3, help="of the table of goodput, from the top")
    parser.add_argument("--scratch", type=Path, default=Path(), help="a folder for the files")
    arguments = parser.parse_args()
    scenes = [path for folder in arguments.scenes for path in sorted(folder.glob("*.hdr"))] or [sample_path()]
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        if arguments.only != "previews":
            goodput(scenes[0], Path(scratch), arguments.clock, arguments.megabytes, arguments.rows)
        if arguments.only != "goodput":
            previews(scenes, Path(scratch), arguments.clock)


if __name__ == "__main__":
    main()
