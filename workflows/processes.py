"""`send` and `receive` as processes of their own, with a simulated link between them."""

import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from queue import Queue
from subprocess import DEVNULL, PIPE
from typing import Any

from ..cli.console import warn
from ..cli.frames import CUBELINK
from ..cli.receive import LISTENING
from ..common.errors import LinkError
from ..ground.simulator.radio import Radio
from ..ground.simulator.relay import Relay
from ..ground.simulator.scenario import Scenario

Process = subprocess.Popen[str]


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
            station, said = stack.enter_context(_started(radio.name, ["receive", *_words(places | threads)]))
            stations.append(station)
            addresses.append(said)
        listening = [address.get() for address in addresses]
        if not all(listening):
            raise LinkError("a station could not start")
        relay = stack.enter_context(Relay(radios, listening))
        flags = flags | {"to": relay.addresses, "spool": scratch / "spool", "spool_size": scenario.spool_size}
        flags |= {"link_rate": scenario.link_rate, "fragment_size": scenario.fragment_size}
        sender, _ = stack.enter_context(_started("onboard", ["send", *map(str, files), *_words(flags)]))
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
def _started(name: str, arguments: list[str]) -> Iterator[tuple[Process, Queue[str]]]:
    """A cubelink process, and a queue for the address that it listens on, or for "" if it ends first."""
    address: Queue[str] = Queue()
    with subprocess.Popen(
        [*CUBELINK, *arguments], stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, text=True, errors="replace"
    ) as process:

        def pass_on() -> None:
            for line in process.stderr or ():
                warn(f"{name}: {line.rstrip()}")
                if line.startswith(LISTENING):
                    address.put(line.removeprefix(LISTENING).strip())
            address.put("")

        reader = threading.Thread(target=pass_on, daemon=True)
        reader.start()
        try:
            yield process, address
        finally:
            process.kill()
            reader.join()
