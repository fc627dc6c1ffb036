"""Timing codecs against each other."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...ground import decode
from ...onboard import encode

Name = TypeVar("Name")
Clock = Callable[[], float]


class Codec(NamedTuple):
    """A codec that is set up for one cube, and has coded it once."""

    name: str
    encode: Callable[[], Any]
    decode: Callable[[], Any]
    size: int  # bytes


class Seconds(NamedTuple):
    encode: float
    decode: float


def cubelink_codec(cube: np.ndarray, threads: int | None = 1, **options: Any) -> Codec:
    """`options` are those of `encode`."""
    job = partial(encode, cube, threads=threads, **options)
    stream = job()
    return Codec("cubelink", job, partial(decode, stream, threads=threads), len(stream))


def best_of(
    rounds: int, jobs: Mapping[Name, Callable[[], object]], clock: Clock = time.perf_counter
) -> dict[Name, float]:
    """Each job's least seconds, with one more round to warm up. They take turns, to meet the same load."""
    seconds = dict.fromkeys(jobs, math.inf)
    for _ in range(1 + rounds):
        for name, job in jobs.items():
            start = clock()
            job()
            seconds[name] = min(seconds[name], clock() - start)
    return seconds


def race(codecs: Sequence[Codec], rounds: int, clock: Clock = time.perf_counter) -> list[Seconds]:
    jobs = [job for codec in codecs for job in (codec.encode, codec.decode)]
    seconds = list(best_of(rounds, dict(enumerate(jobs)), clock).values())
    return list(map(Seconds, seconds[::2], seconds[1::2]))
