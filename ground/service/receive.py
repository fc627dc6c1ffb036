"""The station at work: the state machine runs on the clock while a thread writes the files."""

import importlib
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Protocol

from ...common.errors import OutputError
from ..publish.publisher import Publication, Publisher
from ..station.receiver import STORE_ERRORS, Station
from ..station.records import State
from ..station.store import Store
from ..station.telemetry import reporting

_NAP_SECONDS = 0.1
_LINGER_SECONDS = 4.0  # for a sender whose last report was lost


class Reception(Protocol):
    @property
    def address(self) -> str: ...

    def exchange(self, station: Station) -> bool:
        """Give the station what has come, waiting only a moment. Returns False once no more can come."""

    def conclude(self, station: Station) -> bool:
        """Store what is left. Returns False if it knows that not all has come."""


def receive(
    store: Store,
    reception: Reception,
    *,
    scenes: int | None = None,
    threads: int | None = None,
    on_publication: Callable[[Publication], None] = lambda publication: None,
    stop: threading.Event | None = None,
    figures: Path | None = None,
) -> bool:
    """Run until `stop` is set, the reception ends, or so many scenes have.

    Returns False if those scenes, or all of a reception that has ended, are not there and complete.

    The scenes of an earlier run count if it was cut short of its number. `figures` is a file in which
    to keep the live page's figures.
    """
    stop, station = stop or threading.Event(), Station(store)
    publisher = Publisher(store, threads, on_publication)
    if scenes is None:
        store.reset_count()
    with reporting(station, store, figures, time.monotonic), ThreadPoolExecutor(1) as pool:
        publishing = pool.submit(_publish, store, publisher)
        try:
            has_ended = _serve(station, reception, scenes, stop, publishing)
        finally:
            publisher.stopping = True
            store.changed.set()
    is_whole = reception.conclude(station)
    with suppress(*STORE_ERRORS):  # none of it has been acknowledged
        store.commit()
    if not publisher.flush(time.monotonic()):
        raise OutputError(
            f"some files could not be written. {store.folder} keeps their bytes for the next run."
        )
    states = store.counted()
    has_number = has_ended and len(states) >= (scenes or 0)
    if has_number or scenes is None:
        store.reset_count()
    if scenes is None:
        return not has_ended or (is_whole and not (State.INCOMPLETE in states or store.arriving(1)))
    return has_number and State.INCOMPLETE not in states


def _serve(
    station: Station,
    reception: Reception,
    scenes: int | None,
    stop: threading.Event,
    publishing: Future[None],
) -> bool:
    """Returns False if it was stopped."""
    leave_at = math.inf
    while not stop.is_set():
        if not reception.exchange(station):
            return True
        if publishing.done():
            publishing.result()
        if scenes and len(station.store.counted()) >= scenes:
            now = time.monotonic()
            leave_at = min(leave_at, now + _LINGER_SECONDS)
            peers = [peer for peer in station.peers.values() if now < peer.heard_at + _LINGER_SECONDS]
            if now >= leave_at or (station.peers and all(peer.settled for peer in peers)):
                return True
    return False


def _publish(store: Store, publisher: Publisher) -> None:
    _load_decoder()
    while not publisher.stopping:
        store.changed.clear()
        if not publisher.step(time.monotonic()):
            store.changed.wait(_NAP_SECONDS)


def _load_decoder() -> None:
    """numba takes half a second to start, which is better spent before the first scene than on it."""
    import numba

    importlib.import_module("..decoder.strip", __package__)
    numba.njit(lambda: 0)()
