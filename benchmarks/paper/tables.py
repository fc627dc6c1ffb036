"""Tables 1 to 3 of the TIPML paper, and its figures of rebuilt bands and spectra, on Indian Pines."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.paper import baselines
from benchmarks.paper.baselines import Method, linear
from benchmarks.paper.split import (
    KEPT,
    SAMPLING_RATES,
    TEST,
    aligned_vectors,
    blocks,
    cube_of,
    print_table,
    random_dictionary,
    score,
    shifted_vectors,
)
from cubelink.ground.training.tipml import PRINTED, tipml
from cubelink.ground.training.transform import dct, levelled, principal

OURS, AS_PRINTED = "TIPML, ours", "TIPML as printed"
COMPILED = "CDL-OMP, compiled"
ITERATIVE = ("CDL-OMP", "KSVD-StOMP", "DCT-SPL", COMPILED)
# The paper's PSNR in dB, spectral angle in radians, and milliseconds a band.
PAPER = {
    AS_PRINTED: (
        "61.20 63.39 64.17 64.86 65.63",
        "1.17e-8 1.16e-8 1.18e-8 1.18e-8 1.14e-8",
        "0.3 0.3 0.4 0.4 0.4",
    ),
    "PCA of aligned blocks": (
        "54.09 56.15 57.84 59.46 61.10",
        "1.20e-8 1.19e-8 1.22e-8 1.21e-8 1.18e-8",
        "0.3 0.4 0.4 0.4 0.4",
    ),
    "CDL-OMP": (
        "60.67 63.06 63.33 63.33 63.33",
        "1.17e-8 1.16e-8 1.19e-8 1.17e-8 1.15e-8",
        "209.5 462.7 696.1 955.6 1261.4",
    ),
    "KSVD-StOMP": (
        "51.06 54.10 59.21 60.87 61.51",
        "8.39e-4 1.16e-8 1.19e-8 1.18e-8 1.15e-8",
        "210.8 443.7 667.1 934.6 1235.0",
    ),
    "DCT-SPL": (
        "38.27 46.83 54.10 58.81 60.70",
        "1.14e-8 1.18e-8 1.15e-8 1.17e-8 1.15e-8",
        "354.8 355.1 354.8 357.0 359.1",
    ),
}
TABLES = {"PSNR, dB": ".2f", "spectral angle, rad": ".4f", "ms a band": ".3g"}
PICTURED, BAND, PIXEL = (OURS, "CDL-OMP", "KSVD-StOMP"), 29, (40, 72)


def trained_methods() -> dict[str, list[Method]]:
    """Each method at each sampling rate."""
    aligned, shifted = aligned_vectors(), shifted_vectors()
    dictionary, best = baselines.learn_dictionary(shifted), principal(shifted)
    plain = np.linalg.svd(aligned.astype(float), full_matrices=False)[0].T
    cosines = dct(16)[np.argsort(-np.square(dct(16) @ levelled(shifted)).sum(1))]
    random, gaussian = np.random.default_rng, baselines.gaussian_rows
    coupled = {h: baselines.couple(best[:h], dictionary, shifted) for h in KEPT}
    makers = {
        OURS: lambda h: linear(tipml(shifted, h, random(0)).rows[:h]),
        f"{OURS}, from a random dictionary": lambda h: linear(
            tipml(shifted, h, random(0), start=random_dictionary()).rows[:h]
        ),
        AS_PRINTED: lambda h: linear(tipml(aligned, h, random(0), PRINTED).rows[:h]),
        "PCA of aligned blocks": lambda h: linear(plain[:h]),
        "PCA of shifted blocks": lambda h: linear(best[:h]),
        "DCT": lambda h: linear(cosines[:h]),
        "CDL-OMP": lambda h: baselines.coupled_omp(*coupled[h]),
        COMPILED: lambda h: baselines.compiled_omp(*coupled[h]),
        "KSVD-StOMP": lambda h: baselines.stagewise_omp(gaussian(h), dictionary),
        "DCT-SPL": lambda h: baselines.smoothed_landweber(gaussian(h)),
    }
    return {name: [make(h) for h in KEPT] for name, make in makers.items()}


def run(method: Method) -> tuple[np.ndarray, float]:
    """The rebuilt blocks, and the milliseconds of processor time that a band took."""
    observed = (blocks(TEST) @ method.rows.T).astype(np.float32)
    rebuilt = np.ones((*observed.shape[:2], 256), np.float32)
    method.rebuild(observed[0])
    start = time.process_time()
    for band, own in enumerate(observed):
        rebuilt[band] = method.rebuild(own)
    return rebuilt, (time.process_time() - start) * 1e3 / len(observed)


def save(figure: Figure, path: Path) -> None:
    """With a palette, to keep the docs small."""
    figure.savefig(path, dpi=80)
    Image.open(path).convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def draw(cubes: dict[str, list[np.ndarray]], folder: Path) -> None:
    bands = Figure((13, 4.4), layout="constrained")
    for row, name in zip(bands.subplots(len(cubes), 1 + len(KEPT)), cubes, strict=True):
        titles = "original", *(f"{name} at {rate}" for rate in SAMPLING_RATES)
        for axes, title, cube in zip(row, titles, [TEST, *cubes[name]], strict=True):
            axes.imshow(cube[..., BAND], "gray", vmin=TEST[..., BAND].min(), vmax=TEST[..., BAND].max())
            axes.set_title(title, fontsize=9)
            axes.set_axis_off()
    save(bands, folder / "paper-bands.png")
    spectra = Figure((13, 4.4), layout="constrained")
    grid = spectra.subplots(2, len(KEPT), sharex=True, sharey="row")
    for at, (top, bottom) in enumerate(grid.T):
        top.plot(TEST[PIXEL], "k", label="original")
        for name, own in cubes.items():
            style = {"linewidth": 0.8, "zorder": 2 + (name == OURS)}
            top.plot(own[at][PIXEL], label=name, **style)
            bottom.plot(own[at][PIXEL] - TEST[PIXEL], **style)
        top.set_title(f"sampling rate {SAMPLING_RATES[at]}", fontsize=9)
        bottom.set_xlabel("band")
    grid[0, 0].set_ylabel("sample")
    grid[1, 0].set_ylabel("error")
    grid[0, 0].legend(fontsize=8)
    save(spectra, folder / "paper-spectra.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, help="a folder for the two figures")
    folder = parser.parse_args().figures
    figures, cubes = {}, {}
    for name, methods in trained_methods().items():
        runs = [run(method) for method in methods]
        scores = [(score(rebuilt), spent) for rebuilt, spent in runs]
        figures[name] = np.transpose([(own.mean_psnr, own.mean_angle, spent) for own, spent in scores])
        if name in PICTURED:
            cubes[name] = [cube_of(rebuilt) for rebuilt, _ in runs]
    for table, (title, form) in enumerate(TABLES.items()):
        rows = {name: [format(value, form) for value in own[table]] for name, own in figures.items()}
        for name, published in PAPER.items():
            rows[name] = [f"{a} ({b})" for a, b in zip(rows[name], published[table].split(), strict=True)]
        print_table(f"{title} (the paper's)", [*SAMPLING_RATES], rows)
    times = {name: own[2] / figures[OURS][2] for name, own in figures.items()}
    rows = {name: [f"{ratio:.0f}" for ratio in times[name]] for name in ITERATIVE}
    print_table("time over ours", [*SAMPLING_RATES], rows)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
        draw(cubes, folder)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
