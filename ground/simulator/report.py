"""The report of a simulated downlink, as plain values."""

import math
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from .passes import Passes
from .radio import Radio, Series
from .results import SceneResult, daily_report
from .scenario import Scenario

VERSION = 1
_BINS = 400


def seconds_in_use(radios: Sequence[Radio], seconds: float) -> float:
    return sum(radio.seconds_in_use(seconds) for radio in radios)


def link_report(
    scenario: Scenario, radios: Sequence[Radio], seconds: float, scenes: Sequence[SceneResult]
) -> dict[str, Any]:
    seconds = max(seconds, 1e-3)
    edges = _edges(radios, seconds)

    def rate(series: list[Series]) -> list[int]:
        sums = np.sum([np.histogram(each.times, edges, weights=each.values)[0] for each in series], axis=0)
        return [round(value) for value in 8 * sums / np.diff(edges)]

    stations = [_station(radio, seconds) for radio in radios]
    totals = {
        key: sum(station[key] for station in stations)
        for key in ("delivered_bytes", "downlink_bytes", "resent_bytes", "uplink_bytes", "seconds_in_use")
    }
    return {
        "version": VERSION,
        "scenario": msgspec.to_builtins(scenario),
        "complete": all(scene.complete for scene in scenes),
        "seconds": seconds,
        **totals,
        "goodput": 8 * totals["delivered_bytes"] / max(totals["seconds_in_use"], 1e-3),
        "stations": stations,
        "timeline": {
            "time": edges[1:].tolist(),
            "spool_bytes": _spool_fill(radios, edges),
            "goodput": rate([radio.goodput for radio in radios]),
            "retransmissions": rate([radio.resent for radio in radios]),
        },
        "days": daily_report(scenes, seconds),
        "scenes": list(map(_scene, scenes)),
    }


def _edges(radios: Sequence[Radio], seconds: float) -> np.ndarray:
    """Of the timeline's intervals, which are short in a pass and long between two."""
    passes = Passes([window for radio in radios for window in radio.passes.until(seconds)]).until(seconds)
    bins = min(_BINS, max(10, sum(len(radio.goodput.times) for radio in radios) // 50))
    step = sum(end - start for start, end in passes) / bins
    between = np.linspace(0, seconds, _BINS + 1)
    between = between[np.searchsorted(np.ravel(passes), between) % 2 == 0]
    step = step or seconds
    within = [np.linspace(start, end, math.ceil((end - start) / step) + 1) for start, end in passes]
    return np.unique(np.concatenate([[0, seconds], between, *within]).round(6))


def _station(radio: Radio, seconds: float) -> dict[str, Any]:
    passes = radio.passes.until(seconds)
    return {
        "name": radio.name,
        "uplink": radio.site.is_two_way,
        "passes": passes,
        "seconds_in_use": radio.seconds_in_use(seconds),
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
        "preview_at": scene.whole_at(0),
        "complete_at": scene.steps[-1].time if scene.complete and scene.steps else None,
        "quality": msgspec.to_builtins(scene.steps),
        "frame": scene.frame,
    }
