"""Finding the whole packets among the bytes that a station holds of a scene."""

import mmap
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...common.base.outputs import Output
from ...common.container.packets import MAGIC, Key, locate
from ...common.link.ranges import Ranges


class Place(NamedTuple):
    key: Key
    start: int
    stop: int


def mapped(path: Path, start: int, stop: int) -> mmap.mmap:
    """A span of a file, and the few bytes before it that a map's alignment brings along."""
    start -= start % mmap.ALLOCATIONGRANULARITY
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), stop - start, access=mmap.ACCESS_READ, offset=start)


def whole_packets(path: Path, held: Ranges) -> Iterator[Place]:
    """In the order of their bytes."""
    for start, stop in held:
        buffer = mapped(path, start, stop)
        origin = stop - len(buffer)
        at = start - origin
        while at >= 0:
            if found := locate(buffer, at):
                yield Place(found.key, origin + found.start, origin + found.end)
                at = found.end
            else:  # the run starts or ends within a packet
                at = buffer.find(MAGIC, at + 1)


def uncache(path: Path, stop: int = 0) -> None:
    """Let the system reuse the memory that holds a file, up to an offset. That is far cheaper than new."""
    if hasattr(os, "posix_fadvise"):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, stop, os.POSIX_FADV_DONTNEED)


def uncache_draft(output: Output) -> None:
    uncache(output._draft)
