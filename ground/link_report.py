"""The report of a simulated downlink, as plain values and as a plot."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .quality import Step
from .radio import Radio, Series
from .scenario import Scenario

VERSION = 1
_BINS = 1440
_LEGEND_SCENES = 8
_TIME_UNITS = (("h", 3600), ("min", 60))


@dataclass(frozen=True)
class SceneResult:
    name: str
    acquired: float
    samples: int
    raw_bytes: int
    bytes: int  # of its packets on the ground
    cube: str | None  # its header, in the output folder
    complete: bool
    steps: list[Step]

    @property
    def snr(self) -> float:
        return self.steps[-1].snr if self.steps else 0.0


def link_report(
    scenario: Scenario, radios: Sequence[Radio], seconds: float, scenes: Sequence[SceneResult]
) -> dict[str, Any]:
    seconds = max(seconds, 1e-3)
    bins = min(_BINS, max(10, sum(len(radio.goodput.times) for radio in radios) // 20))
    edges = np.linspace(0, seconds, bins + 1)

    def rate(series: list[Series]) -> list[float]:
        sums = np.sum([np.histogram(each.times, edges, weights=each.values)[0] for each in series], axis=0)
        return [round(8 * float(total) * bins / seconds) for total in sums]

    stations = [_station(radio, seconds) for radio in radios]
    totals = {
        key: sum(station[key] for station in stations)
        for key in ("delivered_bytes", "downlink_bytes", "resent_bytes", "uplink_bytes", "seconds_in_view")
    }
    return {
        "version": VERSION,
        "scenario": msgspec.to_builtins(scenario),
        "complete": all(scene.complete for scene in scenes),
        "seconds": seconds,
        **totals,
        "goodput": 8 * totals["delivered_bytes"] / max(totals["seconds_in_view"], 1e-3),
        "stations": stations,
        "timeline": {
            "time": edges[1:].round(4).tolist(),
            "spool_bytes": _spool_fill(radios, edges),
            "goodput": rate([radio.goodput for radio in radios]),
            "retransmissions": rate([radio.resent for radio in radios]),
        },
        "scenes": list(map(_scene, scenes)),
    }


def _station(radio: Radio, seconds: float) -> dict[str, Any]:
    passes = radio.passes.until(seconds)
    return {
        "name": radio.name,
        "passes": passes,
        "seconds_in_view": sum(end - start for start, end in passes),
        "delivered_bytes": radio.goodput.total,
        "downlink_bytes": radio.downlink.total,
        "resent_bytes": radio.resent.total,
        "uplink_bytes": radio.uplink.total,
        "largest_message": radio.largest_message,
    }


def _spool_fill(radios: Sequence[Radio], edges: np.ndarray) -> list[int]:
    """As the last poll before the end of each interval told it."""
    times, values = (
        np.concatenate([[0], *(getattr(r.spool, part) for r in radios)]) for part in ("times", "values")
    )
    order = times.argsort(kind="stable")
    return [int(value) for value in values[order][np.searchsorted(times[order], edges[1:], "right") - 1]]


def _scene(scene: SceneResult) -> dict[str, Any]:
    return {
        "name": scene.name,
        "cube": scene.cube,
        "complete": scene.complete,
        "bytes": scene.bytes,
        "ratio": scene.raw_bytes / scene.bytes if scene.complete else None,
        "lossless": scene.complete and scene.snr == math.inf,
        "snr": scene.snr,
        "acquired_at": scene.acquired,
        "preview_at": next((step.time for step in scene.steps if step.lines[0] == 1), None),
        "complete_at": scene.steps[-1].time if scene.complete and scene.steps else None,
        "quality": [{"time": step.time, "snr": step.snr, "lines": step.lines} for step in scene.steps],
    }


def plot_report(report: dict[str, Any]) -> bytes:
    """A PNG of the spool's fill, the link's rates and each scene's SNR, with the passes shaded."""
    unit, scale = next((pair for pair in _TIME_UNITS if report["seconds"] > 5 * pair[1]), ("s", 1))
    figure = Figure(figsize=(11, 7.5), dpi=110, layout="constrained")
    spool, link, quality = panels = figure.subplots(3, 1, sharex=True)
    timeline = report["timeline"]
    edges = np.array([0, *timeline["time"]]) / scale
    spool.stairs(np.array(timeline["spool_bytes"]) / 1e6, edges, fill=True, color="#7570b3")
    spool.set(ylabel="spool, MB")
    for key, colour in (("goodput", "#1b9e77"), ("retransmissions", "#d95f02")):
        link.stairs(np.array(timeline[key]) / 1e6, edges, fill=True, color=colour, label=key)
    if rate := report["scenario"]["link_rate"]:
        link.axhline(rate / 1e6, color="#444444", linewidth=0.8, linestyle="--", label="link rate")
    link.set(ylabel="Mbit/s")
    link.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    _plot_quality(quality, report, scale)
    quality.set(xlabel=f"time, {unit}", xlim=(0, 1.01 * edges[-1]))
    for panel in panels:
        panel.grid(alpha=0.3)
        for station in report["stations"] if report["scenario"]["passes"] else []:
            spans = [(start / scale, (end - start) / scale) for start, end in station["passes"]]
            panel.broken_barh(
                spans, (0, 1), transform=panel.get_xaxis_transform(), color="#00000018", zorder=0
            )
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def _plot_quality(panel: Axes, report: dict[str, Any], scale: float) -> None:
    """A lossless scene has no finite SNR, so it ends on a line above the others."""
    finite = [
        step["snr"] for scene in report["scenes"] for step in scene["quality"] if step["snr"] < math.inf
    ]
    top, curves = max(finite, default=0) + 10, []
    for scene in report["scenes"]:
        times = [scene["acquired_at"], *(step["time"] for step in scene["quality"])]
        values = [0, *(min(step["snr"], top) for step in scene["quality"])]
        if not scene["complete"]:
            times, values = [*times, report["seconds"]], [*values, values[-1]]
        style = ".-" if scene["complete"] else "-"
        curves += panel.step(
            np.array(times) / scale, values, style, where="post", linewidth=1, markevery=[-1]
        )
    if any(scene["lossless"] for scene in report["scenes"]):
        panel.axhline(top, color="#444444", linewidth=0.8, linestyle=":")
        panel.text(1.01, top, "lossless", transform=panel.get_yaxis_transform(), va="center")
    panel.set(ylabel="SNR of each scene, dB")
    if 0 < len(curves) <= _LEGEND_SCENES:
        names = [scene["name"][:24] for scene in report["scenes"]]
        legend = panel.legend(curves, names, loc="lower left", bbox_to_anchor=(1, 0), frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
