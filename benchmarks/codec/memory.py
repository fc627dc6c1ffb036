"""Peak private memory of `encode` and `decode`, on a flight line and on one ten times longer."""

import subprocess
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.flightline import parser, scenes, write_flight_line
from cubelink.common.base.readiness import CUBELINK
from cubelink.workflows.bench.processes import peak_memory

MODES = {"lossless": [], "rate 0.5": ["--rate", "0.5"], "max error 4": ["--max-error", "4"]}


def peak_megabytes(arguments: list[str], folder: Path) -> float:
    with subprocess.Popen([*CUBELINK, *arguments], cwd=folder, stdout=subprocess.DEVNULL) as process:
        (peak,) = peak_memory([process])
    if process.returncode:
        raise SystemExit(f"cubelink {' '.join(arguments)} failed")
    return peak / 1e6


def measure(source: str, options: list[str], threads: int, folder: Path) -> dict[str, float]:
    common = ["--force", "--threads", str(threads)]
    return {
        "encode": peak_megabytes(["encode", source, "a.clk", *options, *common], folder),
        "decode": peak_megabytes(["decode", "a.clk", "out.hdr", *common], folder),
    }


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--lines", type=int, default=512, help="of the shorter flight line")
    arguments = options.parse_args()
    lengths = {"short.hdr": arguments.lines, "long.hdr": 10 * arguments.lines}
    print("| scene | mode | threads | command | {:,} lines | {:,} lines | growth |".format(*lengths.values()))
    print("|---|---|---|---|---|---|---|")
    with TemporaryDirectory(dir=arguments.scratch) as scratch:
        folder = Path(scratch)
        for scene, interleave in product(scenes(arguments), arguments.interleave):
            for name, lines in lengths.items():
                write_flight_line(scene, folder / name, lines, interleave)
            for (mode, flags), threads in product(MODES.items(), arguments.threads):
                measure("short.hdr", flags, threads, folder)  # compiling takes memory too, but only once
                short, long = (measure(name, flags, threads, folder) for name in lengths)
                for command in short:
                    print(
                        f"| {scene.stem}, {interleave} | {mode} | {threads} | {command} |"
                        f" {short[command]:.0f} MB | {long[command]:.0f} MB |"
                        f" {long[command] / short[command] - 1:+.0%} |",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
