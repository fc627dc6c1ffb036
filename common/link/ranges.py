"""Sets of byte offsets, kept as runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

Span = tuple[int, int]  # start, stop


class Ranges:
    def __init__(self, spans: Iterable[Span] = ()) -> None:
        self._edges: list[int] = []  # start, stop, start, stop...: strictly rising
        for start, stop in spans:
            self.add(start, stop)

    def __len__(self) -> int:
        """The number of runs."""
        return len(self._edges) // 2

    def __iter__(self) -> Iterator[Span]:
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    @property
    def size(self) -> int:
        return sum(self._edges[1::2]) - sum(self._edges[::2])

    @property
    def stop(self) -> int:
        return self._edges[-1] if self._edges else 0

    def add(self, start: int, stop: int) -> None:
        self._set(start, stop, True)

    def remove(self, start: int, stop: int) -> None:
        self._set(start, stop, False)

    def _set(self, start: int, stop: int, inside: bool) -> None:
        if start < stop:
            low, high = bisect_left(self._edges, start), bisect_right(self._edges, stop)
            self._edges[low:high] = [start] * (low % 2 != inside) + [stop] * (high % 2 != inside)

    def runs(self, start: int, stop: int) -> Iterator[tuple[int, int, bool]]:
        """The span cut into pieces, each with whether it lies in the set."""
        index = bisect_right(self._edges, start)
        while start < stop:
            end = min(self._edges[index], stop) if index < len(self._edges) else stop
            yield start, end, bool(index % 2)
            start, index = end, index + 1

    def gaps(self, start: int, stop: int) -> list[Span]:
        found = []
        while gap := self.first_gap(start, stop):
            found.append(gap)
            start = gap[1]
        return found

    def first_gap(self, start: int, stop: int) -> Span | None:
        index = bisect_right(self._edges, start)
        if index % 2:
            start, index = self._edges[index], index + 1
        if start >= stop:
            return None
        return start, min(self._edges[index], stop) if index < len(self._edges) else stop

    def covers(self, start: int, stop: int) -> bool:
        return self.first_gap(start, stop) is None


def to_steps(spans: Iterable[Span]) -> list[int]:
    """Rising spans as small numbers: a distance, a length, a distance, a length..."""
    return [high - low for low, high in pairwise([0, *(edge for span in spans for edge in span)])]


def from_steps(steps: Iterable[int]) -> list[Span]:
    edges = list(accumulate(steps))
    return list(zip(edges[::2], edges[1::2], strict=True))
