"""How good a scene was at each moment of a simulated downlink."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from ...common.container.packets import MODEL_KEY, SCENE_KEY, Key
from ...common.cube.nodata import holds_data
from ...common.files import open_scene
from ..decoder.stream import Stream
from ..publish.holdings import bytes_of, whole_packets
from .radio import LEAD_BYTES, SceneLog


@dataclass(frozen=True)
class Step:
    time: float
    snr: float  # dB; a line without layers counts as zeros
    lines: tuple[float, ...]  # for each layer, the share of lines that have it, or all that they will


class Errors:
    """The squared error of each strip of one source at each number of layers, measured once."""

    def __init__(self, source: Path, nodata: float | None) -> None:
        self._scene = open_scene(source, nodata)
        self._known: dict[tuple[int, int], float] = {}

    def of(self, stream: Stream, lines: range, layers: int) -> float:
        if (lines.start, layers) not in self._known:
            original = np.ascontiguousarray(self._scene.cube[lines.start : lines.stop])
            error = original.astype(np.float64)
            if layers:
                pieces = stream.strips(lines=(lines.start, lines.stop), layers=layers, partial=True)
                with np.errstate(invalid="ignore"):
                    error -= np.concatenate(list(pieces))
            error[~holds_data(original, self._scene.nodata)] = 0
            self._known[lines.start, layers] = float(np.einsum("lsb,lsb->", error, error))
        return self._known[lines.start, layers]


def arrival_times(shares: Sequence[tuple[Path, SceneLog]]) -> dict[Key, float]:
    """When each packet was first whole on the ground. `shares` are each store's stream and its log."""
    times: dict[Key, float] = {}
    for path, log in shares:
        for key, time in _arrivals(path, log):
            times[key] = min(time, times.get(key, math.inf))
    return times


def _arrivals(path: Path, log: SceneLog) -> Iterator[tuple[Key, float]]:
    pieces = np.array(log.pieces).reshape(-1, 3)
    pieces = pieces[pieces[:, 1].argsort()]
    for packet in whole_packets(path, [(0, path.stat().st_size)]):
        # Without its lead in one piece, all of the scene's bytes stand in for it.
        span = (0, math.inf)
        if (offset := log.offsets.get(bytes(bytes_of(packet)[:LEAD_BYTES]))) is not None:
            span = (offset, offset + packet.end - packet.start)
        elif packet.key == MODEL_KEY:  # the station had it from an earlier scene
            span = (0, 0)
        own = slice(np.searchsorted(pieces[:, 2], span[0], "right"), np.searchsorted(pieces[:, 1], span[1]))
        yield packet.key, float(pieces[own, 0].max(initial=0))


def quality_over_time(stream: Stream, times: dict[Key, float], errors: Errors) -> list[Step]:
    """A step for each time that a strip gained a layer."""
    tiling, began = stream.tiling, max(times[SCENE_KEY], times.get(MODEL_KEY, 0))
    strips, layers = list(tiling.strips_of(range(tiling.lines))), len(stream.layer_names())
    gains = [
        (time, layer, strip.lines.start, strip)
        for strip in strips
        for layer in range(layers)
        if (time := max(began, *(times.get(key, math.inf) for key in stream.keys_of(strip, layer + 1))))
        < math.inf
    ]
    noise = {strip: errors.of(stream, strip.lines, 0) for strip in strips}
    signal, counts, steps = sum(noise.values()), [0] * layers, []
    for time, group in groupby(sorted(gains), key=lambda gain: gain[0]):
        for _, layer, _, strip in group:
            noise[strip] = errors.of(stream, strip.lines, layer + 1)
            counts[layer] += len(strip.lines)
        total = sum(noise.values())
        snr = 10 * math.log10(signal / total) if total and signal else math.inf
        steps.append(Step(time, snr, tuple(count / tiling.lines for count in counts)))
    return steps
