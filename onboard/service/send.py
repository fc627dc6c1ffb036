"""The sender at work: a thread fills the spool while the state machine runs on sockets and the clock."""

import math
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import zmq

from ...common.base.log import RateLimitedLog
from ...common.errors import InputError, LinkError
from ...common.zeromq.sockets import incoming, is_ready
from ..ingest.ingest import Intake, Job
from ..ingest.instrument import Instrument
from ..ingest.sources import name_of
from ..ingest.watch import Watch
from ..sender.pacing import LinkSettings
from ..sender.sender import Arrival, Sender, rank_of
from ..spool.spool import Spool
from .zeromq import Connection, Destination

_NAP_SECONDS = 0.01  # at most, since new packets do not wake the loop
_BATCH = 64
_WATCH_SECONDS = 0.5
_PROGRESS_SECONDS = 0.25
_FULL_SECONDS = 2.0  # of holding back before it is worth saying


@dataclass(frozen=True)
class Inputs:
    files: Sequence[Path] = ()
    watches: Sequence[Watch] = ()
    instrument: Instrument | None = None

    @property
    def is_live(self) -> bool:
        """Whether stopping would miss data."""
        return bool(self.watches or self.instrument)


def send(
    intake: Intake,
    inputs: Inputs,
    destinations: Sequence[Destination],
    link: LinkSettings,
    priority: Sequence[str] = (),
    on_arrival: Callable[[Arrival], None] = lambda arrival: None,
    progress: Callable[[float], None] = lambda scenes: None,
) -> None:
    """Return once every input has arrived, but for `intake.failures`. With a watched folder, never.

    `progress` is told now and then how many scenes have arrived, with fractions.
    """
    spool = intake.spool
    sender = Sender(spool, [str(each.address) for each in destinations], link, priority, on_arrival)
    with zmq.Context() as context, ExitStack() as stack:
        connections = [stack.enter_context(closing(Connection(context, each))) for each in destinations]
        filled = _in_background(lambda: _fill(spool, _jobs(intake, inputs, priority)))
        try:
            _transmit(spool, sender, connections, filled, progress, patient=inputs.is_live)
            spool.forget_named_files()
        except sqlite3.Error as error:
            raise LinkError(f"cannot write to the spool {spool.folder}: {error}") from None


def _jobs(intake: Intake, inputs: Inputs, priority: Sequence[str]) -> Iterator[Job]:
    def rank(path: Path) -> int:
        """A scene with priority must not wait outside a spool that the others have filled."""
        with suppress(InputError):
            return rank_of(name_of(path), priority)
        return 0

    if inputs.instrument:
        inputs.instrument.start()
    yield intake.resume()
    yield from map(intake.take_file, sorted(inputs.files, key=rank))
    if inputs.instrument:
        yield inputs.instrument.take_all()
    waiting: list[tuple[int, Path]] = []
    look_at = -math.inf
    while inputs.watches:
        if not waiting or time.monotonic() >= look_at:
            found = [path for watch in inputs.watches for path in watch.whole_files(time.monotonic())]
            waiting += [(rank(path), path) for path in found]
            waiting.sort(key=itemgetter(0))
            look_at = time.monotonic() + _WATCH_SECONDS
        if waiting:
            yield intake.take_file(waiting.pop(0)[1], watched=True)
        else:
            time.sleep(_WATCH_SECONDS)


def _fill(spool: Spool, jobs: Iterable[Job]) -> None:
    notices = RateLimitedLog()
    for job in jobs:
        for _ in job:
            with spool.lock:
                if not spool.lock.wait(_FULL_SECONDS):
                    notices.warn(
                        time.monotonic(), "the spool %s is full: holding back the input", spool.folder
                    )


def _in_background(work: Callable[[], None]) -> Future[None]:
    """On a thread that does not keep the process from ending, as a pool's would."""
    future: Future[None] = Future()

    def run() -> None:
        try:
            work()
            future.set_result(None)
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def _transmit(
    spool: Spool,
    sender: Sender,
    connections: list[Connection],
    filled: Future[None],
    progress: Callable[[float], None],
    patient: bool,
) -> None:
    notices = [RateLimitedLog() for _ in connections]
    tell_at = 0.0
    while True:
        is_filled = filled.done() and not filled.result()
        poller, nap = zmq.Poller(), _NAP_SECONDS
        with spool.lock:
            for station, connection in enumerate(connections):
                for frames in incoming(connection.socket, _BATCH):
                    sender.receive(station, frames[-1], time.monotonic())
            sender.tick(time.monotonic())
            if is_filled and (sender.is_done or _holds_only_failures(spool)):
                break
            if time.monotonic() >= tell_at:
                tell_at = time.monotonic() + _PROGRESS_SECONDS
                progress(sender.progress())
        for station, connection in enumerate(connections):
            blocked = not _pump(spool, sender, station, connection)
            poller.register(connection.socket, zmq.POLLIN | (zmq.POLLOUT if blocked else 0))
            nap = min(nap, math.inf if blocked else sender.wake_time(station) - time.monotonic())
            connection.poll(time.monotonic())
        if not patient and all(connection.refusal for connection in connections):
            raise LinkError("; ".join(connection.refusal for connection in connections))
        for connection, said in zip(connections, notices, strict=True):
            if connection.refusal:
                said.warn(time.monotonic(), "%s", connection.refusal)
        if nap > 0:
            poller.poll(math.ceil(1000 * nap))
    for route, connection in zip(sender.routes, connections, strict=True):
        with suppress(zmq.Again):
            connection.socket.send(route.last_poll(), zmq.NOBLOCK)


def _holds_only_failures(spool: Spool) -> bool:
    """A journal that cannot be encoded stays in the spool, and is not waited for."""
    return bool(spool.scenes) and not any(
        scene.sealed or scene.waiting.total() for scene in spool.scenes.values()
    )


def _pump(spool: Spool, sender: Sender, station: int, connection: Connection) -> bool:
    """Send what is due. Returns whether the socket would take more."""
    for _ in range(_BATCH):
        if not is_ready(connection.socket, zmq.POLLOUT):
            return False
        with spool.lock:
            message = sender.next_message(station, time.monotonic())
        if message is None:
            break
        with suppress(zmq.Again):  # the connection has just broken, so the message is lost like any other
            connection.socket.send(message, zmq.NOBLOCK, copy=False)
    return True
