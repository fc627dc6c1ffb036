"""`sharpen` against interpolation and regression, with the registration known and unknown.

python -m benchmarks.ddsr.sharpening known unknown registration infrared --camera C.csv \
    --test visible/*.hdr --whole indian-pines.hdr jasper-ridge.hdr
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, zoom

from benchmarks.ddsr.scenes import as_visible, coverage, frame_of, read_scenes
from cubelink.common import InputError
from cubelink.common.camera.placement import Placement
from cubelink.common.cube.wavelengths import nanometres_of
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.diffusion.devices import using_threads
from cubelink.ground.ddsr.encodings import LINEAR
from cubelink.ground.ddsr.guide import Guide
from cubelink.ground.ddsr.imaging.rendering import Score
from cubelink.ground.ddsr.reconstruction import Reconstruction
from cubelink.ground.ddsr.registration import register
from cubelink.ground.ddsr.sharpening import Sharpening
from cubelink.onboard import encode

SCALE = 4
ALIGNED = Placement(scale=SCALE)
POINTS = 24  # along a side of a coarse pixel, at which the fine image is sampled
DRAWS = 3  # of placements for each scene


def whole_cells(cube):
    return cube[: len(cube) // SCALE * SCALE, : cube.shape[1] // SCALE * SCALE]


def binned(cube):
    return cube.reshape(len(cube) // SCALE, SCALE, -1, SCALE, cube.shape[2]).mean(axis=(1, 3))


def cubic(cube):
    bands = [zoom(band, SCALE, mode="reflect", grid_mode=True) for band in np.moveaxis(cube, 2, 0)]
    return np.dstack(bands)


def averaging_back(fine, coarse):
    for _ in range(12):
        fine = fine + cubic(coarse - binned(fine))
    return fine


def regression(frame, coarse):
    """Each band on the frame's colours, fitted on the local detail of both at the coarse scale."""
    colours, bands = (each - gaussian_filter(each, (1, 1, 0)) for each in (binned(frame.values()), coarse))
    slopes = np.linalg.lstsq(colours.reshape(-1, 3), bands.reshape(-1, coarse.shape[2]))[0]
    return averaging_back(frame.values() @ slopes, coarse)


