"""How faithful a stream is, by what its segments' headers state."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...common.container.segment_header import SegmentHeader


class Stated(NamedTuple):
    header: SegmentHeader
    lines: int
    layers: int  # that the stream has kept of it
    is_exact: bool  # with all of those, outside any mask


@dataclass(frozen=True)
class Quality:
    """Over the segments that have a header. None is unknown."""

    segments: list[Stated]
    bands: int

    def snr(self, layers: int) -> float | None:
        """In dB, of the first layers. None too if they are exact."""
        errors = [
            0.0 if _is_exact(each, layers) else each.header.errors[_last(each, layers)]
            for each in self.segments
        ]
        power, error = sum(each.header.power for each in self.segments), sum(filter(None, errors))
        return (
            10 * (math.log10(power) - math.log10(error)) if power and error and None not in errors else None
        )

    def noise(self) -> list[float] | None:
        """Of each band, in the samples' units."""
        rows = [(each.lines, each.header.figures(self.bands)[0]) for each in self.segments]
        return _pooled([(lines, row) for lines, row in rows if row is not None])

    def band_errors(self, layers: int) -> list[float] | None:
        """RMS, after the first layers."""
        rows = []
        for each in self.segments:
            row = each.header.figures(self.bands)[1][_last(each, layers)]
            if (row := np.zeros(self.bands) if _is_exact(each, layers) else row) is None:
                return None
            rows.append((each.lines, row))
        return _pooled(rows)


def _last(segment: Stated, layers: int) -> int:
    return min(layers, segment.layers) - 1


def _is_exact(segment: Stated, layers: int) -> bool:
    return segment.is_exact and layers >= segment.layers


def _pooled(rows: list[tuple[int, np.ndarray]]) -> list[float] | None:
    """The RMS of each column, with each row counted by its lines. It is known to three digits at most."""
    if not rows:
        return None
    total = sum(lines for lines, _ in rows)
    pooled = np.hypot.reduce([row * math.sqrt(lines / total) for lines, row in rows])
    return [float(f"{value:.3g}") for value in pooled]
