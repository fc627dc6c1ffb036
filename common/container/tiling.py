"""How a cube's lines are cut into strips and segments, and so which packets hold a window of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .packets import Key, Kind


class Strip(NamedTuple):
    segment: int
    number: int  # within the segment
    lines: range

    def key(self, layer: int) -> Key:
        return Key(layer, self.segment, Kind.STRIP, self.number)


@dataclass(frozen=True)
class Tiling:
    lines: int
    strip_lines: int
    segment_strips: int

    @property
    def segments(self) -> int:
        return -(-self.lines // (self.strip_lines * self.segment_strips))

    def segment_lines(self, segment: int) -> range:
        size = self.strip_lines * self.segment_strips
        return range(self.lines)[segment * size : (segment + 1) * size]

    def segments_of(self, lines: range) -> range:
        """The segments that hold any of these lines."""
        size = self.strip_lines * self.segment_strips
        return range(lines.start // size, (lines.stop - 1) // size + 1)

    def strip(self, segment: int, number: int) -> Strip:
        lines = self.segment_lines(segment)
        return Strip(segment, number, lines[number * self.strip_lines : (number + 1) * self.strip_lines])

    def strips_of(self, lines: range) -> Iterator[Strip]:
        """The strips that hold any of these lines, from the top."""
        for index in range(lines.start // self.strip_lines, -(-lines.stop // self.strip_lines)):
            yield self.strip(*divmod(index, self.segment_strips))


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))
