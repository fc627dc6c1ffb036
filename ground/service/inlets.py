"""Where space packets come in: a UDP socket, or recordings."""

import os
import select
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ...common.base.inputs import reading
from ...common.errors import LinkError
from ...common.oneway.endpoints import UdpAddress
from . import udp_reader

_CHUNK_BYTES = 1 << 22
_BUFFER_BYTES = 1 << 23  # for the socket, or as much as the system allows
_NAP_SECONDS = 0.05


@dataclass(frozen=True)
class Inlet:
    address: str
    chunks: Iterator[bytes]  # an empty one follows each recording, and stands for each pause of a live link
    reader: subprocess.Popen[bytes] | None = None  # of a live link

    def last_chunks(self) -> list[bytes]:
        """What has come and not been read, as a live link is closed."""
        return [self.reader.communicate()[0], b""] if self.reader else [b""]


@contextmanager
def from_recordings(paths: Sequence[Path]) -> Iterator[Inlet]:
    def chunks() -> Iterator[bytes]:
        for path in paths:
            with reading(path), path.open("rb") as file:
                yield from iter(lambda: file.read(_CHUNK_BYTES), b"")
            yield b""

    for path in paths:
        with reading(path):
            path.stat()
    yield Inlet(", ".join(map(str, paths)), chunks())


@contextmanager
def from_udp(address: UdpAddress) -> Iterator[Inlet]:
    source, place = address.open()
    with ExitStack() as stack:
        with source:
            source.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
            try:
                source.bind(place)
            except OSError as error:
                raise LinkError(f"cannot listen on {address}: {error.strerror}") from None
            bound = replace(address, port=source.getsockname()[1])
            command = [sys.executable, "-I", "-S", udp_reader.__file__, str(source.fileno())]
            # In a process group of its own, so that Ctrl-C leaves it to hand over what it has.
            reader = subprocess.Popen(
                command,
                0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[source.fileno()],
                process_group=0,
            )
        stack.enter_context(reader)
        assert reader.stdout
        yield Inlet(str(bound), _as_they_come(reader.stdout.fileno()), reader)


def _as_they_come(pipe: int) -> Iterator[bytes]:
    while True:
        chunk = b""
        if select.select([pipe], [], [], _NAP_SECONDS)[0] and not (chunk := os.read(pipe, _CHUNK_BYTES)):
            raise LinkError("the process that reads the UDP socket has ended")
        yield chunk
