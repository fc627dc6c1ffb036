"""A scene's size and quality at several fidelities, and the plot of one against the other."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np
from matplotlib.figure import Figure

from ...common.base.text import printable
from ...common.cube.nodata import holds_data
from ...common.cube.scene import Scene
from ...common.fidelity import Fidelity
from ..compare import compare
from ..decoder.stream import Stream, decode
from ..picture import label_plainly, png_of
from .downstream import ANOMALY_SHARE, Analyses

RATES = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
_BOUND_SHARES = (0.001, 0.003, 0.01, 0.03)  # of the samples' RMS
_SERIES = {"rate": ("--rate", "#1b6ca8"), "max_error": ("--max-error", "#d95f02")}
_PANELS = {
    "snr": ("SNR, dB", 1, "linear"),
    "max_error": ("Maximum error", 1, "log"),
    "mean_angle": ("Mean spectral angle, degrees", 180 / math.pi, "log"),
    "rx_correlation": ("RX scores: rank correlation with the original's", 1, "linear"),
    "anomalies_kept": (f"Top {ANOMALY_SHARE:.0%} of RX anomalies still found, %", 100, "linear"),
    "classes_kept": ("Spectral-angle classes unchanged, %", 100, "linear"),
}


@dataclass(frozen=True)
class Point:
    mode: str
    value: float  # what was asked for
    bytes: int
    rate: float
    ratio: float
    snr: float
    max_error: float
    mean_angle: float  # radians
    rx_correlation: float
    anomalies_kept: float
    classes_kept: float


def usual_bounds(scene: Scene) -> list[float]:
    """Round error bounds that suit the scene's units."""
    values = scene.cube[holds_data(scene.cube, scene.nodata)]
    values = values[:: 1 + len(values) // 1_000_003].astype(np.float64)
    rms = math.sqrt(np.mean(values**2)) if len(values) else 0
    bounds = {float(f"{share * rms:.0e}") for share in _BOUND_SHARES}
    return sorted({bound if scene.cube.dtype.kind == "f" else math.ceil(bound) for bound in bounds} - {0})


def measure(
    scene: Scene, analyses: Analyses, fidelity: Fidelity, stream: bytes, threads: int | None
) -> Point:
    rebuilt = decode(stream, threads=threads)
    result, size = compare(scene, rebuilt), len(stream) - Stream(stream).summary().model_bytes
    sizes = size, 8 * size / scene.cube.size, scene.cube.nbytes / size
    quality = result.snr, result.max_error, result.mean_angle
    return Point(fidelity.mode, fidelity.value, *sizes, *quality, **asdict(analyses.effect_on(rebuilt)))


def plot_sweep(points: Sequence[Point], title: str) -> bytes:
    figure = Figure(figsize=(13, 7.4), dpi=100, layout="constrained")
    figure.suptitle(printable(title), parse_math=False)
    panels = figure.subplots(2, 3, sharex=True).ravel()
    for panel, (name, (label, factor, scale)) in zip(panels, _PANELS.items(), strict=True):
        for mode, (option, colour) in _SERIES.items():
            own = [
                (point.rate, factor * getattr(point, name), point.value)
                for point in points
                if point.mode == mode
            ]
            own = sorted(
                each for each in own if math.isfinite(each[1]) and (scale == "linear" or each[1] > 0)
            )
            if own:
                panel.plot(*np.transpose(own)[:2], "o-", color=colour, label=option)
                panel.set_yscale(scale)
            for rate, figure_of_merit, value in own:
                place = (4, 5) if mode == "rate" else (4, -11)
                panel.annotate(
                    f"{value:g}",
                    (rate, figure_of_merit),
                    place,
                    textcoords="offset points",
                    color=colour,
                    size=8,
                )
        for point in points:
            if point.mode == "lossless":
                panel.axvline(point.rate, color="#555555", linestyle="--", label="lossless")
        panel.set(title=label, xscale="log")
        panel.margins(y=0.08)
        label_plainly(panel.xaxis)
        if panel.get_yscale() == "log":
            label_plainly(panel.yaxis)
        panel.grid(alpha=0.3)
    for panel in panels[3:]:
        panel.set_xlabel("bits a sample")
    panels[0].legend()
    return png_of(figure)
