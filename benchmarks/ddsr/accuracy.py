"""DDSR against per-pixel regressions, the paper's ablations, and few steps against 1,000.

python -m benchmarks.ddsr.accuracy quality ablations steps walks --train A.hdr... --test B.hdr...
    --cameras C.csv...
"""

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.ddsr.scenes import coverage, frame_of, guide_of, read_scenes, regression, upsampled
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.diffusion.devices import using_threads
from cubelink.ground.ddsr.encodings import LINEAR
from cubelink.ground.ddsr.imaging.rendering import Score
from cubelink.ground.ddsr.reconstruction import Reconstruction

DRAWS = 8  # of each training scene's noise, for the regression
ABLATION_STEPS = 20
LONG_SIDE = 64  # of the corner of each scene that long walks take


def show(name, truths, estimates):
    figures = [Score().add(*pair).figures() for pair in zip(truths, estimates, strict=True)]
    mrae, rmse, psnr = (np.mean([each[key] for each in figures]) for key in ("mrae", "rmse", "psnr"))
    each = " ".join(f"{figure['psnr']:5.2f}" for figure in figures)
    print(f"  {name:<40} MRAE {mrae:6.3f}  RMSE {rmse:.4f}  PSNR {psnr:5.2f}  ({each})", flush=True)
    return psnr


def quality(train, test, cameras):
    for name, response in cameras.items():
        frames = [frame_of(cube, response) for cube in test]
        print(f"{name}, no guide")
        pairs = [(frame_of(cube, response, seed=n).values(), cube) for cube in train for n in range(DRAWS)]
        fitted = regression(pairs)
        base = show("regression", test, [fitted(frame.values()) for frame in frames])
        show("Gaussian prior", test, [upsampled(frame, response, network=False) for frame in frames])
        estimates = [Reconstruction(frame, response, LINEAR).read() for frame in frames]
        print(f"  gain {show('network', test, [each.cube for each in estimates]) - base:+.2f} dB")
        honesty(test, frames, response, estimates)
        guided(name, test, frames, response)


def honesty(test, frames, response, estimates):
    def rms(values):
        return np.sqrt(np.mean(np.square(values)))

    for cube, frame, (estimate, spread) in zip(test, frames, estimates, strict=True):
        misfit, fault = (rms(each @ response.T - frame.values()) for each in (estimate, cube))
        print(
            f"  from the frame: estimate {misfit:.4f}, truth {fault:.4f};"
            f" {coverage(cube, estimate, spread):.1%} within two spreads"
        )


def guided(name, test, frames, response):
    print(f"{name}, lower half, guided by the upper")
    rows = {"regression": [], "Gaussian prior": [], "network": []}
    for cube, frame in zip(test, frames, strict=True):
        half, values = len(cube) // 2, frame.values()
        rows["regression"].append(regression([(values[:half], cube[:half])])(values[half:]))
        guide = guide_of(cube[:half], frame, response)
        rows["Gaussian prior"].append(upsampled(frame, response, guide, network=False)[half:] / 65535)
        estimate, spread = (
            each[half:] / 65535 for each in Reconstruction(frame, response, LINEAR, guide).read()
        )
        rows["network"].append(estimate)
        print(f"  {coverage(cube[half:], estimate, spread):.1%} within two spreads")
    base, _, ours = (show(row, [cube[len(cube) // 2 :] for cube in test], rows[row]) for row in rows)
    print(f"  gain {ours - base:+.2f} dB")


def ablations(train, test, cameras):
    name, response = next(iter(cameras.items()))

    def row(label, noise, quality, **options):
        frames = [frame_of(cube, response, noise, quality) for cube in test]
        options |= {"noise": noise, "steps": ABLATION_STEPS}
        show(label, test, [upsampled(frame, response, **options) for frame in frames])

    print(f"Table 5, {name}, quality 100")
    for noise in (0.01, 0.005):
        for sampler in ("simple", "noise", "posterior"):
            row(f"{sampler}, noise {noise}", noise, 100, sampler=sampler)
    print("Table 6, noise-related sampler")
    for start, stop in ((400, 500), (900, 1000), (250, 500), (750, 1000), (0, 500), (500, 1000), (0, 1000)):
        # The paper counts t from 0, and the schedule here from 1.
        times = range(start + 1, stop + 1)
        row(f"corrected in {start}:{stop}", 0.005, 100, sampler="noise", corrected=times, crowding=1)
    print("Table 7, noise 0.005")
    for quality in (40, 60):
        for sampler in ("simple", "jpeg", "posterior"):
            row(f"{sampler}, quality {quality}", 0.005, quality, sampler=sampler)


def steps(train, test, cameras):
    test = [cube[:LONG_SIDE, :LONG_SIDE] for cube in test]
    name, response = next(iter(cameras.items()))
    frames = [frame_of(cube, response) for cube in test]
    upsampled(frames[0], response, steps=2)
    print(f"Steps, {name}")
    results = []
    for count in (None, 1000):
        began = time.process_time()
        estimates = [upsampled(frame, response, steps=count) for frame in frames]
        seconds = time.process_time() - began
        results.append((seconds, show(f"{count or 'default'}: {seconds:.2f} s", test, estimates)))
    (quick, ours), (slow, theirs) = results
    print(f"  {slow / quick:.0f} times as fast, {ours - theirs:+.2f} dB")


def walks(train, test, cameras):
    """Other long walks, so that the default is not judged against one alone."""
    test = [cube[:LONG_SIDE, :LONG_SIDE] for cube in test]
    name, response = next(iter(cameras.items()))
    frames = [frame_of(cube, response) for cube in test]
    print(f"Long walks, {name}")
    for sampler, count in (("posterior", 50), ("jpeg", 1000)):
        estimates = [upsampled(frame, response, sampler=sampler, steps=count) for frame in frames]
        show(f"{sampler}, {count} steps", test, estimates)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (quality, ablations, steps, walks)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for option in ("--train", "--test", "--cameras"):
        parser.add_argument(option, nargs="+", required=True)
    arguments = parser.parse_args()
    train, test = (read_scenes(paths) for paths in (arguments.train, arguments.test))
    cameras = {Path(camera).stem: camera_response(camera) for camera in arguments.cameras}
    print("PSNR of each:", *test)
    with using_threads(1):
        for part in arguments.parts:
            parts[part]([*train.values()], [*test.values()], cameras)