def turned(cube, random, scale):
    """A random placement and the coarse cube there, made without the product's footprints."""
    placement = Placement(tuple(random.uniform(-3, 3, 2)), scale, random.uniform(-10, 10))
    padded = np.pad(cube.astype(np.float32), ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
    points, rows = (np.arange(POINTS) + 0.5) / POINTS, []
    across = (np.arange(int(cube.shape[1] / scale))[:, None] + points).ravel()
    for line in range(int(len(cube) / scale)):
        lines, samples = np.floor(placement.to_frame(line + points[:, None], across)).astype(int) + 1
        seen = padded[lines.clip(0, len(cube) + 1), samples.clip(0, cube.shape[1] + 1)]
        rows.append(seen.reshape(POINTS, -1, POINTS, cube.shape[2]).mean(axis=(0, 2)))
    return placement, np.stack(rows)


def sharpened(cube, frame, response, placement=None):
    """Without a placement, it is searched for from the default guess."""
    make, start = (Guide.at, placement) if placement else (Guide.find, Placement())
    guide = make(cube, start, frame, response, LINEAR)
    return Sharpening(Reconstruction(frame, response, LINEAR, guide), guide).read()


def psnr(truth, estimate):
    return Score().add(truth, estimate).figures()["psnr"]


def show(name, figures, digits=2):
    cells = " | ".join(f"{each:.{digits}f}" for each in (np.mean(figures), *figures))
    print(f"| {name} | {cells} |", flush=True)


def known(scenes, response, arguments):
    rows = []
    for truth in scenes:
        frame, coarse = frame_of(truth, response), binned(truth)
        ours, spread = sharpened(as_visible(coarse), frame, response, ALIGNED)
        peers = averaging_back(cubic(coarse), coarse), regression(frame, coarse)
        figures = [psnr(truth, each) for each in (*peers, ours)]
        rows.append([*figures, figures[2] - figures[1], 100 * coverage(truth, ours, spread)])
        assert np.abs(binned(ours) - coarse).max() < 1e-5
    names = "cubic interpolation", "regression", "sharpen", "gain over regression", "% within two spreads"
    for name, figures in zip(names, np.transpose(rows), strict=True):
        show(name, figures)


def unknown(scenes, response, arguments):
    """Scored where the turned cube reaches, as is the aligned result that it is held against."""
    random, rows = np.random.default_rng(0), []
    for truth in scenes:
        frame, draws = frame_of(truth, response), []
        aligned, _ = sharpened(as_visible(binned(truth)), frame, response, ALIGNED)
        for _ in range(DRAWS):
            placement, coarse = turned(truth, random, SCALE * random.uniform(0.95, 1.05))
            told, found = (sharpened(as_visible(coarse), frame, response, at)[0] for at in (placement, None))
            part = np.where(np.isnan(told + found), np.nan, truth)
            draws.append([psnr(part, each) for each in (aligned, told, found)])
        rows.append([*np.mean(draws, axis=0), min(found - aligned for aligned, _, found in draws)])
    names = "aligned and known", "turned and known", "turned and unknown", "worst draw, against aligned"
    for name, figures in zip(names, np.transpose(rows), strict=True):
        show(name, figures)


def registration(scenes, response, arguments):
    """The error at the frame's worst corner, in its pixels, over scales from 1 to 8."""
    random = np.random.default_rng(1)

    def lossy(cube):
        return decode(encode(cube.astype(np.float32), snr=25))

    def raw(cube):
        gains, offsets = random.normal(1, 0.02, cube.shape[1:]), random.normal(0.2, 0.02, cube.shape[1:])
        return cube * gains * (random.random(cube.shape[1:]) > 0.005) + offsets

    def partial(cube):
        return np.where((np.arange(len(cube)) < len(cube) / 2)[:, None, None], cube, np.nan)

    def mirrored(cube):
        return cube[:, ::-1]

    faults = {"clean": np.asarray} | {each.__name__: each for each in (lossy, raw, partial, mirrored)}
    errors = {name: [] for name in faults}
    for truth in scenes:
        frame, corners = frame_of(truth, response), np.meshgrid(*([0, size] for size in truth.shape[:2]))
        for scale in (1, 1.6, 2.7, 4.3, 8):
            true, coarse = turned(truth, random, scale)
            for name, fault in faults.items():
                try:
                    found = register(as_visible(fault(coarse)), frame, response, LINEAR, Placement())
                except InputError:
                    continue
                errors[name].append(
                    np.hypot(*np.subtract(true.to_frame(*found.to_cube(*corners)), corners)).max()
                )
    for name, found in errors.items():
        spans = f"{np.median(found):.2f} | {max(found):.2f}" if found else "|"
        print(f"| {name} | {len(found)} of {5 * len(scenes)} | {spans} |", flush=True)


def infrared(scenes, response, arguments):
    """Each band against cubic interpolation, with or without averaging back, whichever is better there."""
    for path in arguments.whole:
        scene = open_scene(path)
        truth = whole_cells(np.asarray(scene.cube, float))
        coarse, visible = binned(truth), np.nan_to_num(as_visible(truth, scene.fields).read())
        frame = frame_of(visible / np.percentile(visible, 99.9), response)
        ours, spread = sharpened(as_visible(coarse, scene.fields), frame, response)
        plain = cubic(coarse)
        errors = [
            np.square(each - truth).mean(axis=(0, 1)) for each in (ours, plain, averaging_back(plain, coarse))
        ]
        beyond = nanometres_of(scene.fields, truth.shape[2]) > 700
        varying = beyond & (np.ptp(truth, axis=(0, 1)) > 0)
        assert not errors[0][beyond & ~varying].any()
        gains = 10 * np.log10(np.minimum(*errors[1:])[varying] / errors[0][varying])
        figures = f"{gains.min():+.2f} | {np.median(gains):+.2f} | {gains.max():+.2f}"
        within = coverage(truth, ours, spread)
        print(
            f"| {Path(path).stem} | {len(gains)} | {(gains < 0).sum()} | {figures} | {within:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (known, unknown, registration, infrared)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--camera", required=True)
    parser.add_argument("--test", nargs="+", default=[], help="cubes of 31 bands, with full scale at 65535")
    parser.add_argument("--whole", nargs="+", default=[], help="cubes with bands beyond 700 nm")
    arguments = parser.parse_args()
    test = read_scenes(arguments.test)
    print("mean, and then:", *test)
    with using_threads(1):
        for part in arguments.parts:
            print(part)
            parts[part]([*map(whole_cells, test.values())], camera_response(arguments.camera), arguments)
