"""The encoder's work is cut into steps, so that it needs neither a thread nor a clock of its own."""

from collections.abc import Iterator
from enum import IntEnum


class Step(IntEnum):
    NO_INPUT = 0
    NO_ROOM = 1
    DONE = 2  # something, so there may be more to do at once


Job = Iterator[Step]
