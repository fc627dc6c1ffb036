"""The addresses that a link may use."""

import ipaddress
import re
from dataclasses import dataclass

from ..errors import OptionError

DEFAULT_ADDRESS = "tcp://127.0.0.1:5755"
_TCP = re.compile(r"(?:tcp://)?(\[[0-9a-f:.]+\]|[a-z0-9_.-]+|\*):(\d{1,5}|\*)/?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Address:
    endpoint: str  # as ZeroMQ takes it
    is_local: bool  # only this machine can be at its other end

    @classmethod
    def parse(cls, text: str, *, bind: bool = False) -> "Address":
        """tcp://HOST:PORT, HOST:PORT or ipc://PATH. To bind, * is every interface, or a free port."""
        if text.startswith("ipc://") and len(text) > len("ipc://"):
            return cls(text, True)
        match = _TCP.fullmatch(text.strip())
        if match:
            host, port = match[1].lower(), "*" if match[2] == "*" or not int(match[2]) else match[2]
            # The name is not looked up, so no resolver can turn it into another machine.
            host = "127.0.0.1" if host == "localhost" else host
            if (bind or "*" not in (host, port)) and (port == "*" or int(port) < 65536):
                return cls(f"tcp://{host}:{port}", _is_loopback(host))
        raise OptionError(f"{text!r} is no address. Write it as {DEFAULT_ADDRESS}.")

    @property
    def path(self) -> str | None:
        """Of an ipc:// address."""
        return self.endpoint.removeprefix("ipc://") if self.endpoint.startswith("ipc://") else None

    @property
    def is_ipv6(self) -> bool:
        return self.endpoint.startswith("tcp://[")

    def __str__(self) -> str:
        return self.endpoint


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
