"""Calibrated scenes against KLT + JPEG 2000 at equal SNR, and CCSDS 123.0-B-2 at equal maximum error."""

import csv
import json

import numpy as np
from matplotlib.figure import Figure

from benchmarks.codec.ccsds123 import ccsds123_bits
from benchmarks.codec.cubes import cached, heading, read_cube, row, snr_of
from benchmarks.codec.jpeg2000 import jpeg2000_snr
from cubelink.ground import decode
from cubelink.onboard import encode

RATES, BOUNDS = (0.1, 0.25, 0.5, 1, 2), (0, 4, 16)
COLUMNS = [*(f"{rate} bits" for rate in RATES), *(f"error {bound}" for bound in BOUNDS)]
COLOURS = {"fast": "tab:blue", "best": "tab:green"}


def bits_at_snr(cube, snr, effort="fast"):
    """Only a stream that really reaches the SNR counts."""
    asked = snr
    while snr_of(cube, decode(data := encode(cube, snr=asked, effort=effort))) < snr:
        asked += 0.01
    return 8 * len(data) / cube.size


def bits_at_bound(cube, bound, effort="fast"):
    data = encode(cube, max_error=bound or None, effort=effort)
    assert np.abs(decode(data).astype(np.int32) - cube).max() <= bound
    return 8 * len(data) / cube.size


def peer_figure(peer, cube, setting, cache):
    with cached(cache, peer.__name__, cube) as known:
        if str(setting) not in known:
            known[str(setting)] = peer(cube, setting)
    return known[str(setting)]


def measure(cube, figures, arguments):
    """The peers' SNR at each rate and bits in each column, and our bits for the same quality, by effort."""

    def figure(column, peer, setting):
        return float(figures.get(f"{column}_{setting}") or peer_figure(peer, cube, setting, arguments.cache))

    snrs = [figure("j2k_snr_at", jpeg2000_snr, rate) for rate in RATES]
    peer = np.array([*RATES, *(figure("ccsds_bits_at", ccsds123_bits, bound) for bound in BOUNDS)])
    ours = {
        effort: [bits_at_snr(cube, snr, effort) for snr in snrs]
        + [bits_at_bound(cube, bound, effort) for bound in BOUNDS]
        for effort in arguments.efforts
    }
    return snrs, peer, ours


def against_standards(folder, arguments):
    figures = arguments.scenes / "peer-figures.csv"
    lines = figures.read_text().splitlines() if figures.exists() else []
    known = {line["scene"]: line for line in csv.DictReader(lines)}
    results = {
        path.stem: measure(read_cube(path), known.get(path.stem, {}), arguments)
        for path in sorted((arguments.scenes / folder).glob("*.hdr"))
    }
    heading(f"Our bytes over the standards', in {folder}/", "effort", "scene", *COLUMNS, "mean to 1 bit")
    for effort in arguments.efforts:
        ratios = {name: ours[effort] / peer for name, (_, peer, ours) in results.items()}
        if len(ratios) > 1:
            ratios["mean"] = np.mean(list(ratios.values()), 0)
        for name, own in ratios.items():
            row(effort, name, *own, own[: RATES.index(1) + 1].mean())
    return results


def against_baseline(results, path):
    """The file holds an earlier run's sizes. If there is none, this run's are written."""
    sizes = {f"{effort} | {name}": bits for name, own in results.items() for effort, bits in own[2].items()}
    if not path.exists():
        path.write_text(json.dumps(sizes))
    earlier = json.loads(path.read_text())
    heading(f"Our bytes over those in {path.name}", "effort", "scene", *COLUMNS)
    for name in filter(earlier.get, sizes):
        row(name, *np.divide(sizes[name], earlier[name]))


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
