"""`send` and `receive` as processes of their own, with a simulated link between them."""

import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from ..cli.console import warn
from ..cli.frames import CUBELINK
from ..common.base.readiness import start_reporting
from ..common.errors import LinkError
from ..ground.simulator.radio import Radio
from ..ground.simulator.relay import Relay
from ..ground.simulator.scenario import Scenario

Process = subprocess.Popen[str]
_STREAMS: dict[str, Any] = dict(stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, text=True, errors="replace")


def relay_between_processes(
    scenario: Scenario,
    radios: Sequence[Radio],
    files: list[Path],
    flags: dict[str, Any],
    folders: list[Path],
    figures: Sequence[Path | None],
    scratch: Path,
) -> float:
    """Run the downlink to its end, and return the seconds that it took. `flags` are for `send`."""
    threads = {"threads": flags["threads"]}
    with ExitStack() as stack:
        stations, addresses = [], []
        for number, (radio, folder) in enumerate(zip(radios, folders, strict=True)):
            places = {"bind": "tcp://127.0.0.1:*", "out": folder, "store": scratch / f"store-{number}"}
            places["figures"] = figures[number]
            station, ready = start_reporting([*CUBELINK, "receive", *_words(places | threads)], **_STREAMS)
            stations.append(stack.enter_context(_watched(radio.name, station)))
            if not ready:
                raise LinkError("a station could not start")
            addresses.append(ready.address)
        relay = stack.enter_context(Relay(radios, addresses))
        flags = flags | {"to": relay.addresses, "spool": scratch / "spool", "spool_size": scenario.spool_size}
        flags |= {"link_rate": scenario.link_rate, "fragment_size": scenario.fragment_size}
        command = [*CUBELINK, "send", *map(str, files), *_words(flags)]
        sender = stack.enter_context(_watched("onboard", subprocess.Popen(command, **_STREAMS)))
        relay.run(lambda: all(process.poll() is None for process in (sender, *stations)))
        if sender.poll():
            raise LinkError("the onboard side failed")
        for station in stations:
            station.terminate()  # it brings its files up to date first
        if any([station.wait() for station in stations]):
            raise LinkError("a station failed")
    return relay.now


def _words(flags: dict[str, Any]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}" + ("" if item is True else f"={item}")
        for name, value in flags.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


@contextmanager
def _watched(name: str, process: Process) -> Iterator[Process]:
    """Pass on what a process says, and kill it if it outlives the block."""

    def pass_on() -> None:
        for line in process.stderr or ():
            warn(f"{name}: {line.rstrip()}")

    with process:
        reader = threading.Thread(target=pass_on, daemon=True)
        reader.start()
        try:
            yield process
        finally:
            process.kill()
            reader.join()
