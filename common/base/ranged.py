"""Bytes that are read where they lie: in memory, in a mapped file, or a range at a time from afar."""

import io
import mmap
import os
import re
import threading
import weakref
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from ..errors import InputError
from .buffers import Buffer, Bytes
from .extras import require
from .inputs import check_file, reading

Source = Buffer | memoryview | str | os.PathLike[str] | IO[bytes]
Span = tuple[int, int]
StorageOptions = Mapping[str, Any] | None

FETCH_BYTES = 16 << 20  # asked for ahead: enough to hide a request's delay
_KEPT_BYTES = 3 * FETCH_BYTES
_KEPT_RANGES = 64  # they are searched in turn
_LEAST_BYTES = 2048  # of a request
_SEARCH_BYTES = 1 << 20
_GAP_SHARE = 1 / 2048  # of the file: two ranges so close are asked for as one
_URL = re.compile(r"[a-z][a-z0-9+.-]+(://|::.*://)", re.IGNORECASE)


class RangedFile:
    """A file that is asked only for the ranges that are used. It keeps the last few."""

    def __init__(self, file: Any, name: str, is_own: bool) -> None:
        self._file, self._name = file, name
        self.close = weakref.finalize(self, file.close) if is_own else lambda: None
        self._kept: deque[tuple[int, memoryview]] = deque(maxlen=_KEPT_RANGES)
        self._lock = threading.RLock()
        with foreign_errors(name):
            file.seek(0, os.SEEK_END)
            self._size = int(file.tell())

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> memoryview:
        start, stop, _ = span.indices(self._size)
        with self._lock:
            if (held := self._held(start, stop)) is None:
                held = self._request(start, min(max(stop, start + _LEAST_BYTES), self._size))
        return held[: stop - start]

    def find(self, text: bytes, start: int, stop: int) -> int:
        size = _LEAST_BYTES
        while start < stop:
            if (at := bytes(self[start : min(start + size + len(text), stop)]).find(text)) >= 0:
                return start + at
            start, size = start + size, min(2 * size, _SEARCH_BYTES)
        return -1

    def fetch(self, spans: Iterable[Span]) -> None:
        """Get spans that will be used soon, in few requests."""
        gap = min(self._size * _GAP_SHARE, _SEARCH_BYTES)
        with self._lock:
            merged: list[list[int]] = []
            for start, stop in sorted(span for span in spans if self._held(*span) is None):
                if merged and start - merged[-1][1] <= gap:
                    merged[-1][1] = max(merged[-1][1], stop)
                else:
                    merged.append([start, stop])
            for start, stop in merged:
                self._request(start, stop)

    def _held(self, start: int, stop: int) -> memoryview | None:
        for at, (first, data) in enumerate(self._kept):
            if first <= start and stop <= first + len(data):
                del self._kept[at]
                self._kept.appendleft((first, data))
                return data[start - first :]
        return None

    def _request(self, start: int, stop: int) -> memoryview:
        parts, at = [], start
        while at < stop:  # a read may come short
            with foreign_errors(self._name):
                part = self._read(at, stop)
            if not 0 < len(part or b"") <= stop - at:
                raise InputError(
                    f"cannot read {self._name}: {len(part or b''):,} bytes came for the {stop - at:,} at "
                    f"{at:,}. Did it change, or did the connection break?"
                )
            parts.append(part)
            at += len(part)
        self._kept.appendleft((start, memoryview(b"".join(parts))))
        while len(self._kept) > 1 and sum(len(data) for _, data in self._kept) > _KEPT_BYTES:
            self._kept.pop()
        return self._kept[0][1]

    def _read(self, start: int, stop: int) -> bytes:
        # Through its cache, a file of fsspec would read tens of megabytes ahead.
        if fetcher := getattr(getattr(self._file, "cache", None), "fetcher", None):
            return fetcher(start, stop)
        self._file.seek(start)
        return self._file.read(stop - start)


Readable = Buffer | memoryview | RangedFile


def view(data: Readable, start: int, stop: int) -> memoryview:
    return data[start:stop] if isinstance(data, RangedFile) else memoryview(data)[start:stop]


@contextmanager
def foreign_errors(name: str) -> Iterator[None]:
    """Each file system has errors of its own, with no common base."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist") from None
    except Exception as error:
        raise InputError(f"cannot read {name}: {str(error) or type(error).__name__}") from error


def is_url(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and bool(_URL.match(str(source)))


def local_path(source: object) -> Path | None:
    """Of a source that is named by its path."""
    is_path = isinstance(source, str | os.PathLike) and not is_url(source) and not hasattr(source, "fs")
    return Path(source) if is_path else None  # type: ignore[arg-type]


def name_of(source: object) -> str:
    if isinstance(source, str | Path) or is_url(source):
        return str(source)
    names = (getattr(source, attribute, None) for attribute in ("full_name", "name"))
    return next((name for name in names if isinstance(name, str)), "the stream")


def open_bytes(source: Source, storage_options: StorageOptions, mapped: bool) -> Buffer | RangedFile:
    """A `mapped` file is quicker. The other way uses bounded memory, and survives the file's being cut."""
    if isinstance(source, Buffer):
        return source
    if isinstance(source, Bytes):
        return bytes(source)
    if path := local_path(source):
        check_file(path)
        if not mapped:
            with reading(path):
                return RangedFile(path.open("rb", buffering=0), str(path), is_own=True)
        with reading(path), path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if file.peek(1) else b""
    name, given = name_of(source), source
    if is_url(source) or (
        hasattr(source, "fs") and not hasattr(source, "read")
    ):  # or what `fsspec.open` gives
        require(f"reading {name}", "fsspec")
        with foreign_errors(name):
            source = _open_url(source, storage_options)
    if not hasattr(source, "read") or isinstance(source, io.TextIOBase):
        raise InputError(
            f"a stream is bytes, a path, a URL or a file opened with 'rb', and not {type(source).__name__}"
        )
    opened: Any = source
    with foreign_errors(name):
        if not (hasattr(opened, "seek") and getattr(opened, "seekable", lambda: True)()):
            return bytes(opened.read())  # a pipe, or a server that gives no size
    return RangedFile(opened, name, is_own=source is not given)


def _open_url(source: Any, storage_options: StorageOptions) -> IO[bytes]:
    system, path = _file_system(str(source), storage_options) if is_url(source) else (source.fs, source.path)
    file = system.open(path, "rb")
    if getattr(file, "details", {}).get("type") == "directory":
        raise IsADirectoryError("it is a folder")
    file.fs = system  # as most have already: an archive closes once nothing refers to it
    return file


def list_url(url: str, deep: bool) -> list[str] | None:
    """The URLs of the files in a folder, or None if it is none."""
    require(f"reading {url}", "fsspec")
    with foreign_errors(url):
        system, path = _file_system(url, None)
        if not system.isdir(path):
            return None
        return [system.unstrip_protocol(each) for each in system.find(path, maxdepth=None if deep else 1)]


def _file_system(url: str, storage_options: StorageOptions) -> tuple[Any, str]:
    import fsspec  # which takes a while, and only a URL needs

    return fsspec.url_to_fs(url, **(storage_options or {}))
