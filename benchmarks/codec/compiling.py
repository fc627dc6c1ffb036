"""What a first run spends on compiling kernels: its CPU time from an empty cache, less a second run's."""

import argparse
import os
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cubelink.common.sample import sample_path

JOBS = {
    "encode": ["encode", str(sample_path()), "lossless.clk"],
    "encode --rate 0.5": ["encode", str(sample_path()), "lossy.clk", "--rate", "0.5"],
    "decode": ["decode", "lossless.clk", "out.hdr"],
}


def cpu_seconds(arguments: list[str], folder: str, environment: dict[str, str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    words = [sys.executable, "-m", "cubelink.cli", *arguments, "--force"]
    subprocess.run(words, cwd=folder, env=os.environ | environment, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def compiling_seconds(arguments: list[str], folder: str, environment: dict[str, str]) -> float:
    with TemporaryDirectory() as cache:
        first, second = (
            cpu_seconds(arguments, folder, environment | {"NUMBA_CACHE_DIR": cache}) for _ in range(2)
        )
    return first - second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="a folder that holds another version's `cubelink` package")
    peer = {"PYTHONPATH": str(parser.parse_args().peer.resolve())}
    print("| first run of | compiling, s | the peer's, s | ratio |\n|---|---|---|---|")
    with TemporaryDirectory() as our_folder, TemporaryDirectory() as peer_folder:
        for name, arguments in JOBS.items():
            ours = compiling_seconds(arguments, our_folder, {})
            theirs = compiling_seconds(arguments, peer_folder, peer)
            print(f"| `{name}` | {ours:.1f} | {theirs:.1f} | {ours / theirs:.2f} |", flush=True)


if __name__ == "__main__":
    main()
