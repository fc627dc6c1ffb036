"""How a command ends: one message, and an exit status."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ..common.errors import CubelinkError, OptionError
from .console import warn

FAILED = 1
WRONG_USAGE = 2
INCOMPLETE = 3  # an output was written, but is not whole
EXPECTED = (CubelinkError, OSError, MemoryError)  # anything else is a bug, and shows its traceback


@contextmanager
def exit_on_error() -> Iterator[None]:
    # As an exception, a kill clears drafts away just as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    except EXPECTED as error:
        warn(f"cubelink: {explain(error)}")
        sys.exit(WRONG_USAGE if isinstance(error, OptionError) else FAILED)


def explain(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error)
    return "there is not enough memory" if isinstance(error, MemoryError) else str(error)
