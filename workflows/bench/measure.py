"""A scene's figures in each mode, on one core and on all."""

import math
import platform
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_name
from threadpoolctl import threadpool_info, threadpool_limits

from ...common.base.log import log
from ...common.base.threads import count_threads
from ...common.cube.scene import Scene
from ...common.errors import OptionError
from ...common.fidelity import Fidelity, Mode
from ...ground.compare import compare
from ...ground.metrics.rate_distortion import usual_bounds
from ...ground.metrics.throughput import Speed, Throughput
from .processes import run_processes
from .timing import Codec, Seconds, cubelink_codec, race

_TIMED_VALUES, _FEWEST_ROUNDS, _MOST_ROUNDS = 1 << 25, 2, 8


def describe_machine() -> dict[str, Any]:
    blas = (pool for pool in threadpool_info() if pool["user_api"] == "blas")
    return {
        "cubelink": version("cubelink"),
        "system": f"{platform.system()} {platform.machine()}",
        "processor": get_host_cpu_name(),
        "cores": count_threads(None),
        "blas": next(
            (f"{pool['internal_api']} {pool.get('architecture', '')}".strip() for pool in blas), None
        ),
    }


def has_peers() -> bool:
    return find_spec("imagecodecs") is not None


def usual_fidelities(scene: Scene) -> list[Fidelity]:
    """One of each mode."""
    bounded = [Fidelity.of(max_error=bound) for bound in usual_bounds(scene)[:2][-1:]]
    others = {"within_noise": 0.5, "rate": 0.5, "snr": 45, "sampling_rate": 0.2}
    return [Fidelity(), *bounded, *(Fidelity(Mode(mode), (value,)) for mode, value in others.items())]


def bench(
    name: str,
    scene: Scene,
    fidelities: Sequence[Fidelity],
    threads: Sequence[int],
    effort: str = "fast",
    scratch: Path | None = None,
) -> Iterator[list[Throughput]]:
    """For each fidelity and count of threads, our figures, and then on one thread those of any peer."""
    cube = np.ascontiguousarray(scene.cube, scene.cube.dtype.newbyteorder("="))
    scene = replace(scene, cube=cube)
    rounds = min(max(_TIMED_VALUES // cube.size, _FEWEST_ROUNDS), _MOST_ROUNDS)
    for fidelity in fidelities:
        mode = {str(fidelity.mode): fidelity.value} if fidelity.values else {}
        options = mode | {"effort": effort, "nodata": scene.nodata}
        for count in threads:
            with threadpool_limits(1):  # or a peer's BLAS would take every core
                try:
                    ours = cubelink_codec(cube, count, **options)
                except OptionError as error:  # a rate that is too low for this scene
                    log.warning(f"cubelink: {fidelity} is left out: {error}")
                    break
                codecs = [ours, *(_peers(cube, fidelity, ours) if count == 1 else [])]
                times = race(codecs, rounds)
            first, *peers = (
                _throughput(name, scene, fidelity, count, *pair) for pair in zip(codecs, times, strict=True)
            )
            seconds, peaks = run_processes(cube, ours.encode(), options, count, scratch)
            yield [replace(first, link=Speed.of(cube.shape, seconds), peak_bytes=peaks), *peers]


def _peers(cube: np.ndarray, fidelity: Fidelity, ours: Codec) -> list[Codec]:
    if not has_peers() or cube.itemsize > 2 or fidelity.mode not in (Mode.LOSSLESS, Mode.RATE, Mode.SNR):
        return []
    from .peers import KltHtj2k, jpeg_ls, mean_squared_error

    if fidelity.mode == Mode.LOSSLESS:
        return [jpeg_ls(cube)]
    peer = KltHtj2k(cube).tuned(mean_squared_error(cube, ours.decode()))
    return [peer] if peer else []


def _throughput(
    name: str, scene: Scene, fidelity: Fidelity, threads: int, codec: Codec, seconds: Seconds
) -> Throughput:
    cube = scene.cube
    # The lossless peer is timed on differences of bands, and so gives no cube back.
    result = compare(scene, rebuilt) if isinstance(rebuilt := codec.decode(), np.ndarray) else None
    return Throughput(
        cube=name,
        shape=cube.shape,
        codec=codec.name,
        mode=str(fidelity.mode),
        value=fidelity.value,
        threads=threads,
        bytes=codec.size,
        rate=8 * codec.size / cube.size,
        ratio=cube.nbytes / codec.size,
        snr=result.snr if result else math.inf,
        max_error=result.max_error if result else 0,
        encode=Speed.of(cube.shape, seconds.encode),
        decode=Speed.of(cube.shape, seconds.decode),
    )
