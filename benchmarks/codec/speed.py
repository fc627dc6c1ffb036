"""Our speed over that of the fastest peers, on one core, for a cube in memory.

Each scene is timed mirrored to 512 x 614, and as its first 100 x 100 pixels.
"""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.codec.peers import BandDifferences, HighThroughput, full_size, snr_of
from benchmarks.flightline import parser, scenes
from benchmarks.rounds import best_of
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode

RATES = (0.25, 0.5, 1)


def race(name, cube, rate, rounds):
    data = encode(cube, rate=rate, threads=1)
    if rate is None:
        peer, setting = BandDifferences(cube), "JPEG-LS"
    elif peer := HighThroughput.tuned(cube, snr := snr_of(cube, decode(data))):
        setting = f"HTJ2K, {peer.count} components, {snr:.1f} dB"
    else:
        print(f"| {name} | {rate} | HTJ2K cannot reach {snr:.1f} dB | | | | |", flush=True)
        return
    seconds = best_of(
        rounds,
        {
            "encode": partial(encode, cube, rate=rate, threads=1),
            "peer's encode": partial(peer.encode, cube),
            "decode": partial(decode, data, threads=1),
            "peer's decode": partial(peer.decode, peer.encode(cube)),
        },
    )
    cells = [name, str(rate or "lossless"), setting]
    for job in "encode", "decode":
        ratio = seconds[f"peer's {job}"] / seconds[job]
        cells += [f"{cube.size / seconds[job] / 1e6:.0f}", f"{ratio:.2f}x"]
    print("|", " | ".join(cells), "|", flush=True)


def main():
    options = parser(__doc__)
    options.add_argument("--rounds", type=int, default=7)
    options.add_argument("--size", nargs="+", default=["full", "small"], choices=["full", "small"])
    arguments = options.parse_args()
    print("| scene | bits | peer | encode, M samples/s | over the peer | decode | over the peer |")
    for size in arguments.size:
        for path in scenes(arguments):
            tile = open_scene(path).cube
            cube = full_size(tile) if size == "full" else full_size(tile, 100, 100)
            name = "{}, {} x {}".format(path.stem, *np.shape(cube))
            for rate in (*RATES, None):
                race(name, cube, rate, arguments.rounds * (1 if size == "full" else 6))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
