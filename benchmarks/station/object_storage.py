"""The bytes and requests that 16 lines of a long stream take from an S3-compatible server on loopback.

The lines are tried across edges between strips and between segments, and each read opens the stream afresh.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.flightline import parser, scenes, write_flight_line
from cubelink.common.fidelity import Fidelity
from cubelink.common.formats.envi import Layout
from cubelink.ground import Stream, decode
from cubelink.ground.facts import describe
from cubelink.onboard import Settings
from cubelink.onboard.files import encode_file
from tests.system.s3 import Bucket, bucket

LINES, READ_LINES = 5120, 16
LAYERS = (0.05, 0.25, 1)
CODINGS = {
    "lossless": Settings(),
    "rate 2 in layers": Settings(Fidelity.of(rate=2), layers=LAYERS),
    "five layers": Settings(layers=(*LAYERS, 2)),
    "rate 1": Settings(Fidelity.of(rate=1)),
}
OFFSET_SPREAD = 48  # counts, as AVIRIS-NG's dark frame has


def add_pattern(cube: Path, layout: Layout) -> None:
    """Give each element of a made-up detector an offset of its own."""
    offsets = np.random.default_rng(0).normal(6 * OFFSET_SPREAD, OFFSET_SPREAD, layout.shape[:0:-1])
    lines = np.memmap(cube.with_suffix(".img"), layout.dtype, "r+").reshape(LINES, *offsets.shape)
    lines += offsets.astype(layout.dtype)


def measure(s3: Bucket, path: Path, every: int) -> str:
    facts, tiling = describe(path), Stream(path).tiling
    size, pattern = facts["bytes"], facts["pattern"]["bytes"] if facts["pattern"] else 0
    edges = {*range(tiling.strip_lines, LINES, every * tiling.strip_lines), tiling.segment_lines(1).start}
    url, counts, shares = s3.put("line.clk", path.read_bytes()), [], []
    for edge in edges - {LINES}:
        s3.requests.clear()
        decode(url, lines=(edge - READ_LINES // 2, edge + READ_LINES // 2), storage_options=s3.options)
        counts.append(len(s3.requests))
        shares.append(sum(s3.requests) / size)
    parts = f"{len(facts['layers'])} layers, pattern {pattern:,}, trailer {facts['trailer_bytes']:,}"
    taken = f"{min(shares):.2%} to {max(shares):.2%} in {min(counts)} to {max(counts)} requests"
    return f"{size:,} bytes, {parts}; {taken}"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--every", type=int, default=37, help="try only every nth edge")
    options.add_argument("--pattern", action="store_true", help="add a detector's pattern")
    options.add_argument("--coding", nargs="+", choices=CODINGS, default=list(CODINGS))
    arguments = options.parse_args()
    with bucket() as s3, TemporaryDirectory(dir=arguments.scratch) as scratch:
        cube, stream = Path(scratch, "line.hdr"), Path(scratch, "line.clk")
        for scene in scenes(arguments):
            layout = write_flight_line(scene, cube, LINES, "bil")
            if arguments.pattern:
                add_pattern(cube, layout)
            for name in arguments.coding:
                encode_file(cube, stream, CODINGS[name], force=True)
                print(f"{scene.stem}, {name}: {measure(s3, stream, arguments.every)}", flush=True)


if __name__ == "__main__":
    main()
