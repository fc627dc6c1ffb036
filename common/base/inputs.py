"""Errors in reading a file, told with the file's name."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError, StreamError


def check_file(path: Path) -> None:
    if not os.path.isfile(path):
        raise InputError(f"{path} {'is not a file' if os.path.exists(path) else 'does not exist'}")


@contextmanager
def reading(path: str | Path) -> Iterator[None]:
    """Turn the system's errors into ours."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or path}: {error.strerror or error}") from None


@contextmanager
def naming(*paths: str | Path) -> Iterator[None]:
    """Put the files' names before any complaint about their content that does not have them."""
    try:
        yield
    except (InputError, StreamError) as error:
        names = [*paths, *(Path(path).absolute() for path in paths)]
        if not paths or any(str(error).startswith((f"{name}:", f"{name} ")) for name in names):
            raise
        raise type(error)(f"{', '.join(map(str, paths))}: {error}") from None
