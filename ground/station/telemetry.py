"""A station's figures, kept up to date in a file from which another process shows them."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from .receiver import STORE_ERRORS, Station
from .store import Store
from .tally import CONTACT_SECONDS

STATES = ("waiting", "receiving", "idle", "out of contact", "cannot store", "stopped")
MOST_LISTED = 50  # scenes
_BEAT_SECONDS = 0.25
_RATE_BEATS = 8


class Arriving(msgspec.Struct, frozen=True):
    """A scene that is still in the store."""

    name: str
    path: bytes
    held: int  # bytes
    size: int | None
    quiet: float | None = None  # seconds since its last fragment; None if that was before a restart


class Figures(msgspec.Struct):
    state: str = STATES[0]
    trouble: str = ""
    rate: float = 0.0  # bits a second
    received_bytes: int = 0
    damaged_messages: int = 0
    polls_sent: int = 0
    polls_heard: int = 0
    resent_bytes: int = 0
    onboard_scenes: int = 0  # at the last contact
    onboard_bytes: int = 0
    arriving: list[Arriving] = []
    store: bytes = b""  # its folder, for `read_notes`


def read_figures(path: Path) -> Figures:
    try:
        return msgspec.msgpack.decode(path.read_bytes(), type=Figures)
    except FileNotFoundError:  # the station has not started yet
        return Figures()


@contextmanager
def reporting(
    station: Station, store: Store, path: Path | None, clock: Callable[[], float]
) -> Iterator[None]:
    """A thread does it, so that reception never waits for this file or for its reader."""
    if path is None:
        yield
        return
    done, history = threading.Event(), deque[tuple[float, int]](maxlen=_RATE_BEATS)

    def beat() -> None:
        with suppress(*STORE_ERRORS):  # the page goes stale, and the station goes on
            history.append((clock(), station.tally.received))
            figures = _figures(station, store, history)
            if done.is_set():
                figures.state, figures.rate = "stopped", 0
            (draft := path.with_suffix(".part")).write_bytes(msgspec.msgpack.encode(figures))
            draft.replace(path)

    def run() -> None:
        while not done.wait(_BEAT_SECONDS):
            beat()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        beat()


def _figures(station: Station, store: Store, history: deque[tuple[float, int]]) -> Figures:
    tally, (then, before), (now, received) = station.tally, history[0], history[-1]
    heard_at, backlogs = tally.last_contact(lambda id: bool((record := store.saved(id)) and record.is_whole))
    trouble = next((peer.trouble for peer in list(station.peers.values()) if now < peer.trouble_until), "")
    if trouble or received > before:
        state = "cannot store" if trouble else "receiving"
    else:
        state = (
            "waiting" if not backlogs else "idle" if now - heard_at < CONTACT_SECONDS else "out of contact"
        )
    return Figures(
        state=state,
        trouble=trouble,
        rate=8 * (received - before) / (now - then) if now > then else 0,
        received_bytes=received,
        damaged_messages=tally.damaged,
        polls_heard=tally.polls_heard,
        polls_sent=tally.polls_sent,
        resent_bytes=min(tally.resent, 2**63),
        onboard_scenes=min(sum(backlog.scenes for backlog in backlogs), 2**63),
        onboard_bytes=min(sum(backlog.spooled for backlog in backlogs), 2**63),
        arriving=[
            Arriving(name, bytes(store.path(id).absolute()), held, size, now - touched if touched else None)
            for id, name, held, size, touched in store.arriving(MOST_LISTED)
        ],
        store=bytes(store.folder.absolute()),
    )
