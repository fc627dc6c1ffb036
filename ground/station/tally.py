"""A station's running count of what it hears. Nothing in the protocol depends on it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from ...common.link.messages import Backlog, Poll

CONTACT_SECONDS = 5.0  # without a poll, after which a sender is out of view
_MAX_SESSIONS = 256
_MAX_MISSING = 1024  # polls of one sender that may yet come, out of order


@dataclass
class _Session:
    highest: int
    heard_at: float = -math.inf
    backlog: Backlog = field(default_factory=Backlog)
    asked: set[bytes] = field(default_factory=set)  # the scenes in its spool that its last poll was about
    missing: set[int] = field(default_factory=set)

    def waiting(self, is_whole: Callable[[bytes], bool]) -> Backlog:
        """A sender may leave without a poll to say that the last answer emptied its spool."""
        asked, backlog = self.asked, self.backlog
        return Backlog() if len(asked) >= backlog.scenes > 0 and all(map(is_whole, asked)) else backlog


class Tally:
    """A lost fragment leaves no trace at a station. Polls are numbered, so they measure the loss."""

    def __init__(self) -> None:
        self.received = 0  # bytes, in sound fragments
        self.damaged = 0  # messages
        self.polls_sent = 0  # while their sender was in view
        self.polls_heard = 0
        self.resent = 0  # bytes, as the senders tell
        self._sessions: dict[int, _Session] = {}  # the least recently heard first

    def note(self, poll: Poll, now: float) -> None:
        session = self._sessions.pop(poll.session, None) or _Session(poll.number - 1)
        self._sessions[poll.session] = session
        if len(self._sessions) > _MAX_SESSIONS:
            del self._sessions[next(iter(self._sessions))]
        if poll.number in session.missing:
            session.missing.remove(poll.number)
            self.polls_heard += 1
        elif poll.number > session.highest:
            in_view = (
                now - session.heard_at < CONTACT_SECONDS and poll.number - session.highest < _MAX_MISSING
            )
            skipped = range(session.highest + 1 if in_view else poll.number, poll.number)
            if len(session.missing) > _MAX_MISSING:
                session.missing.clear()
            session.missing.update(skipped)
            self.polls_sent += len(skipped) + 1
            self.polls_heard += 1
            self.resent += max(poll.backlog.resent - session.backlog.resent, 0)
            session.highest, session.backlog = poll.number, poll.backlog
            session.asked = {question.scene for question in poll.questions if not question.closed}
        session.heard_at = now

    def last_contact(self, is_whole: Callable[[bytes], bool]) -> tuple[float, list[Backlog]]:
        """When a poll was last heard, and what the senders that were then in view had waiting."""
        sessions = list(self._sessions.values())
        last = max((session.heard_at for session in sessions), default=-math.inf)
        return last, [each.waiting(is_whole) for each in sessions if last - each.heard_at < CONTACT_SECONDS]
