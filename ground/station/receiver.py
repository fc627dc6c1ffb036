"""The station's state machine: fragments, polls and a time in, reports out."""

import math
import secrets
import sqlite3
from dataclasses import dataclass

from ...common.base.buffers import Bytes
from ...common.base.database import reason
from ...common.base.log import RateLimitedLog
from ...common.errors import LinkError, OutputError
from ...common.link import messages
from ...common.link.messages import Answer, Fragment, Poll, Question, Report, Status
from ...common.link.ranges import from_steps
from .records import Record, State
from .store import Store
from .tally import Tally

MAX_PEERS = 256
STORE_ERRORS = (OSError, sqlite3.Error, OutputError)
_COMMIT_SECONDS = 0.5  # without a poll, so that a pass's last fragments reach the files too
_TROUBLE_SECONDS = 2.0  # after which the sender may try again


@dataclass
class Peer:
    """One connection from a sender. Nothing is lost if it is forgotten."""

    heard_at: float
    settled: bool = False  # it is waiting for no answer
    new_heard: int = 0  # since the last report
    new_damaged: int = 0
    trouble: str = ""
    trouble_until: float = -math.inf


class Station:
    """It has no socket and no clock. Give it a batch of messages, then ask for the reports."""

    def __init__(self, store: Store) -> None:
        self.peers: dict[bytes, Peer] = {}  # the least recently heard first
        self.tally = Tally()
        self.store = store
        self._run = secrets.randbits(31) | 1 << 31  # of one size, so that a simulation repeats exactly
        self._polls: list[tuple[bytes, Peer, Poll]] = []
        self._committed_at = -math.inf
        self._notices = RateLimitedLog()

    def receive(self, sender: bytes, data: Bytes, now: float) -> None:
        peer = self.peers[sender] = self.peers.pop(sender) if sender in self.peers else Peer(now)
        peer.heard_at = self.store.heard_at = now
        if len(self.peers) > MAX_PEERS:
            del self.peers[next(iter(self.peers))]
        try:
            message = messages.unpack(data)
        except messages.DamagedError:
            self.tally.damaged += 1
            peer.new_damaged += 1
            peer.new_heard += len(data) // 2  # on average, so much was sound
            return
        except LinkError as error:
            self._notices.warn(now, "a sender cannot be understood: %s", error)
            return
        if isinstance(message, Poll):
            peer.settled = message.settled
            self.tally.note(message, now)
            self._polls.append((sender, peer, message))
        elif isinstance(message, Fragment):
            peer.new_heard += len(data)
            self.tally.received += len(data)
            try:
                if record := self.store.find(message.scene):
                    self.store.write(record, message.offset, message.data, now)
            except STORE_ERRORS as error:
                self.record_error(peer, error, now)

    def reports(self, now: float) -> list[tuple[bytes, bytes]]:
        """An answer to each poll, with its sender. Whatever one calls held has been made durable first."""
        polls, self._polls = self._polls, []
        answers: list[list[Answer]] = []
        try:
            answers = [self._answer(poll) for _, _, poll in polls]
            if polls or now >= self._committed_at + _COMMIT_SECONDS:
                self._committed_at = now
                self.store.commit()
        except STORE_ERRORS as error:
            answers = [[] for _ in polls]
            for _, peer, _ in polls:
                self.record_error(peer, error, now)
        return [
            (sender, self._report(peer, poll, answered, now))
            for (sender, peer, poll), answered in zip(polls, answers, strict=True)
        ]

    def _report(self, peer: Peer, poll: Poll, answers: list[Answer], now: float) -> bytes:
        trouble = peer.trouble if now < peer.trouble_until else ""
        counts, orders = (
            (peer.new_heard, peer.new_damaged),
            [] if trouble else self.store.orders(poll.last_order),
        )
        report = Report(
            self.store.id, poll.session, poll.number, *counts, answers, trouble, self._run, orders
        )
        peer.new_heard = peer.new_damaged = 0
        return messages.pack(report)

    def record_error(self, peer: Peer, error: Exception, now: float) -> None:
        cause = error.__cause__ if isinstance(error.__cause__, OSError) else error  # which names no path
        peer.trouble, peer.trouble_until = reason(cause)[:200], now + _TROUBLE_SECONDS
        self._notices.warn(
            now, "cannot store in %s, so acknowledging nothing more: %s", self.store.folder, peer.trouble
        )

    def _answer(self, poll: Poll) -> list[Answer]:
        answers, room = [], messages.MAX_RUNS
        for question in poll.questions:
            if not question.label:
                record = self.store.find(question.scene)
            elif not (record := self.store.open(question.scene, question.label)):
                continue  # it will be asked again
            if record:
                self.store.end(record, question.size, question.closed, question.shortfall)
            if not record or (record.state != State.OPEN and not record.is_whole):
                answers.append(Answer(question.number, [], Status.UNKNOWN))
                continue
            runs = _runs(record, question, room)
            room -= len(runs)
            answers.append(Answer(question.number, runs, Status.WHOLE if record.is_whole else Status.OPEN))
        return answers


def _runs(record: Record, question: Question, limit: int) -> list[int]:
    """The lengths that are held, missing, held... along the question's spans, as far as `limit` allows."""
    runs: list[int] = []
    for span in from_steps(question.steps):
        for start, stop, held in record.held.runs(*span):
            while not runs or len(runs) % 2 != held:
                if len(runs) == limit:
                    return runs
                runs.append(0)
            runs[-1] += stop - start
    return runs
