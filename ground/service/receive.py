"""The station at work: the state machine runs on a socket and the clock while a thread writes the files."""

import importlib
import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import zmq

from ...common.errors import OutputError
from ...common.zeromq.sockets import incoming
from ..publish.publisher import Publication, Publisher
from ..station.receiver import STORE_ERRORS, Station
from ..station.records import State
from ..station.store import Store
from ..station.telemetry import reporting
from .zeromq import Listener

_BATCH = 256  # messages, between two looks at the polls
_NAP_SECONDS = 0.05
_LINGER_SECONDS = 4.0  # for a sender whose last report was lost


def receive(
    store: Store,
    listener: Listener,
    *,
    scenes: int | None = None,
    threads: int | None = None,
    on_publication: Callable[[Publication], None] = lambda publication: None,
    stop: threading.Event | None = None,
    figures: Path | None = None,
) -> list[State]:
    """Run until `stop` is set or so many scenes have ended, and return how those did.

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
            ended = _serve(store, station, listener, scenes, stop, publishing)
        finally:
            publisher.stopping = True
            store.changed.set()
    with suppress(*STORE_ERRORS):  # none of it has been acknowledged
        store.commit()
    if not publisher.flush(time.monotonic()):
        raise OutputError(
            f"some files could not be written. {store.folder} keeps their bytes for the next run."
        )
    if ended or scenes is None:
        store.reset_count()
    return ended


def _serve(
    store: Store,
    station: Station,
    listener: Listener,
    scenes: int | None,
    stop: threading.Event,
    publishing: Future[None],
) -> list[State]:
    socket, leave_at = listener.socket, math.inf
    while not stop.is_set():
        socket.poll(int(1000 * _NAP_SECONDS))
        now = time.monotonic()
        for frames in incoming(socket, _BATCH):
            if len(frames) == 2:
                station.receive(frames[0], frames[1], now)
        for report in station.reports(now):
            socket.send_multipart(report, zmq.NOBLOCK)  # a ROUTER drops what its peer has no room for
        listener.poll(now)
        if publishing.done():
            publishing.result()
        if scenes and len(ended := store.counted()) >= scenes:
            leave_at = min(leave_at, now + _LINGER_SECONDS)
            peers = [peer for peer in station.peers.values() if now < peer.heard_at + _LINGER_SECONDS]
            if now >= leave_at or (station.peers and all(peer.settled for peer in peers)):
                return ended
    return []


def _publish(store: Store, publisher: Publisher) -> None:
    _load_decoder()
    while not publisher.stopping:
        store.changed.clear()
        if not publisher.step(time.monotonic()):
            store.changed.wait(0.25)


def _load_decoder() -> None:
    """numba takes half a second to start, which is better spent before the first scene than on it."""
    import numba

    importlib.import_module("..decoder.strip", __package__)
    numba.njit(lambda: 0)()
