"""ZeroMQ sockets with safe limits, which tell how their handshakes went."""

from collections.abc import Iterator

import zmq
from zmq.utils.monitor import recv_monitor_message

from ..link.messages import MAX_MESSAGE
from .addresses import Address

_QUEUE = 32  # messages each way for each peer, which bounds memory
_CURVE_OVERHEAD = 64
_DEAD_SECONDS = 30
HANDSHAKES = (
    zmq.Event.HANDSHAKE_SUCCEEDED
    | zmq.Event.HANDSHAKE_FAILED_AUTH
    | zmq.Event.HANDSHAKE_FAILED_PROTOCOL
    | zmq.Event.HANDSHAKE_FAILED_NO_DETAIL
)

Context = zmq.Context[zmq.Socket[bytes]]
Socket = zmq.Socket[bytes]


def open_socket(context: Context, kind: int, address: Address) -> Socket:
    """A socket for the address, not yet bound or connected."""
    socket = context.socket(kind)
    socket.linger = 200  # ms: enough for a last message, and no hang at exit
    socket.maxmsgsize = MAX_MESSAGE + _CURVE_OVERHEAD
    socket.sndhwm = socket.rcvhwm = _QUEUE
    socket.immediate = 1  # nothing is queued for a peer that is not there
    socket.ipv6 = address.is_ipv6
    # A connection that died with a pass is dropped, so that a new one is tried.
    socket.tcp_maxrt = 1000 * _DEAD_SECONDS
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = socket.tcp_keepalive_intvl = _DEAD_SECONDS
    return socket


def is_ready(socket: Socket, event: int) -> bool:
    return bool(int(socket.get(zmq.EVENTS)) & event)


def incoming(socket: Socket, limit: int) -> Iterator[list[bytes]]:
    """The messages that are waiting, but no more than `limit`."""
    return ([frame.bytes for frame in frames] for frames in incoming_frames(socket, limit))


def incoming_frames(socket: Socket, limit: int) -> Iterator[list[zmq.Frame]]:
    """The same uncopied, with what ZeroMQ knows of each part."""
    for _ in range(limit):
        try:
            yield socket.recv_multipart(zmq.NOBLOCK, copy=False)
        except zmq.Again:
            return


def events(monitor: Socket) -> Iterator[tuple[zmq.Event, int]]:
    """Those that are waiting on a socket from `get_monitor_socket`, each with its value."""
    while is_ready(monitor, zmq.POLLIN):
        message = recv_monitor_message(monitor)
        yield zmq.Event(message["event"]), message["value"]
