"""Each figure of a sweep against the size."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...common.base.text import printable
from ..metrics.downstream import ANOMALY_SHARE, DETECTION_DEVIATIONS
from ..metrics.rate_distortion import Point
from .axes import label_plainly, png_of

_COLOURS = "#1b6ca8", "#d95f02", "#1b9e77", "#7570b3"


class _Panel(NamedTuple):
    figure: str  # of a point
    title: str
    factor: float = 1
    scale: str = "linear"


_PANELS = [
    _Panel("snr", "SNR, dB"),
    _Panel("max_error", "Maximum error", scale="log"),
    _Panel("mean_angle", "Mean spectral angle, degrees", 180 / math.pi, "log"),
    _Panel("rx_correlation", "RX scores: rank correlation"),
    _Panel("anomalies_kept", f"Top {ANOMALY_SHARE:.0%} of RX anomalies still found, %", 100),
    _Panel("classes_kept", "Spectral-angle classes unchanged, %", 100),
]
_TARGET_PANELS = [
    _Panel("target_correlation", "Matched filter's scores: correlation"),
    _Panel("targets_kept", f"Detections over {DETECTION_DEVIATIONS} deviations still found, %", 100),
]


def plot_sweep(points: Sequence[Point], title: str) -> bytes:
    has_target = any(math.isfinite(point.target_correlation) for point in points)
    shown = _PANELS + _TARGET_PANELS * has_target
    figure = Figure(figsize=(2.15 * len(shown), 7.4), dpi=100, layout="constrained")
    figure.suptitle(printable(title), parse_math=False)
    grid = figure.subplots(2, len(shown) // 2, sharex=True)
    for axes, panel in zip(grid.flat, shown, strict=True):
        _draw(axes, panel, points)
    for axes in grid[1]:
        axes.set_xlabel("bits a sample")
    grid[0, 0].legend()
    return png_of(figure)


def _draw(axes: Axes, panel: _Panel, points: Sequence[Point]) -> None:
    options = dict.fromkeys(point.option for point in points if point.mode != "lossless")
    for number, (option, colour) in enumerate(zip(options, _COLOURS, strict=False)):
        own = sorted(
            (point.rate, height, point.value)
            for point in points
            if point.option == option
            and math.isfinite(height := panel.factor * getattr(point, panel.figure))
            and (panel.scale == "linear" or height > 0)
        )
        if own:
            axes.plot(*list(zip(*own, strict=True))[:2], "o-", color=colour, label=option)
            axes.set_yscale(panel.scale)
        for rate, height, value in own:
            place = (4, -11) if number % 2 else (4, 5)
            axes.annotate(
                f"{value:g}", (rate, height), place, textcoords="offset points", color=colour, size=8
            )
    for point in points:
        if point.mode == "lossless":
            axes.axvline(point.rate, color="#555555", linestyle="--", label="lossless")
    axes.set(title=panel.title, xscale="log")
    axes.margins(y=0.08)
    label_plainly(axes.xaxis)
    if axes.get_yscale() == "log":
        label_plainly(axes.yaxis)
    axes.grid(alpha=0.3)
