"""Where a one-way pass's space packets leave: UDP sockets at a pace, or a file."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...common.base.outputs import atomic_outputs
from ...common.errors import LinkError, OutputError
from ...common.oneway.endpoints import UdpAddress
from ...common.oneway.space_packets import MIN_SIZE, starts_with_packet

_BURST_SECONDS = 0.005  # of lost time that may be made up for; more would overrun a radio's buffer
_LEAST_SLEEP_SECONDS = 0.0005

Outlet = Callable[[list[list[bytes]]], None]  # takes the packets for each destination


@contextmanager
def to_udp(addresses: Sequence[UdpAddress], rate: float) -> Iterator[Outlet]:
    """`rate` is in bits a second to each."""
    free_at = 0.0

    def send(packets: list[list[bytes]]) -> None:
        nonlocal free_at
        for copies in zip(*packets, strict=True):
            if (wait := free_at - (now := time.monotonic())) > _LEAST_SLEEP_SECONDS:
                time.sleep(wait)
            free_at = max(free_at, now - _BURST_SECONDS) + 8 * len(copies[0]) / rate
            for packet, (socket, place), address in zip(copies, opened, addresses, strict=True):
                try:
                    socket.sendto(packet, place)
                except OSError as error:
                    raise LinkError(f"cannot send to {address}: {error.strerror}") from None

    with ExitStack() as stack:
        opened = [(stack.enter_context(socket), place) for socket, place in map(UdpAddress.open, addresses)]
        yield send


def check_file(path: Path, *, may_replace: bool) -> None:
    """Only an earlier pass is ever replaced."""
    if os.path.isfile(path) and os.path.getsize(path):
        with path.open("rb") as file:
            if not starts_with_packet(file.read(MIN_SIZE)):
                raise OutputError(f"{path} exists, and is no earlier pass. Choose another name.")
        if not may_replace:
            raise OutputError(f"{path} holds a pass that may be the only copy of its scenes. Move it away.")


@contextmanager
def to_file(path: Path) -> Iterator[Outlet]:
    """A file appears once it is whole. A pipe or a radio's device takes the packets as they come."""
    if os.path.exists(path) and not os.path.isfile(path):
        try:
            with path.open("wb") as device:
                yield lambda packets: device.writelines(packets[0])
        except OSError as error:
            raise OutputError(f"cannot write {path}: {error.strerror}") from None
    else:
        with atomic_outputs([path], force=True) as (output,):
            yield lambda packets: output.write(b"".join(packets[0]))
