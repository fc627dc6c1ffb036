"""Files that appear whole or not at all, and are on the disk once they do."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from ..errors import OutputError
from .buffers import Bytes

_SYNC_BYTES = 32 << 20
_Item = TypeVar("_Item")


class Output:
    """A file being written under a hidden name. The disk catches up in the background."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        # One name for each target, so that the next run clears what a killed one left.
        self._draft = self.path.with_name(f".{self.path.name}.part")
        self._draft.unlink(missing_ok=True)
        self._file = self._draft.open("xb")
        self._identity = os.fstat(self._file.fileno())
        self._syncer = ThreadPoolExecutor(1)
        self._sync: Future[None] | None = None
        self._unsynced = 0

    @property
    def draft(self) -> Path:
        """For a library that writes the file itself, in place."""
        return self._draft

    @contextmanager
    def writing(self, *errors: type[Exception]) -> Iterator[None]:
        """Turn such a library's errors into ours."""
        try:
            yield
        except errors as error:
            raise OutputError(f"cannot write {self.path}: {error.__cause__ or error}") from None

    def write(self, data: Bytes, at: int | None = None) -> None:
        """Write at an offset, or else where the last write ended."""
        if at is not None:
            self._file.seek(at)
        self._unsynced += self._file.write(data)
        if self._unsynced >= _SYNC_BYTES and (self._sync is None or self._sync.done()):
            self._await_sync()
            self._sync = self._syncer.submit(os.fsync, self._file.fileno())
            self._unsynced = 0

    def drop_cache(self) -> None:
        drop_cache(self._draft)

    def _await_sync(self) -> None:
        if self._sync:
            self._sync.result()  # the system reports a failed write to one fsync only

    def _is_ours(self) -> bool:
        return self._draft.exists() and os.path.samestat(self._draft.stat(), self._identity)

    def _finish(self) -> None:
        self._file.flush()
        self._await_sync()
        os.fsync(self._file.fileno())
        self._file.close()
        if not self._is_ours():
            raise OutputError(f"another process is writing {self.path} too")

    def _discard(self) -> None:
        self._syncer.shutdown()
        with suppress(OSError):  # the error that led here is the one to report
            self._file.close()
        if self._is_ours():
            self._draft.unlink()


@contextmanager
def atomic_outputs(
    paths: Sequence[Path], *, force: bool = False, inputs: Iterable[Path] = ()
) -> Iterator[list[Output]]:
    """An output for each path. They take their names, in this order, once the block has ended well.

    Put a header last: it then never stands beside the data of another cube, even after a crash.
    """
    check_targets(paths, force=force, inputs=inputs)
    try:
        with ExitStack() as stack:
            outputs = []
            for path in paths:
                outputs.append(Output(path))
                stack.callback(outputs[-1]._discard)
            yield outputs
            for output in outputs:
                output._finish()
            check_targets(paths, force=force)
            if len(outputs) > 1:
                outputs[-1].path.unlink(missing_ok=True)
            for output in outputs:
                output._draft.replace(output.path)
            for folder in {output.path.parent for output in outputs}:
                sync_folder(folder)
    except OSError as error:
        raise OutputError(f"cannot write {paths[-1]}: {error.strerror or error}") from error


def write_file(path: Path, data: Bytes, *, force: bool = False, inputs: Iterable[Path] = ()) -> None:
    with atomic_outputs([path], force=force, inputs=inputs) as (output,):
        output.write(data)


def write_behind(items: Iterable[_Item], write: Callable[[_Item], None]) -> None:
    """Write each item on another thread while the next is being made."""
    writing: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        for item in items:
            if writing:
                writing.result()
            writing = writer.submit(write, item)
        if writing:
            writing.result()


def check_targets(paths: Sequence[Path], *, force: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Refuse what `atomic_outputs` would, so that it can be asked before long work."""
    inputs = [source for source in inputs if os.path.exists(source)]
    for path in paths:
        if not os.path.isdir(path.parent):
            raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
        if os.path.exists(path) and not os.path.isfile(path):
            raise OutputError(f"cannot write {path}: it is a folder or a device. Name a file.")
        if os.path.exists(path) and any(map(path.samefile, inputs)):
            raise OutputError(f"{path} is an input, and is never replaced. Choose another name.")
    for path in reversed(paths):
        if os.path.exists(path) and not force:
            raise OutputError(f"{path} exists. Choose another name, or replace it with --force.")


def check_room(path: Path, size: int) -> None:
    if os.path.isdir(path.parent) and size > (free := shutil.disk_usage(path.parent).free):
        raise OutputError(f"cannot write {path}: it needs {size:,} bytes, and the disk has {free:,} free")


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable."""
    if os.name == "posix":  # Windows cannot open a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def drop_cache(path: Path, stop: int = 0) -> None:
    """Let the system reuse the memory that holds a file, up to an offset. That is far cheaper than new."""
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, stop, os.POSIX_FADV_DONTNEED)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """The system's error for a failed write, such as a full disk, names no file. Give it this one."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
