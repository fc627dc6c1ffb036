"""The bytes and requests that 16 lines of a long stream take from an S3-compatible server on loopback.

The lines are tried across every edge between two strips, and each read opens the stream afresh.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.flightline import parser, scenes, write_flight_line
from cubelink.common.fidelity import Fidelity
from cubelink.ground import Stream, decode
from cubelink.onboard import Settings
from cubelink.onboard.files import encode_file
from tests.system.s3 import bucket

LINES, READ_LINES = 5120, 16
CODINGS = {"lossless": Settings(), "rate 1": Settings(Fidelity.of(rate=1))}


def measure(path: Path, every: int) -> str:
    size, tiling = path.stat().st_size, Stream(path).tiling
    edges = {*range(tiling.strip_lines, LINES, every * tiling.strip_lines), tiling.segment_lines(1).start}
    with bucket() as s3:
        url, counts, shares = s3.put("line.clk", path.read_bytes()), [], []
        for edge in edges - {LINES}:
            s3.requests.clear()
            decode(url, lines=(edge - READ_LINES // 2, edge + READ_LINES // 2), storage_options=s3.options)
            counts.append(len(s3.requests))
            shares.append(sum(s3.requests) / size)
    return (
        f"{size:,} bytes; {min(shares):.2%} to {max(shares):.2%} in {min(counts)} to {max(counts)} requests"
    )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--every", type=int, default=7, help="try only every nth edge")
    arguments = options.parse_args()
    for scene in scenes(arguments):
        with TemporaryDirectory(dir=arguments.scratch) as scratch:
            cube, stream = Path(scratch, "line.hdr"), Path(scratch, "line.clk")
            write_flight_line(scene, cube, LINES, arguments.interleave[0])
            for name, settings in CODINGS.items():
                encode_file(cube, stream, settings, force=True)
                print(f"{scene.stem}, {name}: {measure(stream, arguments.every)}", flush=True)


if __name__ == "__main__":
    main()
