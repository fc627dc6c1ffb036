"""`send` and `receive` as processes on loopback, for the link's benchmarks. Linux only."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from cubelink.common.base.readiness import CUBELINK, start_reporting


@contextmanager
def running(*arguments: object, core: int | None = None) -> Iterator[subprocess.Popen]:
    """A cubelink process, which is killed if it outlives the block.

    A station has its `address` and `page`.
    """
    pin = None if core is None else lambda: os.sched_setaffinity(0, {sorted(os.sched_getaffinity(0))[core]})
    command = [*CUBELINK, *map(str, arguments)]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    options = {"text": True, "preexec_fn": pin, **streams}
    if arguments[0] == "receive":
        process, ready = start_reporting(command, **options)
        if not ready:
            raise SystemExit(f"the station did not start: {process.communicate()[1]}")
        process.address, process.page = ready.address, ready.page
    else:
        process = subprocess.Popen(command, **options)
    with process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def finish(*processes: subprocess.Popen) -> None:
    for process in processes:
        errors = process.communicate(timeout=600)[1]
        if process.returncode:
            raise SystemExit(f"{' '.join(process.args)} ended with {process.returncode}:\n{errors}")
