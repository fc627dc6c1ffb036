"""The two-way downlink: the sender's state machine on a ZeroMQ socket to each station, and the clock."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import zmq

from ...common.base.log import RateLimitedLog
from ...common.errors import LinkError
from ...common.zeromq.addresses import Address
from ...common.zeromq.keys import KeyPair
from ...common.zeromq.sockets import HANDSHAKES, Context, events, incoming, is_ready, open_socket
from ..oneway.acknowledgements import take_receipt
from ..oneway.history import History
from ..sender.pacing import LinkSettings
from ..sender.sender import Sender
from ..spool.records import Arrival
from ..spool.spool import Spool
from .filling import Filling
from .keys import check_keys, keys_of, seals_of
from .receipts import ReceiptFile

_NAP_SECONDS = 0.01  # at most, since new packets do not wake the loop
_BATCH = 64
_PROGRESS_SECONDS = 0.25
_RETRY_SECONDS = 0.3
_REFUSED_RETRY_SECONDS = 5.0
_TRIES = 3  # a station that dies during a handshake fails it just as a wrong key does


@dataclass(frozen=True)
class Destination:
    address: Address
    keys: KeyPair | None = None  # the sender's
    station_key: bytes | None = None

    def __post_init__(self) -> None:
        check_keys(self.address, self.address.is_local, self.keys, self.station_key)


def destinations_of(
    addresses: Sequence[str], key: Path | None, station_keys: Sequence[Path]
) -> list[Destination]:
    parsed = [Address.parse(address) for address in addresses]
    pair, publics = keys_of(parsed, key, station_keys)
    return [Destination(address, pair, public) for address, public in zip(parsed, publics, strict=True)]


@dataclass(frozen=True)
class ZeromqDownlink:
    destinations: Sequence[Destination]
    link: LinkSettings
    receipt: Path | None = None  # for earlier one-way passes

    @property
    def names(self) -> list[str]:
        return [str(each.address) for each in self.destinations]

    def prepare(self, spool: Spool, on_arrival: Callable[[Arrival], None]) -> None:
        seals = [seals_of(each.keys, each.station_key) for each in self.destinations]
        if receipt := self.receipt and ReceiptFile(self.receipt, seals).read_if_new():
            with spool.lock:
                take_receipt(receipt, spool, History(spool.ledger))

    def transmit(
        self,
        spool: Spool,
        filling: Filling,
        on_arrival: Callable[[Arrival], None],
        progress: Callable[[float], None],
    ) -> None:
        """Return once all that could be spooled has arrived."""
        sender = Sender(spool, self.names, self.link, on_arrival)
        with zmq.Context() as context, ExitStack() as stack:
            connections = [
                stack.enter_context(closing(Connection(context, each))) for each in self.destinations
            ]
            _transmit(spool, sender, connections, filling, progress)
        spool.ledger.forget_named_files()


class Connection:
    """The socket to one station, and what its handshakes say about the keys."""

    def __init__(self, context: Context, destination: Destination) -> None:
        self.refusal = ""  # why the station will not speak to us
        self._destination = destination
        self._failures = 0
        self._retry_at = math.inf
        self.socket = open_socket(context, zmq.DEALER, destination.address)
        if destination.keys and destination.station_key:
            self.socket.curve_publickey = destination.keys.public
            self.socket.curve_secretkey = destination.keys.secret
            self.socket.curve_serverkey = destination.station_key
        self._monitor = self.socket.get_monitor_socket(HANDSHAKES)
        self._connect()

    def close(self) -> None:
        self.socket.disable_monitor()
        self._monitor.close()
        self.socket.close()

    def poll(self, now: float) -> None:
        for event, _ in events(self._monitor):
            if event == zmq.Event.HANDSHAKE_SUCCEEDED:
                self._failures, self.refusal, self._retry_at = 0, "", math.inf
                continue
            self._failures += 1
            if event == zmq.Event.HANDSHAKE_FAILED_AUTH or self._failures >= _TRIES:
                self.refusal = self._explain(event)
            # After some failures ZeroMQ tries again at once, and after others never.
            with suppress(zmq.ZMQError):
                self.socket.disconnect(self._destination.address.endpoint)
            self._retry_at = now + (_REFUSED_RETRY_SECONDS if self.refusal else _RETRY_SECONDS)
        if now >= self._retry_at:
            self._retry_at = math.inf
            self._connect()

    def _connect(self) -> None:
        try:
            self.socket.connect(self._destination.address.endpoint)
        except zmq.ZMQError as error:
            raise LinkError(f"cannot connect to {self._destination.address}: {error.strerror}") from None

    def _explain(self, event: zmq.Event) -> str:
        address, keys = self._destination.address, self._destination.keys
        if keys and event == zmq.Event.HANDSHAKE_FAILED_AUTH:
            return f"{address} refuses our key {keys.public.decode()}. Add it to the station's --allow."
        if keys:
            return f"the handshake with {address} fails: --station-key is not its key, or it uses no keys"
        return f"the handshake with {address} fails: it wants keys (--key, --station-key), or is no station"


def _transmit(
    spool: Spool,
    sender: Sender,
    connections: list[Connection],
    filling: Filling,
    progress: Callable[[float], None],
) -> None:
    notices = [RateLimitedLog() for _ in connections]
    tell_at = 0.0
    while True:
        poller, nap = zmq.Poller(), _NAP_SECONDS
        with spool.lock:
            for station, connection in enumerate(connections):
                for frames in incoming(connection.socket, _BATCH):
                    sender.receive(station, frames[-1], time.monotonic())
            sender.tick(time.monotonic())
            if filling.is_done and (sender.is_done or _holds_only_failures(spool)):
                break
            if time.monotonic() >= tell_at:
                tell_at = time.monotonic() + _PROGRESS_SECONDS
                progress(sender.progress())
        for station, connection in enumerate(connections):
            blocked = not _pump(spool, sender, station, connection)
            poller.register(connection.socket, zmq.POLLIN | (zmq.POLLOUT if blocked else 0))
            nap = min(nap, math.inf if blocked else sender.wake_time(station) - time.monotonic())
            connection.poll(time.monotonic())
        if not filling.is_live and all(connection.refusal for connection in connections):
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
    return (
        bool(spool.scenes) and not spool.can_send and not any(each.sealed for each in spool.scenes.values())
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
