"""The report of a simulated downlink, as a plot."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from .passes import Passes

_LEGEND_SCENES = 8
_UNITS = (("h", 3600), ("min", 60))
_GUIDE: dict[str, Any] = {"color": "#444444", "linewidth": 0.8, "linestyle": "--"}


class _Axis:
    """Time, of which only that within `windows` counts."""

    def __init__(self, name: str, windows: Sequence[tuple[float, float]]) -> None:
        self._edges = np.ravel(windows)
        self._counted = np.concatenate([[0], np.repeat(np.diff(windows).cumsum(), 2)[:-1]])
        unit, self._scale = next((pair for pair in _UNITS if self._counted[-1] > 5 * pair[1]), ("s", 1))
        self.label = f"{name}, {unit}"

    def __call__(self, times: ArrayLike) -> np.ndarray:
        return np.asarray(np.interp(np.asarray(times, float), self._edges, self._counted) / self._scale)


def plot_report(report: dict[str, Any]) -> bytes:
    """A PNG of the spool's fill, the link's rates and each scene's SNR. Passes are also shown end to end."""
    passes = Passes([window for station in report["stations"] for window in station["passes"]])
    windows = passes.until(report["seconds"])
    windows = [] if windows == [(0, report["seconds"])] else windows
    axes = [_Axis("time", [(0, report["seconds"])]), *([_Axis("time in view", windows)] if windows else [])]
    figure = Figure(figsize=(13 if windows else 10, 7.5), dpi=110, layout="constrained")
    grid = figure.subplots(3, len(axes), sharex="col", sharey="row", squeeze=False)
    for (spool, link, quality), axis in zip(grid.T, axes, strict=True):
        _plot_link(spool, link, report, axis)
        _plot_quality(quality, report, axis, with_legend=axis is axes[-1])
        quality.set(xlabel=axis.label, xlim=(0, 1.01 * axis(report["seconds"])))
        for panel in (spool, link, quality):
            panel.grid(axis="y", alpha=0.3)
            starts = axis([start for start, _ in windows])
            panel.vlines(starts, 0, 1, "#bbbbbb", transform=panel.get_xaxis_transform(), lw=0.8, zorder=0)
    for panel, label in zip(grid[:, 0], ("spool, MB", "Mbit/s", "SNR of each scene, dB"), strict=True):
        panel.set_ylabel(label)
    grid[1, -1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def _plot_link(spool: Axes, link: Axes, report: dict[str, Any], axis: _Axis) -> None:
    timeline = report["timeline"]
    edges = axis([0, *timeline["time"]])
    spool.stairs(np.array(timeline["spool_bytes"]) / 1e6, edges, fill=True, color="#7570b3")
    for key, colour in (("goodput", "#1b9e77"), ("retransmissions", "#d95f02")):
        link.stairs(np.array(timeline[key]) / 1e6, edges, fill=True, color=colour, lw=0.6, label=key)
    if rate := report["scenario"]["link_rate"]:
        link.axhline(rate / 1e6, label="link rate", **_GUIDE)


def _plot_quality(panel: Axes, report: dict[str, Any], axis: _Axis, with_legend: bool) -> None:
    """A lossless scene has no finite SNR, so it ends on a line above the others."""
    finite = [
        step["snr"] for scene in report["scenes"] for step in scene["quality"] if step["snr"] < math.inf
    ]
    top, curves, names = max(finite, default=0) + 10, [], []
    for scene in report["scenes"]:
        times = [scene["acquired_at"], *(step["time"] for step in scene["quality"])]
        values = [0, *(min(step["snr"], top) for step in scene["quality"])]
        if not scene["complete"]:
            times, values = [*times, report["seconds"]], [*values, values[-1]]
        style = ".-" if scene["complete"] else "-"
        lines = panel.step(axis(times), values, style, where="post", linewidth=1, markevery=[-1])
        if len(report["scenes"]) <= _LEGEND_SCENES:
            curves += lines
            names.append(scene["name"][:24])
    if any(scene["lossless"] for scene in report["scenes"]):
        curves.append(panel.axhline(top, **_GUIDE))
        names.append("lossless")
    if with_legend and curves:
        panel.legend(curves, names, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
