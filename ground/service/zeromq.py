"""The station's socket, and who may speak to it."""

import errno
import os
import socket as sockets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import zmq
from zmq.auth.thread import ThreadAuthenticator

from ...common.base.log import RateLimitedLog
from ...common.errors import LinkError, OptionError
from ...common.zeromq.addresses import Address
from ...common.zeromq.keys import KeyPair
from ...common.zeromq.sockets import HANDSHAKES, Socket, events, incoming_frames, open_socket
from ..station.receiver import Station
from .floods import FloodGuard

_DOMAIN = "cubelink"
_BATCH = 256  # messages, between two looks at the polls
_NAP_MILLISECONDS = 20


@dataclass(frozen=True)
class ListenOptions:
    address: Address
    keys: KeyPair | None = None  # the station's
    allowed: frozenset[bytes] = frozenset()  # the public keys of senders

    def __post_init__(self) -> None:
        check_keys(self.address, self.address.is_local, self.keys, self.allowed)


def check_keys(address: object, is_local: bool, keys: KeyPair | None, allowed: frozenset[bytes]) -> None:
    if not (keys and allowed) and not is_local:
        raise OptionError(
            f"{address} is not on loopback, so it needs keys: make them with `cubelink keygen`,"
            " and give --key and --allow"
        )
    if bool(keys) != bool(allowed):
        raise OptionError("--key and --allow go together")


class Listener:
    def __init__(self, socket: Socket, monitor: Socket, options: ListenOptions) -> None:
        self.socket = socket
        self._monitor, self._options = monitor, options
        self._notices, self._guard = RateLimitedLog(), FloodGuard()

    @property
    def address(self) -> str:
        """With the port that was chosen, where any would do."""
        return self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def callback(self, domain: str, key: bytes) -> bool:
        """Whether a sender's key is let in. The authenticator's thread calls it, by this name."""
        if key not in self._options.allowed:
            self._notices.warn(
                time.monotonic(), "refused a sender whose key is not in --allow: %s", key.decode()
            )
        return key in self._options.allowed

    def exchange(self, station: Station) -> bool:
        self.socket.poll(_NAP_MILLISECONDS)
        now = time.monotonic()
        self._tell_events(now)
        with self._guard.draining() as heard:
            # Connections take turns, so each that has a message is heard.
            for peer, *parts in incoming_frames(self.socket, _BATCH + self._guard.connections):
                heard.add(int(peer.get(zmq.SRCFD)))
                if len(parts) == 1:
                    station.receive(peer.bytes, parts[0].buffer, now)
        for report in station.reports(now):
            self.socket.send_multipart(report, zmq.NOBLOCK)  # a ROUTER drops what its peer has no room for
        return True

    def conclude(self, station: Station) -> bool:
        return True

    def _tell_events(self, now: float) -> None:
        seen = set()
        for event, descriptor in events(self._monitor):
            seen.add(event)
            if event == zmq.Event.ACCEPTED:
                self._guard.opened(descriptor)
            elif event == zmq.Event.DISCONNECTED:
                self._guard.closed(descriptor)
        cause = (
            "has the wrong --station-key, or no keys" if self._options.keys else "uses keys, and we have none"
        )
        if zmq.Event.HANDSHAKE_FAILED_PROTOCOL in seen:
            self._notices.warn(now, "a handshake failed: the sender %s", cause)
        elif zmq.Event.HANDSHAKE_FAILED_NO_DETAIL in seen:
            # The side that sees a mismatch first may hang up before it has said what it uses.
            self._notices.warn(now, "a handshake broke off: perhaps the sender %s", cause)


@contextmanager
def listening(options: ListenOptions) -> Iterator[Listener]:
    if options.address.path:
        _check_unused(options.address.path)
    with zmq.Context() as context, open_socket(context, zmq.ROUTER, options.address) as socket:
        authenticator = ThreadAuthenticator(context)
        monitor = socket.get_monitor_socket(HANDSHAKES | zmq.Event.ACCEPTED | zmq.Event.DISCONNECTED)
        listener = Listener(socket, monitor, options)
        try:
            if options.keys:
                authenticator.configure_curve_callback(_DOMAIN, listener)
                authenticator.start()
                socket.curve_secretkey = options.keys.secret
                socket.curve_server = True
                socket.zap_domain = _DOMAIN.encode()
            try:
                socket.bind(options.address.endpoint)
            except zmq.ZMQError as error:
                raise LinkError(f"cannot listen on {options.address}: {error.strerror}") from None
            yield listener
        finally:
            socket.disable_monitor()
            monitor.close()
            socket.close()
            authenticator.stop()


def _check_unused(path: str) -> None:
    """ZeroMQ removes whatever is at an ipc:// path. Only the socket of a process that has ended may go."""
    if not os.path.lexists(path):
        return
    if not stat.S_ISSOCK(os.lstat(path).st_mode):
        raise LinkError(f"cannot listen on ipc://{path}: {path} exists, and is no socket")
    # A datagram socket cannot connect to a station, so it asks without disturbing one.
    with sockets.socket(sockets.AF_UNIX, sockets.SOCK_DGRAM) as probe:
        if probe.connect_ex(path) != errno.ECONNREFUSED:
            raise LinkError(f"cannot listen on ipc://{path}: Address already in use")
