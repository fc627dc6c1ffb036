"""`send` and `receive` as processes of their own, with a simulated link between them."""

import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from subprocess import DEVNULL, PIPE
from typing import Any

from ..common.base.log import log
from ..common.base.readiness import CUBELINK, start_reporting
from ..common.errors import LinkError
from ..ground.simulator.relay import Relay
from .mission import Mission, Timing

Process = subprocess.Popen[str]
_STREAMS: dict[str, Any] = dict(stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE, text=True, errors="replace")
_INCOMPLETE = 3  # the status of a sender that has given up part of a scene


def run_in_processes(mission: Mission, flags: dict[str, Any]) -> Timing:
    """Run the downlink to its end. `flags` tell `send` what the mission's settings and options are."""
    scenario = mission.scenario
    with ExitStack() as stack:
        stations, addresses = [], []
        for number, (radio, folder) in enumerate(zip(mission.radios, mission.folders, strict=True)):
            places = {"out": folder, "store": mission.store(number), "figures": mission.figures[number]}
            station, address = stack.enter_context(
                started_station(radio.name, places | {"threads": mission.settings.threads})
            )
            stations.append(station)
            addresses.append(address)
        relay = stack.enter_context(Relay(mission.radios, addresses))
        flags = flags | {"to": relay.addresses, "spool": mission.spool, "priority": mission.priority}
        flags |= {
            key: getattr(scenario, key) for key in ("spool_size", "when_full", "link_rate", "fragment_size")
        }
        command = [*CUBELINK, "send", *(str(path) for _, path in mission.acquisitions), *_words(flags)]
        sender = stack.enter_context(_watched("onboard", subprocess.Popen(command, **_STREAMS)))
        relay.run(
            lambda: relay.now < scenario.duration and all(each.poll() is None for each in (sender, *stations))
        )
        ended_at = time.monotonic()
        if sender.poll() not in (None, 0, _INCOMPLETE):
            raise LinkError("the onboard side failed")
        for station in stations:
            station.terminate()  # it brings its files up to date first
        if any([station.wait() for station in stations]):
            raise LinkError("a station failed")
        return Timing(relay.now, relay.now + time.monotonic() - ended_at)


@contextmanager
def started_station(name: str, flags: dict[str, Any]) -> Iterator[tuple[Process, str]]:
    """`receive` on a free port of loopback, and its address."""
    process, ready = start_reporting(
        [*CUBELINK, "receive", "--bind=tcp://127.0.0.1:*", *_words(flags)], **_STREAMS
    )
    with _watched(name, process):
        if not ready:
            raise LinkError("a station could not start")
        yield process, ready.address


def _words(flags: dict[str, Any]) -> list[str]:
    return [
        f"--{name.replace('_', '-')}" + ("" if item is True else f"={item}")
        for name, value in flags.items()
        for item in (value if isinstance(value, list) else [value])
        if item is not None
    ]


@contextmanager
def _watched(name: str, process: Process) -> Iterator[Process]:
    """Log what a process says, and kill it if it outlives the block."""

    def pass_on() -> None:
        for line in process.stderr or ():
            log.info("%s: %s", name, line.rstrip())

    with process:
        reader = threading.Thread(target=pass_on, daemon=True)
        reader.start()
        try:
            yield process
        finally:
            process.kill()
            reader.join()
