"""Where space packets go to and come from."""

import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import LinkError, OptionError
from ..zeromq.addresses import Address

_UDP, _FILE = "udp://", "file:"


def is_one_way(text: str) -> bool:
    return text.strip().lower().startswith((_UDP, _FILE))


def file_of(text: str) -> Path | None:
    """The path in file:PATH."""
    if not text.lower().startswith(_FILE):
        return None
    if not (path := text[len(_FILE) :].removeprefix("//")):
        raise OptionError("file: needs a path, as in file:pass.bin")
    return Path(path).expanduser()


@dataclass(frozen=True)
class UdpAddress:
    host: str
    port: int  # 0 is any that is free
    is_local: bool

    @classmethod
    def parse(cls, text: str, *, bind: bool = False) -> "UdpAddress":
        """udp://HOST:PORT, whose host and port are as for ZeroMQ."""
        try:
            address = Address.parse(f"tcp://{text.strip()[len(_UDP) :]}", bind=bind)
        except OptionError:
            raise OptionError(f"{text!r} is no address. Write it as udp://127.0.0.1:5755.") from None
        host, _, port = address.endpoint.removeprefix("tcp://").rpartition(":")
        return cls(host.strip("[]").replace("*", "0.0.0.0"), int(port.replace("*", "0")), address.is_local)

    def open(self) -> tuple[socket.socket, Any]:
        """A socket of the right family, and this address as it takes it."""
        try:
            family, kind, _, _, place = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_DGRAM)[0]
            return socket.socket(family, kind), place
        except (OSError, UnicodeError) as error:
            raise LinkError(f"cannot use {self}: {getattr(error, 'strerror', error)}") from None

    def __str__(self) -> str:
        return f"{_UDP}[{self.host}]:{self.port}" if ":" in self.host else f"{_UDP}{self.host}:{self.port}"
