"""Our speed over that of the fastest peers, on one core, for a cube in memory. Times are processor time."""

import os
import subprocess
import sys
import time
from fnmatch import fnmatch
from functools import partial

import msgspec
import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from benchmarks.codec import cubes
from benchmarks.codec.cubes import cached, heading, read_cube, row, snr_of
from benchmarks.codec.pushbroom import record
from cubelink.workflows.bench.peers import KltHtj2k, Trials, jpeg_ls, mean_squared_error
from cubelink.workflows.bench.timing import cubelink_codec, race

ROWS = ["lossy", "lossless", "within-noise", "weights", "mask", "layers", "float32", "avx2"]
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+bmi,+bmi2,+f16c,+fma,+lzcnt,+popcnt",
    "OPENBLAS_CORETYPE": "Haswell",
}
SMALL_ROUNDS = 10  # times as many for a small cube, whose times scatter more


def makers(arguments):
    """By name, a function that gives our cube and the lossy peer's, which has no detector's pattern."""

    def plain(path, change):
        return [np.ascontiguousarray(change(read_cube(path)))] * 2

    def raw(path, detector):
        return [record(read_cube(path), own).counts for own in (detector, detector.without_pattern())]

    found, tile = {}, arguments.scenes / "test" / f"{arguments.tile}.hdr"
    for path in sorted(arguments.scenes.glob("large/*.hdr")):
        found[path.stem] = partial(plain, path, np.asarray)
        found[f"transposed-{path.stem}"] = partial(plain, path, lambda cube: cube.swapaxes(0, 1))
    for name, detector in cubes.read_detectors(arguments.detectors).items():
        found[f"raw-{name}"] = partial(raw, tile, detector)
    found["mirrored"] = partial(plain, tile, cubes.mirrored)
    found["water-into-cloud"] = partial(plain, tile, cubes.water_into_cloud)
    for path in sorted(arguments.scenes.glob("test/*.hdr")):
        found[f"small-{path.stem}"] = partial(plain, path, lambda cube: cube[:100, :100])
    return {name: make for name, make in found.items() if any(fnmatch(name, own) for own in arguments.cubes)}


def lossy(cube, clean, rate, cache):
    """Ours by rate and by SNR, and the peer at the error that we reach on its cube."""
    ours = cubelink_codec(cube, rate=rate)
    snr = snr_of(cube, rebuilt := ours.decode())
    error = mean_squared_error(clean, rebuilt if clean is cube else cubelink_codec(clean, rate=rate).decode())
    with cached(cache, "htj2k", clean) as known:
        trials = msgspec.convert(known, Trials, str_keys=True)
        peer = KltHtj2k(clean, trials).tuned(error)
        known |= msgspec.json.decode(msgspec.json.encode(trials))
    return {f"--rate {rate:g}": ours, f"--snr {snr:.1f}": cubelink_codec(cube, snr=snr)}, peer


def contests(cube, clean, arguments):
    """Our codecs by their setting, each lot with the codec that it is measured against."""

    def plain(name, **options):
        return cubelink_codec(cube, **options)._replace(name=f"ours, {name}")

    rows = arguments.rows
    for rate in arguments.rates if "lossy" in rows else ():
        yield lossy(cube, clean, rate, arguments.cache)
    if "lossless" in rows:
        yield {"lossless": cubelink_codec(cube)}, jpeg_ls(cube)
    if "within-noise" in rows:
        ours = cubelink_codec(cube, within_noise=0.5)
        rate = 8 * ours.size / cube.size
        yield {"--within-noise 0.5": ours}, plain(f"--rate {rate:.2f}", rate=rate)
    if "weights" in rows:
        yield {"--weights noise": cubelink_codec(cube, rate=1, weights="noise")}, plain("--rate 1", rate=1)
    variants = {
        "mask": lambda: cubelink_codec(cube, mask=cubes.half_masked(cube)),
        "layers": lambda: cubelink_codec(cube, layers=(0.05, 0.25, 1)),
        "float32": lambda: cubelink_codec(calibrated(cube)),
    }
    if chosen := {f"lossless, {name}": make() for name, make in variants.items() if name in rows}:
        yield chosen, plain("lossless")


def calibrated(cube):
    """Calibration gives each sample low bits of its own, which lossless coding has to keep."""
    return (cube + np.random.default_rng(0).random(cube.shape, np.float32)) / np.float32(1e4)


def measure(arguments):
    blas = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
    title = f"Kernels for {os.environ.get('NUMBA_CPU_NAME', 'this processor')}, BLAS for {', '.join(blas)}"
    heading(title, "cube", "setting", "against", "encode, M samples/s", "ratio", "decode", "ratio")
    for name, make in makers(arguments).items():
        cube, clean = make()
        rounds = arguments.rounds * (SMALL_ROUNDS if name.startswith("small") else 1)
        for ours, peer in contests(cube, clean, arguments):
            if peer is None:
                row(name, *list(ours)[-1:], "the peer cannot reach this", "", "", "", "")
                continue
            *times, theirs = race([*ours.values(), peer], rounds, time.process_time)
            for setting, seconds in zip(ours, times, strict=True):
                pairs = zip(seconds, theirs, strict=True)
                cells = [cell for own, other in pairs for cell in (round(cube.size / own / 1e6), other / own)]
                row(name, setting, peer.name, *cells, digits=2)


def main():
    options = cubes.parser(__doc__, ROWS)
    options.add_argument("--cubes", nargs="+", default=["*"], help="patterns of names, such as 'raw-*'")
    options.add_argument("--tile", default="abu-urban-1", help="the test scene that cubes are made of")
    options.add_argument("--rates", nargs="+", type=float, default=[0.25, 0.5, 1])
    options.add_argument("--rounds", type=int, default=2)
    arguments = options.parse_args()
    if arguments.rows != ["avx2"]:
        with threadpool_limits(1):
            measure(arguments)
    if "avx2" in arguments.rows:  # both libraries choose their instructions when they are loaded
        again = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--rows", "lossy", "lossless"]
        subprocess.run(again, env=os.environ | AVX2, check=True)


if __name__ == "__main__":
    main()
