"""When one station is in view."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator

DAY = 86_400
Window = tuple[float, float]  # a start and an end, in seconds


class Passes:
    """Its windows repeat with the `period`. Or else `days` gives those of each day, when it is reached."""

    def __init__(
        self, windows: Iterable[Window], period: float = 0.0, days: Iterator[list[Window]] | None = None
    ) -> None:
        self._period, self._days = period, days
        self._starts: list[float] = []
        self._ends: list[float] = []
        self._known_until = 0.0
        self._add(windows)

    def _add(self, windows: Iterable[Window]) -> None:
        for start, end in sorted(windows):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    def next(self, now: float) -> Window:
        """The pass that is under way, or else the next. If there is none, it starts at infinity."""
        while (window := self._next_known(now))[1] >= self._known_until and self._days:
            if (day := next(self._days, None)) is None:
                self._days = None
            self._add(day or ())
            self._known_until += DAY
        return window

    def _next_known(self, now: float) -> Window:
        origin = now // self._period * self._period if self._period else 0.0
        for shift in (origin, origin + self._period, origin + 2 * self._period):
            for at in range(bisect_right(self._ends, now - shift), len(self._ends)):
                if shift + self._ends[at] > now:  # rounding may have made it equal
                    return shift + self._starts[at], shift + self._ends[at]
        return math.inf, math.inf

    def until(self, end: float) -> list[Window]:
        windows: list[Window] = []
        while (window := self.next(windows[-1][1] if windows else 0.0))[0] < end:
            windows.append(window)
        return [(start, min(stop, end)) for start, stop in windows]
