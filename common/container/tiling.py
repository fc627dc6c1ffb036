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

    def strips_of(self, lines: range) -> Iterator[Strip]:
        """The strips that hold any of these lines, from the top."""
        for index in range(lines.start // self.strip_lines, -(-lines.stop // self.strip_lines)):
            own = range(self.lines)[index * self.strip_lines : (index + 1) * self.strip_lines]
            yield Strip(*divmod(index, self.segment_strips), own)

    def keys_of(self, lines: range, layers: int) -> list[Key]:
        """The bases and strips that give these lines their first layers, in order of worth."""
        strips, segments = list(self.strips_of(lines)), self.segments_of(lines)
        keys = [strip.key(layer) for layer in range(layers) for strip in strips]
        return sorted(keys + [Key(layer, each, Kind.BASIS) for layer in range(layers) for each in segments])


def overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))
