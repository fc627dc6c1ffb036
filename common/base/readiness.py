"""How a command that was started by another process tells it where it listens."""

import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

import msgspec

# -P, or a folder named cubelink in the working folder would be taken for the package.
CUBELINK = [sys.executable, "-P", "-m", "cubelink.cli"]
OPTION = "--ready-fd"


class Ready(msgspec.Struct, frozen=True):
    address: str
    page: str | None = None  # the live page's URL


def report_ready(descriptor: int, ready: Ready) -> None:
    with open(descriptor, "wb") as pipe:
        pipe.write(msgspec.json.encode(ready))


def start_reporting(command: Sequence[str], **options: Any) -> tuple[subprocess.Popen[Any], Ready | None]:
    """Start a command as `Popen` does, and wait for its report. That is None if it ended first."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        with open(writing, "wb"):
            process = subprocess.Popen([*command, f"{OPTION}={writing}"], pass_fds=[writing], **options)
        report = pipe.read()
    return process, msgspec.json.decode(report, type=Ready) if report else None
