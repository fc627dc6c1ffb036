"""Simulated radios between a real sender and real stations, on the real clock."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack

import zmq

from ...common.zeromq.addresses import Address
from ...common.zeromq.sockets import Context, Socket, incoming, is_ready, open_socket
from .radio import Radio, next_contact

_ANY_PORT = Address.parse("127.0.0.1:*", bind=True)
_BATCH = 64
_NAP_SECONDS = 0.05
_AFTER_PASS_SECONDS = 0.1  # in which its last messages are still carried


class _Leg:
    """The sockets on either side of one radio."""

    def __init__(self, context: Context, stack: ExitStack, radio: Radio, station: str) -> None:
        self.radio = radio
        self.onboard: Socket = stack.enter_context(open_socket(context, zmq.ROUTER, _ANY_PORT))
        self.ground: Socket = stack.enter_context(open_socket(context, zmq.DEALER, _ANY_PORT))
        self.onboard.sndhwm = self.ground.sndhwm = 0  # only the radio may lose a message
        self.ground.immediate = 0
        self.onboard.bind(_ANY_PORT.endpoint)
        self.ground.connect(station)
        self._sender = b""

    def carry(self, now: float) -> None:
        for sender, data in incoming(self.onboard, _BATCH):
            self._sender = sender
            self.radio.send_down(now, data)
        for (data,) in incoming(self.ground, _BATCH):
            self.radio.send_up(now, data)
        for data in self.radio.arrivals_down(now):
            self.ground.send(data)
        for data in self.radio.arrivals_up(now):
            self.onboard.send_multipart([self._sender, data])


class Relay(ExitStack):
    """The sender has one of `addresses` for each station. The clock starts when it first speaks."""

    def __init__(self, radios: Sequence[Radio], stations: Sequence[str]) -> None:
        super().__init__()
        context = self.enter_context(zmq.Context())
        self._legs = [_Leg(context, self, *pair) for pair in zip(radios, stations, strict=True)]
        self.addresses = [leg.onboard.getsockopt_string(zmq.LAST_ENDPOINT) for leg in self._legs]
        self.now = 0.0

    def run(self, goes_on: Callable[[], bool]) -> None:
        """Carry messages while `goes_on` says so, and a pass is left."""
        poller, radios = zmq.Poller(), [leg.radio for leg in self._legs]
        for leg in self._legs:
            poller.register(leg.onboard, zmq.POLLIN)
            poller.register(leg.ground, zmq.POLLIN)
        while goes_on() and not any(is_ready(leg.onboard, zmq.POLLIN) for leg in self._legs):
            poller.poll(int(1000 * _NAP_SECONDS))
        start = time.monotonic()
        while goes_on():
            self.now = time.monotonic() - start
            for leg in self._legs:
                leg.carry(self.now)
            arrival = min(radio.next_arrival for radio in radios)
            if arrival == math.inf == next_contact(radios, max(self.now - _AFTER_PASS_SECONDS, 0)):
                return
            poller.poll(math.ceil(1000 * min(max(start + arrival - time.monotonic(), 0), _NAP_SECONDS)))
