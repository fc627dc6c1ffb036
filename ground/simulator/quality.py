"""How good a scene was at each moment of a simulated downlink."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from ...common.container.packets import MODEL_KEY, SCENE_KEY, Key, Kind, Layer
from ...common.cube.nodata import holds_data
from ...common.files import open_scene
from ..decoder.stream import Stream
from ..files import open_stream
from ..publish.holdings import whole_packets
from .radio import LEAD_BYTES, SceneLog


@dataclass(frozen=True)
class Step:
    time: float
    lines: tuple[float, ...]  # the share of lines that have the preview, the observations, the residual
    snr: float  # dB; a line without layers counts as zeros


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


def quality_over_time(shares: Sequence[tuple[Path, SceneLog]], errors: Errors) -> list[Step]:
    """A step for each time that a strip gained a layer. `shares` are each station's stream and its log."""
    times: dict[Key, float] = {}
    for path, log in shares:
        for key, time in _arrival_times(path, log):
            times[key] = min(time, times.get(key, math.inf))
    stream = open_stream([path for path, _ in shares])
    header, gains, signal = stream.header, [], 0.0
    for segment in range(header.segments):
        for strip, lines in enumerate(header.strips(segment)):
            signal += errors.of(stream, lines, 0)
            time = max(times[SCENE_KEY], times.get(MODEL_KEY, 0))
            for layer in Layer:
                keys = Key(layer, segment, Kind.BASIS), Key(layer, segment, Kind.STRIP, strip)
                if (time := max(time, *(times.get(key, math.inf) for key in keys))) < math.inf:
                    gains.append((time, layer, lines.start, lines.stop))
    noise = {
        lines.start: errors.of(stream, lines, 0) for s in range(header.segments) for lines in header.strips(s)
    }
    counts, steps = [0] * len(Layer), []
    for time, group in groupby(sorted(gains), key=lambda gain: gain[0]):
        for _, layer, start, stop in group:
            noise[start] = errors.of(stream, range(start, stop), layer + 1)
            counts[layer] += stop - start
        total = sum(noise.values())
        snr = 10 * math.log10(signal / total) if total and signal else math.inf
        steps.append(Step(time, tuple(count / header.shape[0] for count in counts), snr))
    return steps


def _arrival_times(path: Path, log: SceneLog) -> Iterator[tuple[Key, float]]:
    pieces = np.array(log.pieces).reshape(-1, 3)
    pieces = pieces[pieces[:, 1].argsort()]
    with path.open("rb") as file:
        for packet in whole_packets(path, [(0, path.stat().st_size)]):
            key, start, stop = packet.key, packet.start, packet.end
            file.seek(start)
            offset = log.offsets.get(file.read(LEAD_BYTES))
            if offset is None:  # a model that the station had from an earlier scene
                yield key, 0.0
            else:
                first, last = np.searchsorted(pieces[:, 1], (offset, offset + stop - start))
                yield key, float(pieces[first:last, 0].max(initial=0))
