"""The sender's socket to one station, and what its handshakes say about the keys."""

import math
from contextlib import suppress
from dataclasses import dataclass

import zmq

from ...common.errors import LinkError, OptionError
from ...common.zeromq.addresses import Address
from ...common.zeromq.keys import KeyPair
from ...common.zeromq.sockets import HANDSHAKES, Context, handshakes, open_socket

_RETRY_SECONDS = 0.3
_REFUSED_RETRY_SECONDS = 5.0
_TRIES = 3  # a station that dies during a handshake fails it just as a wrong key does


@dataclass(frozen=True)
class Destination:
    address: Address
    keys: KeyPair | None = None  # the sender's
    station_key: bytes | None = None

    def __post_init__(self) -> None:
        if bool(self.keys) != bool(self.station_key):
            raise OptionError("--key and --station-key go together")
        if not (self.keys or self.address.is_local):
            raise OptionError(
                f"{self.address} is not on loopback, so it needs keys: make them with `cubelink keygen`,"
                " and give --key and --station-key"
            )


class Connection:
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
        for event in handshakes(self._monitor):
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
