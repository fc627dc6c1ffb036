"""What only real processes show: the memory of the commands, and the speed of the link."""

import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import psutil

from ...common.base.readiness import CUBELINK, start_reporting
from ...common.errors import CubelinkError
from ...common.formats.envi import Layout, format_header

Process = subprocess.Popen[Any]
_PAUSE_SECONDS = 0.005  # between two readings of memory
_LINK_VALUES, _MOST_SCENES = 1 << 25, 16  # a small cube is sent several times, or only latency would show


class ProcessFigures(NamedTuple):
    link_seconds: float  # for each cube
    peak_bytes: dict[str, int]  # by command


def peak_memory(processes: Sequence[Process], is_done: Callable[[], bool] = bool) -> list[int]:
    """The most resident bytes that no file backs, of each, until `is_done`, all end or one fails."""
    watched, peaks = [psutil.Process(process.pid) for process in processes], [0] * len(processes)
    while not is_done() and None in (ends := [process.poll() for process in processes]) and not any(ends):
        for at, process in enumerate(watched):
            with suppress(psutil.NoSuchProcess):
                memory = process.memory_info()
                peaks[at] = max(peaks[at], memory.rss - getattr(memory, "shared", 0))  # only Linux tells
        time.sleep(_PAUSE_SECONDS)
    return peaks


def run_processes(
    cube: np.ndarray, stream: bytes, options: dict[str, Any], threads: int, scratch: Path | None
) -> ProcessFigures:
    """`options` are those of `encode`, and `stream` is what they give."""
    cube = cube.astype(np.promote_types(cube.dtype, "u1"), copy=False)  # ENVI has no int8
    coding = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value is not None]
    with TemporaryDirectory(prefix="cubelink-bench-", dir=scratch) as name:
        folder, (lines, samples, bands) = Path(name), cube.shape
        (folder / "in.hdr").write_bytes(format_header(Layout((lines, samples, bands), cube.dtype, "bip"), {}))
        (folder / "in.clk").write_bytes(stream)
        cube.tofile(folder / "in.img")
        commands = _Commands(folder, threads)
        with (
            commands.running("encode", "in.hdr", "out.clk", *coding) as encoder,
            commands.running("decode", "in.clk", "out.npy") as decoder,
        ):
            peaks = commands.watch([encoder, decoder])
        seconds, link_peaks = _downlink(commands, cube, coding)
    names = "encode", "decode", "send", "receive"
    return ProcessFigures(seconds, dict(zip(names, peaks + link_peaks, strict=True)))


class _Commands:
    def __init__(self, folder: Path, threads: int) -> None:
        self._folder, self._threads, self._log = folder, threads, folder / "log"
        self.address = ""  # of the last station

    @contextmanager
    def running(self, *words: str, **streams: Any) -> Iterator[Process]:
        command = [*CUBELINK, *words, f"--threads={self._threads}"]
        with self._log.open("ab") as log:
            options: dict[str, Any] = (
                dict(cwd=self._folder, stdin=DEVNULL, stdout=DEVNULL, stderr=log) | streams
            )
            if words[0] == "receive":
                process, ready = start_reporting(command, **options)
                self.address = ready.address if ready else self.fail()
            else:
                process = subprocess.Popen(command, **options)
        with suppress(BrokenPipeError), process:
            try:
                yield process
            finally:
                process.kill()

    def watch(self, processes: list[Process], is_done: Callable[[], bool] = bool) -> list[int]:
        peaks = peak_memory(processes, is_done)
        return self.fail() if any(process.poll() for process in processes) else peaks

    def fail(self) -> Any:
        said = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise CubelinkError(f"a command of the benchmark failed: {said.removeprefix('cubelink: ')}")


def _downlink(commands: _Commands, cube: np.ndarray, coding: list[str]) -> tuple[float, list[int]]:
    """From a cube's first byte on the sender's input until the station has written it, once both are warm."""
    with ThreadPoolExecutor(1) as instrument, ExitStack() as stack:
        receive = commands.running("receive", "--out=station", "--bind=tcp://127.0.0.1:*", stdout=PIPE)
        station = stack.enter_context(receive)
        words = "send", "-", "--header=in.hdr", "--spool=spool", f"--to={commands.address}", *coding
        sender = stack.enter_context(commands.running(*words, stdin=PIPE))

        def deliver(scenes: int) -> float:
            assert sender.stdin and station.stdout
            start = time.perf_counter()
            sender.stdin.writelines([cube.data.cast("B")] * scenes)
            sender.stdin.flush()
            for _ in range(scenes):
                station.stdout.readline()  # it names each cube that it has written
            return (time.perf_counter() - start) / scenes

        instrument.submit(deliver, 1)
        timed = instrument.submit(deliver, min(-(-_LINK_VALUES // cube.size), _MOST_SCENES))
        peaks = commands.watch([sender, station], timed.done)
        return timed.result(), peaks
