"""Our bytes over those of KLT + JPEG 2000 at equal SNR, and of CCSDS 123.0-B-2 at equal maximum error."""

import argparse
import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.codec.peers import jpeg2000_snr, snr_of
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode

RATES, BOUNDS = (0.1, 0.25, 0.5, 1, 2), (0, 4, 16)
COLOURS = {"fast": "tab:blue", "best": "tab:green"}


def bits_at_snr(cube, snr, effort):
    """Only a stream that really reaches the SNR counts."""
    asked = snr
    while snr_of(cube, decode(data := encode(cube, snr=asked, effort=effort))) < snr:
        asked += 0.01
    return 8 * len(data) / cube.size


def bits_at_bound(cube, bound, effort):
    data = encode(cube, max_error=bound or None, effort=effort)
    assert np.abs(decode(data).astype(np.int64) - cube).max() <= bound
    return 8 * len(data) / cube.size


def measure(cube, figures):
    """The peer's SNR at each rate and bits at each bound, and our bits for the same quality, by effort."""
    snrs = [float(figures.get(f"j2k_snr_at_{rate}") or jpeg2000_snr(cube, rate)) for rate in RATES]
    peer = np.array([*RATES, *(float(figures.get(f"ccsds_bits_at_{bound}", "nan")) for bound in BOUNDS)])
    ours = {
        effort: np.array(
            [bits_at_snr(cube, snr, effort) for snr in snrs]
            + [bits_at_bound(cube, bound, effort) for bound in BOUNDS]
        )
        for effort in COLOURS
    }
    return snrs, peer, ours


def plot(results, path):
    figure = Figure((2.6 * len(results), 5.2), dpi=100, layout="constrained")
    axes = figure.subplots(2, len(results), squeeze=False, height_ratios=(3, 2))
    for (curves, bars), (name, (snrs, peer, ours)) in zip(axes.T, results.items(), strict=True):
        lossy, places = len(RATES), np.arange(len(BOUNDS))
        curves.semilogx(RATES, snrs, "o--", color="grey", markersize=3, label="KLT + JPEG 2000")
        bars.bar(places - 0.28, peer[lossy:], 0.28, color="grey", label="CCSDS 123.0-B-2")
        for turn, (effort, bits) in enumerate(ours.items()):
            colour, label = COLOURS[effort], f"cubelink, {effort}"
            curves.semilogx(bits[:lossy], snrs, "o-", color=colour, markersize=3, label=label)
            bars.bar(places + 0.28 * turn, bits[lossy:], 0.28, color=colour)
        curves.set_xticks(RATES, map(str, RATES))
        curves.minorticks_off()
        curves.grid(alpha=0.3)
        curves.set(title=name, xlabel="bits a sample")
        bars.set(xticks=places, xticklabels=BOUNDS, xlabel="maximum error")
    for first, label in zip(axes[:, 0], ("SNR (dB)", "bits a sample"), strict=True):
        first.set_ylabel(label)
        first.legend(fontsize=8, frameon=False)
    figure.savefig(path)


def row(*cells):
    print("|", " | ".join(cell if isinstance(cell, str) else f"{cell:.3f}" for cell in cells), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, help="a folder of ENVI cubes of 8 or 16 bits")
    parser.add_argument(
        "--figures",
        type=Path,
        help="a CSV file with the columns scene, ccsds_bits_at_M and j2k_snr_at_R. "
        "JPEG 2000 is run for any figure that it lacks.",
    )
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    lines = arguments.figures.read_text().splitlines() if arguments.figures else []
    known = {line["scene"]: line for line in csv.DictReader(lines)}
    results = {
        path.stem: measure(np.array(open_scene(path).cube), known.get(path.stem, {}))
        for path in sorted(arguments.scenes.glob("*.hdr"))
    }
    row("effort", "scene", *(f"{rate} bits" for rate in RATES), "lossy", *(f"error {m}" for m in BOUNDS))
    for effort in COLOURS:
        ratios = {name: ours[effort] / peer for name, (_, peer, ours) in results.items()}
        for name, own in (*ratios.items(), ("mean", np.mean(list(ratios.values()), 0))):
            row(effort, name, *own[: len(RATES)], own[: len(RATES)].mean(), *own[len(RATES) :])
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
