"""Dropping a connection whose message never ends.

ZeroMQ bounds each part of a message, but gathers any number of parts before it hands one over. Linux tells
how many bytes a TCP connection has brought, and so how many ZeroMQ is sitting on.
"""

import fcntl
import socket
import struct
import sys
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ...common.base.log import RateLimitedLog
from ...common.link.messages import MAX_MESSAGE

_MOST_BYTES = 4 * MAX_MESSAGE  # without a whole message
_TCP_INFO = struct.Struct("128xQ")  # up to tcpi_bytes_received


class FloodGuard:
    def __init__(self) -> None:
        # For each connection's descriptor, the bytes that had been read by its last message.
        self._marks: dict[int, int | None] = {}
        self._notices = RateLimitedLog()

    @property
    def connections(self) -> int:
        return len(self._marks)

    def opened(self, descriptor: int) -> None:
        if sys.platform == "linux":
            self._marks[descriptor] = None

    def closed(self, descriptor: int) -> None:
        self._marks.pop(descriptor, None)

    @contextmanager
    def draining(self) -> Iterator[set[int]]:
        """Around taking every message that waits. Add the descriptor of each to the set."""
        counts = {descriptor: _bytes_read(descriptor) for descriptor in self._marks}
        heard: set[int] = set()
        yield heard
        for descriptor, count in counts.items():
            if descriptor in heard or (mark := self._marks[descriptor]) is None:
                self._marks[descriptor] = _bytes_read(descriptor)
            elif count - mark > _MOST_BYTES:
                self._notices.warn(time.monotonic(), "dropped a sender whose message has too many parts")
                with suppress(OSError), _borrowed(descriptor) as connection:
                    connection.shutdown(socket.SHUT_RDWR)
                self.closed(descriptor)


def _borrowed(descriptor: int) -> socket.socket:
    return socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM)


def _bytes_read(descriptor: int) -> int:
    try:
        with _borrowed(descriptor) as connection:
            (received,) = _TCP_INFO.unpack(
                connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, _TCP_INFO.size)
            )
            (unread,) = struct.unpack("i", fcntl.ioctl(connection, termios.FIONREAD, bytes(4)))
    except OSError:  # it has just been closed, or is an ipc:// one
        return 0
    return int(received - unread)
