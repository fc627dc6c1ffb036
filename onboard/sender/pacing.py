"""When a sender may speak to one station, and how much at a time."""

import math
from collections import deque
from dataclasses import dataclass

from ...common.errors import OptionError
from ...common.link.messages import FRAGMENT_OVERHEAD, MAX_MESSAGE, MIN_FRAGMENT, Report

RADIO_FRAGMENT = 16_000
_BURST_SECONDS = 0.02  # of idle time that may be made up for, since a process never wakes exactly on time
_STALL_SECONDS = 0.2  # the same while data flows; the queue that it leaves bridges the next stall
_WINDOW = 32 << 20  # unanswered bytes, where no link rate paces the sender
_POLL_SECONDS = 0.05
_UPLINK_SHARE = 0.001  # of the link rate, which reports aim to stay under
_SILENCE_SECONDS = 3.0
_MESSAGES_A_SECOND = 10_000
_MEMORY_SECONDS = 30.0  # of the estimate of damage


@dataclass(frozen=True)
class LinkSettings:
    rate: float | None = None  # bits a second to each station; None is as fast as it is taken
    fragment_size: int | None = None  # of a whole message, at most

    def __post_init__(self) -> None:
        if self.fragment_size is not None and not MIN_FRAGMENT <= self.fragment_size <= MAX_MESSAGE:
            raise OptionError(f"the fragment size must be {MIN_FRAGMENT} to {MAX_MESSAGE:,} bytes")


class Pacer:
    def __init__(self, link: LinkSettings) -> None:
        self.rate = link.rate
        self.free_at = -math.inf
        self.is_flowing = False  # the link has had data to carry since its last fragment
        self.silence = _SILENCE_SECONDS  # after which a station that says nothing counts as out of view
        self.answered = -1  # the latest poll to be answered
        # On a slow link a long fragment would hold up the polls.
        usual = min(RADIO_FRAGMENT, max(2 * MIN_FRAGMENT, int(link.rate / 80))) if link.rate else MAX_MESSAGE
        self._largest = link.fragment_size or usual
        self._least_trip = math.inf
        self._polls: deque[tuple[int, float, int]] = deque(maxlen=4096)  # number, time, bytes sent by then
        self._sent = self._cleared = 0
        self._least_interval = self._usual_interval = _POLL_SECONDS
        self._damaged = self._heard = self._heard_at = 0.0
        self.fragment_size = self._best_fragment()

    def spend(self, now: float, size: int) -> None:
        self._sent += size
        if self.rate:
            credit = _STALL_SECONDS if self.is_flowing else _BURST_SECONDS
            self.free_at = max(self.free_at, now - credit) + 8 * size / self.rate

    def note_poll(self, now: float, number: int) -> None:
        self._polls.append((number, now, self._sent))

    def note_report(self, now: float, report: Report, size: int) -> None:
        while self._polls and self._polls[0][0] <= report.poll:
            self.answered, asked, self._cleared = self._polls.popleft()
            trip = now - asked
            self._least_trip = min(self._least_trip, trip)
            # Reports that queue on a thin uplink show as a longer round trip.
            self._least_interval = max(_POLL_SECONDS, (trip - self._least_trip) / 2)
            thrifty = min(8 * size / (_UPLINK_SHARE * self.rate), 1.0) if self.rate else 0.0
            self._usual_interval = max(self._least_interval, thrifty)
            self.silence = max(_SILENCE_SECONDS, trip + 5 * self._usual_interval)
        if report.heard:
            kept = math.exp(min(self._heard_at - now, 0) / _MEMORY_SECONDS)
            self._damaged = self._damaged * kept + report.damaged
            self._heard, self._heard_at = self._heard * kept + report.heard, now
            self.fragment_size = self._best_fragment()

    def forget_delays(self) -> None:
        """The next pass may have another path."""
        self._least_trip = math.inf

    @property
    def is_window_open(self) -> bool:
        return bool(self.rate) or self._sent - self._cleared < _WINDOW

    def poll_interval(self, *, urgent: bool) -> float:
        return self._least_interval if urgent else self._usual_interval

    def _best_fragment(self) -> int:
        """The size at which overhead and damage cost alike. With nothing heard yet, it is near 1,000."""
        best = math.sqrt(FRAGMENT_OVERHEAD * (self._heard + 400) / (self._damaged + 0.01))
        # The best is a broad one, so a fast link gives up a little of it for fewer messages.
        size = min(max(best, (self.rate or 0) / 8 / _MESSAGES_A_SECOND), 2.5 * best)
        return min(max(int(size), MIN_FRAGMENT), self._largest)
