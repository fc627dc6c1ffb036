"""The sender's state machine: a route to each station, all fed from one spool."""

import secrets
from collections import Counter
from collections.abc import Callable, Sequence

from ...common.base.log import log
from ..spool.records import Arrival, SpooledPacket, SpooledScene
from ..spool.spool import Spool
from .pacing import LinkSettings
from .route import Route

_PATIENCE_SECONDS = 1.0  # before it says that it is waiting


class Sender:
    """It has no socket and no clock. Where another thread fills the spool, hold `spool.lock` to call it."""

    def __init__(
        self,
        spool: Spool,
        stations: Sequence[str],
        link: LinkSettings | Sequence[LinkSettings],  # for all stations, or for each
        on_arrival: Callable[[Arrival], None] = lambda arrival: None,
        session: int | None = None,
    ) -> None:
        session = secrets.randbits(32) if session is None else session
        links = [link] * len(stations) if isinstance(link, LinkSettings) else link
        self.routes = [Route(name, spool, own, session) for name, own in zip(stations, links, strict=True)]
        self._spool, self._on_arrival = spool, on_arrival
        self._active = [False] * len(stations)
        self._alone_since: float | None = None
        self._said_waiting = False
        self._arrived = self._reorderings = 0

    @property
    def is_done(self) -> bool:
        """Whether all that was spooled has arrived, and the stations in view know it."""
        return not (self._spool.scenes or self._spool.news) and all(
            route.is_settled or not route.schedule.active for route in self.routes
        )

    def progress(self) -> float:
        """In scenes: those that have arrived, and about how much of the others."""
        held = Counter[SpooledScene]()
        for share in (share for route in self.routes for share in route.schedule.shares.values()):
            held[share.scene] += share.held.size
        parts = (min(size / scene.size, 1) * (scene.sealed or scene.encoded) for scene, size in held.items())
        return self._arrived + sum(parts)

    def receive(self, station: int, data: bytes, now: float) -> None:
        route = self.routes[station]
        for share in route.receive(data, now):
            route.settle(share)
            self._retire_if_delivered(share.scene)

    def tick(self, now: float) -> None:
        """Call it before asking for messages."""
        while self._spool.news:
            self._take(self._spool.news.popleft())
        for route in self.routes:
            route.tick(now)
            if self._reorderings != self._spool.reorderings:
                route.schedule.reorder()
        self._reorderings = self._spool.reorderings
        active = [route.schedule.active for route in self.routes]
        if active != self._active:  # the claims of a station that has left are void
            self._active = active
            for route in self.routes:
                route.schedule.offer_all()
        self._say_if_waiting(now)

    def next_message(self, station: int, now: float) -> bytes | None:
        return self.routes[station].next_message(now)

    def wake_time(self, station: int) -> float:
        return self.routes[station].wake_time()

    def _take(self, news: SpooledPacket | SpooledScene) -> None:
        scene = news.scene if isinstance(news, SpooledPacket) else news
        if self._spool.scenes.get(scene.id) is not scene:
            for route in self.routes:
                route.drop(scene)
            return
        for route in self.routes:
            if scene.is_ready or (scene.sealed and scene.packets):
                route.announce(scene)
            if isinstance(news, SpooledPacket):
                route.schedule.offer(news)
            if share := route.schedule.shares.get(scene.id):
                route.settle(share)
        self._retire_if_delivered(scene)

    def _retire_if_delivered(self, scene: SpooledScene) -> None:
        if arrival := self._spool.retire_if_done(scene):
            self._arrived += 1
            self._on_arrival(arrival)

    def _say_if_waiting(self, now: float) -> None:
        if any(route.in_view for route in self.routes):
            self._alone_since, self._said_waiting = None, False
        elif self._alone_since is None:
            self._alone_since = now
        elif not self._said_waiting and now >= self._alone_since + _PATIENCE_SECONDS:
            self._said_waiting = True
            log.info("waiting for a station at %s", " or ".join(route.name for route in self.routes))
