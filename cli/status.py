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


@contextmanager
def exit_on_error() -> Iterator[None]:
    # As an exception, a kill clears drafts away just as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    except CubelinkError as error:
        _fail(error, WRONG_USAGE if isinstance(error, OptionError) else FAILED)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error, FAILED)
    except MemoryError:
        _fail("there is not enough memory", FAILED)


def _fail(message: object, status: int) -> None:
    warn(f"cubelink: {message}")
    sys.exit(status)
