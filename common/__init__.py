"""What both sides share. Importing this does not load numba."""

from .errors import (
    CubelinkError,
    IncompleteError,
    InputError,
    LinkError,
    ModelError,
    OptionError,
    OutputError,
    StreamError,
)

__all__ = [
    "CubelinkError",
    "IncompleteError",
    "InputError",
    "LinkError",
    "ModelError",
    "OptionError",
    "OutputError",
    "StreamError",
]
