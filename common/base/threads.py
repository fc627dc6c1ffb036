"""Work on several cores. Kernels release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from numbers import Integral
from typing import Any, TypeVar

from ..errors import OptionError

Result = TypeVar("Result")
MAX_THREADS = 1024


def count_threads(threads: int | None) -> int:
    """None is every core that this process may use."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not isinstance(threads, Integral) or not 1 <= threads <= MAX_THREADS:
        raise OptionError(
            f"threads must be a whole number from 1 to {MAX_THREADS}, and {threads!r} was given"
        )
    return int(threads)


class Workers(ThreadPoolExecutor):
    def __init__(self, threads: int | None) -> None:
        self.count = count_threads(threads)
        super().__init__(self.count, "cubelink")

    def stream(self, work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
        """Results in order. Only a few are made ahead, so memory stays flat."""
        if self.count == 1:
            yield from map(work, items)
            return
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(self.submit(work, item))
            if len(waiting) > self.count + 1:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def all(self, work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        items = list(items)
        return list(map(work, items) if self.count == 1 or len(items) == 1 else self.map(work, items))
