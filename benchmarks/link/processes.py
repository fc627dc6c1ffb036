"""`send` and `receive` as processes on loopback, for the link's benchmarks. Linux only."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from benchmarks.flightline import CUBELINK


@contextmanager
def running(*arguments: object, core: int | None = None) -> Iterator[psutil.Popen]:
    """A cubelink process, which is killed if it outlives the block."""
    pin = None if core is None else lambda: os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[core]})
    command = [*CUBELINK, *map(str, arguments)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with psutil.Popen(command, text=True, preexec_fn=pin, **streams) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def address_of(station: psutil.Popen) -> str:
    """Waits until it listens."""
    line = station.stderr.readline()
    if not line.startswith("listening on "):
        raise SystemExit(f"the station did not start: {line}")
    return line.split()[-1]


def finish(*processes: psutil.Popen) -> None:
    for process in processes:
        errors = process.communicate(timeout=600)[1]
        if process.returncode:
            raise SystemExit(f"{' '.join(process.args)} ended with {process.returncode}:\n{errors}")
