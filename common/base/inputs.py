"""Reading a user's file, with errors that give its name."""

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


def read_text(path: str | Path, most: int) -> str:
    """A text file of at most so many characters. Bytes that are not UTF-8 become lone surrogates."""
    check_file(Path(path))
    with reading(path), open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        text = file.read(most + 1)
    if len(text) > most:
        raise InputError(f"{path}: it may have {most:,} characters, and is longer")
    if "\0" in text.rstrip("\0"):
        raise InputError(f"{path}: this is not UTF-8 text. Save it as that, from a spreadsheet as CSV.")
    return text.rstrip("\0")


def plain_files(paths: list[Path]) -> list[Path]:
    """With each folder, which is a Zarr store, replaced by its files."""
    found = (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path] for path in paths)
    return [file for files in found for file in files]


def revision_of(file: Path | int) -> object:
    """Changes when a file's content does, but not when the open file is renamed."""
    try:
        status = os.stat(file)
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def check_unchanged(revision: object, first: object) -> None:
    if revision != first:
        raise InputError("it was changed or cut while it was being read")
