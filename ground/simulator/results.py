"""What became of each scene of a simulated downlink, and of each day's."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from ...common.container.packets import Key, Kind
from .passes import DAY
from .quality import Step

_BESIDE_THE_CUBE = (Kind.FRAME, Kind.PARITY, Kind.INDEX)


class Delivery(NamedTuple):
    time: float
    layer: int
    bytes: int


@dataclass
class SceneResult:
    name: str
    acquired: float
    samples: int
    raw_bytes: int
    coded: list[int] = field(default_factory=list)  # the bytes of each layer, whether they arrived or not
    bytes: int = 0  # of its stream on the ground, as `info` counts them
    cube: str | None = None  # its header, in the output folder
    complete: bool = False
    deliveries: list[Delivery] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    frame: dict[str, Any] | None = None  # the scores of its estimates

    @property
    def snr(self) -> float:
        return self.steps[-1].snr if self.steps else 0.0

    def whole_at(self, layer: int) -> float | None:
        """When every line had a layer."""
        return next((step.time for step in self.steps if step.lines[layer : layer + 1] == (1,)), None)


def deliveries_of(sizes: Iterable[tuple[Key, int]], times: dict[Key, float] | None = None) -> list[Delivery]:
    """Of a cube's own packets."""
    return [
        Delivery(times[key] if times else 0.0, key.layer, size)
        for key, size in sizes
        if key.kind not in _BESIDE_THE_CUBE
    ]


def layer_bytes(deliveries: Sequence[Delivery], layers: int = 0) -> list[int]:
    sums = [0] * max([layers, *(each.layer + 1 for each in deliveries)])
    for each in deliveries:
        sums[each.layer] += each.bytes
    return sums


def daily_report(scenes: Sequence[SceneResult], seconds: float) -> list[dict[str, Any]]:
    days, layers = max(math.ceil(seconds / DAY), 1), max(len(scene.coded) for scene in scenes)

    def day_of(time: float | None) -> int | None:
        return None if time is None else min(int(time // DAY), days - 1)

    delivered: list[list[Delivery]] = [[] for _ in range(days)]
    for each in (each for scene in scenes for each in scene.deliveries):
        delivered[day_of(each.time) or 0].append(each)
    whole = [[day_of(scene.whole_at(layer)) for scene in scenes] for layer in range(layers)]
    report = []
    for day in range(days):
        own = [scene for scene in scenes if scene.acquired <= seconds and day_of(scene.acquired) == day]
        waits = [time - scene.acquired for scene in own if (time := scene.whole_at(0)) is not None]
        coded = [Delivery(0, layer, size) for scene in own for layer, size in enumerate(scene.coded)]
        report.append(
            {
                "day": day + 1,
                "acquired_scenes": len(own),
                "acquired_bytes": layer_bytes(coded, layers),
                "delivered_scenes": [each.count(day) for each in whole],
                "delivered_bytes": layer_bytes(delivered[day], layers),
                "previews": len(waits),
                "mean_preview_wait": fmean(waits) if waits else None,
                "longest_preview_wait": max(waits, default=None),
            }
        )
    return report
