"""Copies a UDP socket's datagrams to standard output, as a process of its own.

A socket's buffer holds milliseconds of a fast link, and the station stops for longer whenever it repairs a
block or waits for its disk. This reader does nothing else, so it keeps up. It ends with its standard input.
"""

import os
import select
import socket
import sys
from contextlib import suppress

_MOST_BYTES = 256 << 20  # that wait for the station; what comes beyond that is lost, as on the air
_DATAGRAM_BYTES = 1 << 16
_WRITE_BYTES = 1 << 16  # what a pipe holds
_BATCH = 1024
_STDIN, _STDOUT = 0, 1


def copy(source: socket.socket) -> None:
    waiting, is_open = bytearray(), True
    source.setblocking(False)
    os.set_blocking(_STDOUT, False)
    while is_open or waiting:
        readable, writable, _ = select.select(
            [source.fileno(), _STDIN] * is_open, [_STDOUT] * bool(waiting), []
        )
        with suppress(BlockingIOError):
            for _ in range(_BATCH * is_open):
                datagram = source.recv(_DATAGRAM_BYTES)
                waiting += datagram if len(waiting) < _MOST_BYTES else b""
        if _STDIN in readable:
            is_open = False
            source.close()
        if writable:
            del waiting[: os.write(_STDOUT, waiting[:_WRITE_BYTES])]


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        copy(socket.socket(fileno=int(sys.argv[1])))
