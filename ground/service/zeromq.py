"""The station's socket, and who may speak to it."""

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
from ...common.zeromq.sockets import HANDSHAKES, Socket, handshakes, open_socket

_DOMAIN = "cubelink"


@dataclass(frozen=True)
class ListenOptions:
    address: Address
    keys: KeyPair | None = None  # the station's
    allowed: frozenset[bytes] = frozenset()  # the public keys of senders

    def __post_init__(self) -> None:
        if not (self.keys and self.allowed) and not self.address.is_local:
            raise OptionError(
                f"{self.address} is not on loopback, so it needs keys: make them with `cubelink keygen`,"
                " and give --key and --allow"
            )
        if bool(self.keys) != bool(self.allowed):
            raise OptionError("--key and --allow go together")


class Listener:
    def __init__(self, socket: Socket, monitor: Socket, gate: ListenOptions) -> None:
        self.socket = socket
        self._monitor, self._gate = monitor, gate
        self._notices, self._key_notices, self._hang_up_notices = (
            RateLimitedLog(),
            RateLimitedLog(),
            RateLimitedLog(),
        )

    @property
    def address(self) -> str:
        """With the port that was chosen, where any would do."""
        return self.socket.getsockopt_string(zmq.LAST_ENDPOINT)

    def callback(self, domain: str, key: bytes) -> bool:
        """Whether a sender's key is let in. The authenticator's thread calls it, by this name."""
        if key not in self._gate.allowed:
            self._key_notices.warn(
                time.monotonic(), "refused a sender whose key is not in --allow: %s", key.decode()
            )
        return key in self._gate.allowed

    def poll(self, now: float) -> None:
        events = set(handshakes(self._monitor))
        cause = (
            "has the wrong --station-key, or no keys" if self._gate.keys else "uses keys, and we have none"
        )
        if zmq.Event.HANDSHAKE_FAILED_PROTOCOL in events:
            self._notices.warn(now, "a handshake failed: the sender %s", cause)
        elif zmq.Event.HANDSHAKE_FAILED_NO_DETAIL in events:
            # The side that sees a mismatch first may hang up before it has said what it uses.
            self._hang_up_notices.warn(now, "a handshake broke off: perhaps the sender %s", cause)


@contextmanager
def listening(gate: ListenOptions) -> Iterator[Listener]:
    with zmq.Context() as context, open_socket(context, zmq.ROUTER, gate.address) as socket:
        authenticator = ThreadAuthenticator(context)
        monitor = socket.get_monitor_socket(HANDSHAKES)
        listener = Listener(socket, monitor, gate)
        try:
            if gate.keys:
                authenticator.configure_curve_callback(_DOMAIN, listener)
                authenticator.start()
                socket.curve_secretkey = gate.keys.secret
                socket.curve_server = True
                socket.zap_domain = _DOMAIN.encode()
            try:
                socket.bind(gate.address.endpoint)
            except zmq.ZMQError as error:
                raise LinkError(f"cannot listen on {gate.address}: {error.strerror}") from None
            yield listener
        finally:
            socket.disable_monitor()
            monitor.close()
            socket.close()
            authenticator.stop()
