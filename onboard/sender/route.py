"""The sender's state machine for one station: reports and a time in, polls and fragments out."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count

import msgspec

from ...common.base.log import RateLimitedLog, log
from ...common.container.packets import MODEL_KEY
from ...common.errors import LinkError
from ...common.link import messages
from ...common.link.messages import Answer, Backlog, Fragment, Poll, Question, Report, Shortfall, Status
from ...common.link.ranges import Ranges, Span, to_steps
from ..spool.records import SpooledPacket, SpooledScene
from ..spool.spool import Spool
from .pacing import LinkSettings, Pacer
from .schedule import Schedule, Share

_BEACON_SECONDS = 0.1
_HEARTBEAT_SECONDS = 0.5
_POLL_BYTES = 1000  # of questions; a longer poll is too easily damaged
_POLLS_AT_ONCE = 8
_CLOSES_AT_ONCE = 32


@dataclass(eq=False)
class _Query:
    """An open question. Its bytes are not sent again until it is answered, so any answer to it is true."""

    scene: bytes
    share: Share | None  # None if it closes the share of a scene that has been delivered
    spans: list[Span]
    labelled: bool = False
    shortfall: Shortfall | None = None
    poll: int = -1  # the latest that carried it


class Route:
    def __init__(self, name: str, spool: Spool, link: LinkSettings, session: int) -> None:
        self.name = name
        self.in_view = False
        self.schedule = Schedule()
        self.pacer = Pacer(link)
        self._spool, self._session = spool, session
        self._station: bytes | None = None
        self._run = self._last_order = 0  # the station's
        self._unannounced: dict[bytes, SpooledScene] = {}
        self._carriers: dict[bytes, Share] = {}  # the share that brings each model to the station
        self._unasked: defaultdict[Share, Ranges] = defaultdict(Ranges)
        self._queries: dict[int, _Query] = {}
        self._question_numbers = count()
        self._polls_made = 0
        self._preview_poll = -1  # the first after the last fragment of a preview, whose loss is urgent
        self._outbox: deque[Poll] = deque()
        self._polled_at = self._heard_at = self._previews_until = -math.inf
        self._may_close = self._hurry = self._idle = False
        self._notices = RateLimitedLog()

    @property
    def is_settled(self) -> bool:
        return not (self._queries or self._unasked or self._may_close or self._unannounced)

    def announce(self, scene: SpooledScene) -> None:
        if scene.id not in self.schedule.shares:
            self._unannounced[scene.id] = scene
            self._hurry = True

    def drop(self, scene: SpooledScene) -> None:
        """Forget all about a scene, and see whether the station has to be told that it is over."""
        if self._unannounced.get(scene.id) is scene:
            del self._unannounced[scene.id]
        if (share := self.schedule.shares.get(scene.id)) and share.scene is scene:
            del self.schedule.shares[scene.id]
            self._unasked.pop(share, None)
            self._queries = {number: q for number, q in self._queries.items() if q.share is not share}
        self._may_close = self._hurry = True

    def tick(self, now: float) -> None:
        if self.in_view and now >= self._heard_at + self.pacer.silence:
            self.in_view = False
            self.schedule.set_active(False)
            self.pacer.forget_delays()
            log.info("%s is out of view", self.name)

    def wake_time(self) -> float:
        """When `next_message` should be called again, if nothing happens before."""
        due = -math.inf if self._outbox or (self.schedule.active and not self._idle) else self._poll_time()
        timeout = self._heard_at + self.pacer.silence if self.in_view else math.inf
        return min(max(due, self.pacer.free_at), timeout)

    def next_message(self, now: float) -> bytes | None:
        if now < self.pacer.free_at:
            return None
        if not self._outbox and now >= self._poll_time():
            self._poll(now)
        fragment = None if self._outbox else self._next_fragment(now)
        if not (fragment or self._outbox) and self._unasked:
            self._poll(now)
        if fragment:
            data = messages.pack(fragment)
        elif self._outbox:
            self.pacer.note_poll(now, self._outbox[0].number)
            data = messages.pack(self._outbox.popleft())
        else:
            self.pacer.is_flowing = False
            return None
        self.pacer.spend(now, len(data))
        self.pacer.is_flowing |= bool(fragment)
        return data

    def last_poll(self) -> bytes:
        """Tells the station that it need not wait to be asked again."""
        return messages.pack(self._new_poll([]))

    def _next_fragment(self, now: float) -> Fragment | None:
        piece = None
        if self.schedule.active and self.pacer.is_window_open:
            size = self.pacer.fragment_size - messages.FRAGMENT_OVERHEAD
            # Early in a pass, the scenes not yet answered for still have their previews to send.
            early = now < self._previews_until and self._is_announcing()
            if piece := self.schedule.take(size, previews_only=early):
                if piece[0].key.layer == 0:
                    self._preview_poll = self._polls_made
                self._unasked[self.schedule.shares[piece[0].scene.id]].add(*piece[1:])
            elif self.pacer.rate:
                piece = self.schedule.take_spare()
        self._idle = piece is None
        return piece and Fragment(piece[0].scene.id, piece[1], self._spool.read(*piece))

    def _is_announcing(self) -> bool:
        return bool(self._unannounced) or any(query.labelled for query in self._queries.values())

    def _poll_time(self) -> float:
        if not self.in_view:
            return self._polled_at + _BEACON_SECONDS
        if self._hurry and (self._idle or not self.pacer.rate):
            return self._polled_at
        has_preview = self._preview_poll > self.pacer.answered or (self._hurry and bool(self._unannounced))
        interval = self.pacer.poll_interval(urgent=has_preview)
        return self._polled_at + max(interval, _HEARTBEAT_SECONDS * self.is_settled)

    def _poll(self, now: float) -> None:
        self._polled_at, self._hurry = now, False
        self._raise_queries()
        questions: list[Question] = []
        room, polls = _POLL_BYTES, _POLLS_AT_ONCE if self.in_view else 1
        asked = []
        for number, query in sorted(self._queries.items(), key=lambda item: item[1].poll):
            # A question whose answer may be on its way is repeated only while the link has nothing else.
            if query.poll > self.pacer.answered and self.in_view and (self._outbox or not self._idle):
                break
            questions.append(self._question(number, query))
            asked.append(query)
            room -= len(msgspec.msgpack.encode(questions[-1]))
            if room <= 0:
                self._queue_poll(questions, asked)
                questions, asked, room = [], [], _POLL_BYTES
                if len(self._outbox) == polls:
                    return
        if questions or not self._outbox:
            self._queue_poll(questions, asked)

    def _queue_poll(self, questions: list[Question], queries: list[_Query]) -> None:
        self._outbox.append(self._new_poll(questions))
        for query in queries:
            query.poll = self._outbox[-1].number

    def _new_poll(self, questions: list[Question]) -> Poll:
        spool = self._spool
        backlog = Backlog(len(spool.scenes), spool.disk.size + spool.disk.journalled, self.schedule.resent)
        self._polls_made += 1
        return Poll(
            self._session, self._polls_made - 1, self.is_settled, backlog, questions, self._last_order
        )

    def _raise_queries(self) -> None:
        for scene in list(self._unannounced.values()):
            if not self._awaits_model(scene):
                del self._unannounced[scene.id]
                share = self.schedule.open(scene)
                if scene.model:
                    self._carriers.setdefault(scene.model.digest, share)
                self._ask(_Query(scene.id, share, list(share.busy), labelled=True))
        for share, unasked in self._unasked.items():
            spans = list(unasked)
            for at in range(0, len(spans), messages.MAX_SPANS):
                self._ask(_Query(share.scene.id, share, spans[at : at + messages.MAX_SPANS]))
        self._unasked.clear()
        if self._may_close and all(query.share for query in self._queries.values()):
            self._may_close = False
            for scene_id, shortfall in self._spool.ledger.shares_to_close(
                self._station or b"", _CLOSES_AT_ONCE
            ):
                self._ask(_Query(scene_id, None, [], shortfall=shortfall))

    def _awaits_model(self, scene: SpooledScene) -> bool:
        """Whether another scene is bringing this one's model, which the station can then copy."""
        carrier = scene.model and self._carriers.get(scene.model.digest)
        if not scene.model or not carrier:
            return False
        if self.schedule.shares.get(carrier.scene.id) is not carrier:
            del self._carriers[scene.model.digest]
            return False
        return not carrier.holds(carrier.scene.by_key[MODEL_KEY])

    def _ask(self, query: _Query) -> None:
        self._queries[next(self._question_numbers)] = query

    def _question(self, number: int, query: _Query) -> Question:
        if query.share is None:
            return Question(number, query.scene, [], closed=True, shortfall=query.shortfall)
        scene = query.share.scene
        label = scene.label if query.labelled else None
        return Question(number, scene.id, to_steps(query.spans), scene.size if scene.sealed else None, label)

    def receive(self, data: bytes, now: float) -> set[Share]:
        """Take in a message from the station, and return the shares that it told of."""
        try:
            report = messages.unpack(data)
        except messages.DamagedError:
            return set()
        except LinkError as error:
            self._notices.warn(now, "%s cannot be understood: %s", self.name, error)
            return set()
        if not isinstance(report, Report) or report.session != self._session:
            return set()
        if report.poll > self.pacer.answered:
            self._hear(report, now, len(data))
        if (report.station, report.run) != (self._station, self._run):
            return set()
        if orders := [order for order in report.orders if order.issued > self._last_order]:
            self._spool.obey(orders)
            self._last_order = max(orders).issued
        self._idle = False
        return {share for answer in report.answers if (share := self._learn(answer, report.station))}

    def _hear(self, report: Report, now: float, size: int) -> None:
        self.pacer.note_report(now, report, size)
        if report.station != self._station:
            self._meet(report.station)
        if self._station and (report.station, report.run) != (self._station, self._run):
            for share in list(self.schedule.shares.values()):
                self._start_over(share)
            self._queries.clear()
            self._may_close = True
        if not self.in_view:
            log.info("%s is in view", self.name)
            self._previews_until = now + 2 * self.pacer.silence
            self._may_close = self._hurry = self._idle = True
        if report.trouble:
            self._notices.warn(now, "%s cannot store anything: %s. Waiting.", self.name, report.trouble)
        self._station, self._run, self._heard_at, self.in_view = report.station, report.run, now, True
        self.schedule.set_active(not report.trouble)

    def _meet(self, station: bytes) -> None:
        self._last_order = 0
        if gone := self._spool.ledger.meet_station(self.name, station):
            log.warning("%s is another station than it was, or has lost its store", self.name)
            for scene in self._spool.scenes.values():
                self._recall([packet for packet in scene.packets if packet.station == gone])

    def _recall(self, packets: list[SpooledPacket]) -> None:
        if packets:
            size, name = sum(packet.size for packet in packets), packets[0].scene.name
            log.warning("%s no longer holds %s bytes of %s that had arrived", self.name, f"{size:,}", name)
            self._spool.recall(packets)

    def _start_over(self, share: Share) -> None:
        self.drop(share.scene)
        self.announce(share.scene)

    def _learn(self, answer: Answer, station: bytes) -> Share | None:
        query = self._queries.pop(answer.number, None)
        if query is None:
            return None
        share = query.share
        if share is None or answer.status == Status.WHOLE:
            self._spool.ledger.close_share(station, query.scene)
        elif query.labelled:
            self._spool.ledger.open_share(station, query.scene)
        if share is None:
            self._may_close = True
            return None
        if answer.status == Status.UNKNOWN:
            self._start_over(share)
            return None
        spans, lost = deque(query.spans), set()
        for index, run in enumerate(answer.runs):
            while run and spans:
                start, stop = spans.popleft()
                end = min(stop, start + run)
                self.schedule.learn(share, start, end, held=index % 2 == 0)
                if index % 2:
                    lost |= {each for each in share.scene.within(start, end) if each.station == station}
                run -= end - start
                if end < stop:
                    spans.appendleft((end, stop))
        self._recall(list(lost))
        if spans:  # the report had no room for the rest
            self._ask(_Query(query.scene, share, list(spans)))
        return share

    def settle(self, share: Share) -> None:
        """Tell the spool what the station has come to hold."""
        if self._station and (packets := self.schedule.delivered(share)):
            self._spool.deliver(packets, self._station)
