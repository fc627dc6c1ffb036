"""Size and quality: against the standards, on raw counts, near the noise, in layers and under a mask."""

import subprocess
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.codec import cubes, standards
from benchmarks.codec.ccsds123 import ccsds123_bits
from benchmarks.codec.cubes import heading, read_cube, row, snr_of
from benchmarks.codec.plume import Plume
from benchmarks.codec.pushbroom import record
from benchmarks.codec.standards import bits_at_bound, peer_figure
from cubelink.common.base.readiness import CUBELINK
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode

RAW_BOUNDS = 0, 2, 8
PLUME_SCENES = {"indian-pines": 1000, "jasper-ridge": 0}  # each with its value for no light
LAYERS = 0.05, 0.25, 1


def scenes(arguments, folders=("test",)):
    paths = (
        path for name in folders for path in sorted(arguments.scenes.glob(f"{name}/{arguments.scene}.hdr"))
    )
    return [(path.stem, read_cube(path)) for path in paths]


def recordings(arguments):
    detectors = cubes.read_detectors(arguments.detectors)
    return product(((name, detectors[name]) for name in arguments.detector or detectors), scenes(arguments))


def calibrated(arguments):
    results = standards.against_standards("test", arguments)
    if arguments.baseline:
        standards.against_baseline(results, arguments.baseline)
    if arguments.plot:
        standards.plot(results, arguments.plot)


def large(arguments):
    standards.against_standards("large", arguments)


def raw(arguments):
    heading(
        "Raw counts: our bytes over CCSDS 123's", "detector", "scene", *(f"error {m}" for m in RAW_BOUNDS)
    )
    ratios = {}
    for (name, detector), (scene, light) in recordings(arguments):
        cube = record(light, detector).counts
        own = [
            bits_at_bound(cube, m) / peer_figure(ccsds123_bits, cube, m, arguments.cache) for m in RAW_BOUNDS
        ]
        ratios.setdefault(name, []).append(own)
        row(name, scene, *own)
    for name, own in ratios.items():
        row(name, "mean", *np.mean(own, 0))


def pattern(arguments):
    heading("Raw counts against the same with no pattern", "detector", "scene", "lossless", "dB at 0.5 bits")
    for (name, detector), (scene, light) in recordings(arguments):
        both = [record(light, own).counts for own in (detector, detector.without_pattern())]
        sizes = [len(encode(cube)) for cube in both]
        snrs = [snr_of(cube, decode(encode(cube, rate=0.5))) for cube in both]
        row(name, scene, sizes[0] / sizes[1], f"{snrs[0] - snrs[1]:+.2f}")


def plume(arguments):
    rates = 0.5, 1, 2
    heading("Pixels of a plume found", "scene", "weights", "lossless", *(f"{rate} bits" for rate in rates))
    for name, zero in PLUME_SCENES.items():
        test = Plume(open_scene(arguments.scenes / "test" / f"{name}.hdr"), zero)
        for options in {}, {"weights": "noise"}:
            found = (test.found(decode(encode(test.cube, rate=rate, **options))) for rate in rates)
            row(name, options.get("weights", "none"), test.found(test.cube), *found)


def within_noise(arguments):
    title = "`--within-noise 0.5`: a band's RMS error over its true noise"
    heading(title, "detector", "scene", "bits", "least", "median", "most")
    for (name, detector), (scene, light) in recordings(arguments):
        cube, noise = record(light, detector)
        error = decode(data := encode(cube, within_noise=0.5)).astype(np.float32) - cube
        shares = np.sqrt(np.divide(*(np.square(own).mean((0, 1), float) for own in (error, noise))))
        row(name, scene, 8 * len(data) / cube.size, *np.percentile(shares, (0, 50, 100)))


def layers(arguments):
    columns = (f"dB over `--rate {rate}`" for rate in LAYERS[1:])
    heading("A lossless stream in layers, and cut", "scene", "bytes over the plain stream's", *columns)
    for scene, cube in scenes(arguments, ("test", "large")):
        gains = []
        with TemporaryDirectory() as folder:
            size = Path(folder, "whole.clk").write_bytes(encode(cube, layers=LAYERS))
            for rate in LAYERS[1:]:
                command = [*CUBELINK, "cut", "whole.clk", f"{rate}.clk", f"--rate={rate}"]
                subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
                streams = Path(folder, f"{rate}.clk").read_bytes(), encode(cube, rate=rate)
                assert 8 * len(streams[0]) <= rate * cube.size
                gains.append(np.subtract(*(snr_of(cube, decode(stream)) for stream in streams)))
        row(scene, size / len(encode(cube)), *(f"{gain:+.2f}" for gain in gains))


def mask(arguments):
    heading(
        "Half of the pixels masked, lossless: bytes over the plain stream's", "scene", "patches", "left half"
    )
    for scene, cube in scenes(arguments, ("test", "large")):
        ratios, plain = [], len(encode(cube))
        for hidden in cubes.half_masked(cube), np.indices(cube.shape[:2])[1] < cube.shape[1] / 2:
            data = encode(cube, mask=hidden)
            assert np.array_equal(decode(data)[~hidden], cube[~hidden])
            ratios.append(len(data) / plain)
        row(scene, *ratios)


def main():
    tables = calibrated, large, raw, pattern, plume, within_noise, layers, mask
    rows = {table.__name__.replace("_", "-"): table for table in tables}
    options = cubes.parser(__doc__, list(rows))
    options.add_argument("--scene", default="*", help="a pattern of names, for all but the first two rows")
    options.add_argument("--detector", nargs="+", help="only these, by name")
    options.add_argument("--efforts", nargs="+", default=["fast"], choices=["fast", "best"])
    options.add_argument("--baseline", type=Path, help="an earlier run's sizes; written if it is missing")
    options.add_argument("--plot", type=Path, help="a PNG file of the calibrated scenes")
    arguments = options.parse_args()
    for name in arguments.rows:
        rows[name](arguments)


if __name__ == "__main__":
    main()
