"""Fixtures for the link: its two sides on the simulated clock, and as processes."""

import subprocess
import sys
import threading
import time
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import pytest

from cubelink.common.base.readiness import start_reporting
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import open_scene
from cubelink.common.link import messages
from cubelink.common.zeromq.keys import read_key_pair, write_key_pair
from cubelink.ground.publish.names import open_store
from cubelink.ground.publish.publisher import Publisher
from cubelink.ground.simulator.radio import radios_of
from cubelink.ground.simulator.scenario import Scenario
from cubelink.ground.simulator.simulation import Simulation
from cubelink.ground.station.receiver import Station
from cubelink.onboard import Settings
from cubelink.onboard.ingest.ingest import Intake
from cubelink.onboard.sender.pacing import LinkSettings
from cubelink.onboard.sender.sender import Sender
from cubelink.onboard.service.simulated import SimulatedSpacecraft
from cubelink.onboard.spool.spool import Spool, WhenFull

# It only keeps a broken test from hanging. Upsampling gives way to all else, so on a busy machine it crawls.
PATIENCE = 200


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


@pytest.fixture
def until():
    return wait_until


@pytest.fixture
def save(tmp_path):
    """Write a cube as .npy, under a name that may have folders in it."""

    def write(cube, name="scene"):
        path = tmp_path / f"{name}.npy"
        path.parent.mkdir(exist_ok=True)
        np.save(path, cube)
        return path

    return write


@pytest.fixture
def read(tmp_path):
    return lambda path: open_scene(tmp_path / path).cube


@pytest.fixture(scope="session")
def long_cube(pines):
    """Three segments, and over a megabyte when coded."""
    return np.pad(pines[:, :140, 20:22], ((0, 5900 - 145), (0, 0), (0, 0)), mode="symmetric")


@pytest.fixture
def keys(tmp_path):
    return {name: read_key_pair(write_key_pair(tmp_path / name)[1]) for name in ("ground", "sat", "stranger")}


class Process:
    """A cubelink process. A station is waited for until it listens."""

    def __init__(self, folder, arguments):
        command = [sys.executable, "-m", "cubelink.cli", *map(str, arguments)]
        options = dict(cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if arguments[0] == "receive":
            self._process, ready = start_reporting(command, **options)
            self.address, self.page = (ready.address, ready.page) if ready else (None, None)
        else:
            self._process = subprocess.Popen(command, **options)
        self.output = ""
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def __getattr__(self, name):
        return getattr(self._process, name)

    def close(self):
        with self._process:
            self.kill()
            self._reader.join()

    def _read(self):
        for line in self.stdout:
            self.output += line.decode()

    def says(self, text):
        wait_until(lambda: text in self.output or not self._reader.is_alive())
        assert text in self.output

    def ends(self, status=0):
        self.wait(PATIENCE)
        self._reader.join()
        assert "Traceback" not in self.output
        assert self.returncode == status, self.output

    def stop(self, status=0):
        self.terminate()
        self.ends(status)

    def crash(self):
        self.kill()
        self.ends(-9)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start `cubelink` in the test's folder. Default spools go there too."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(closing(Process(tmp_path, arguments)))


@pytest.fixture
def station(start):
    """Start a station on loopback, by default on a free port, and wait until it listens."""

    def run(*arguments, out="out", bind="tcp://127.0.0.1:*"):
        process = start("receive", "--out", out, "--bind", bind, *arguments)
        assert process.address, process.ends()
        return process

    return run


class Downlink(ExitStack):
    """Both sides on the simulated clock. `sent` has the time, station and message of all that was sent."""

    def __init__(
        self,
        folder: Path,
        files,
        limit=10**9,
        priority=(),
        coding=None,
        model=None,
        layers=(),
        options=None,
        when_full=WhenFull.WAIT,
        **scenario,
    ):
        super().__init__()
        self.options, self.when_full = options, when_full
        self.folder, self.files, self.limit, self.priority = folder, files, limit, priority
        self.settings = Settings(Fidelity.of(**coding or {}), model=model, threads=1, layers=layers)
        self.scenario = Scenario(**{"link_rate": 1e6, "delay": 0.01} | scenario)
        self.radios, self.sent, self.arrivals, self.publications = radios_of(self.scenario), [], [], []
        self.fullest = 0  # the most bytes that the spool has held
        self.stores = [self.enter_context(closing(open_store(folder / radio.name))) for radio in self.radios]
        self.simulation = Simulation(self._boot(), list(map(Station, self.stores)), self.radios)
        self.run = self.simulation.run

    def _boot(self):
        self.spool = self.enter_context(
            closing(Spool(self.folder / "spool", self.limit, self.priority, self.when_full))
        )
        names, link = [radio.name for radio in self.radios], LinkSettings(self.scenario.link_rate)
        self.sender = Sender(self.spool, names, link, self.arrivals.append, len(self.sent))
        self.intake = Intake(self.spool, self.settings, self.options)
        spacecraft = SimulatedSpacecraft(self.sender, self.intake, [(0, file) for file in self.files])

        def next_message(number, now):
            self.fullest = max(self.fullest, self.spool.disk.size)
            if data := self.sender.next_message(number, now):
                self.sent.append((now, number, messages.unpack(data)))
            return data

        spacecraft.next_message = next_message
        return spacecraft

    def restart_sender(self):
        self.spool.close()
        self.simulation.spacecraft = self._boot()

    def restart_station(self):
        self.stores[0].close()
        self.stores[0] = self.enter_context(closing(open_store(self.stores[0].out)))
        self.simulation.stations[0] = Station(self.stores[0])

    def publish(self):
        for store in self.stores:
            assert Publisher(store, 1, self.publications.append).flush(self.simulation.now)

    def finish(self):
        assert self.run(self.simulation.now + 5000)
        self.publish()

    def packets_in_order(self):
        """The name and layer of each packet, in the order that they were first sent."""
        self.run(1)
        scenes = dict(self.spool.scenes)
        self.finish()
        packets = [scenes[each.scene].within(each.offset, each.offset + 1)[0] for each in self.fragments()]
        return [(packet.scene.name, packet.key.layer) for packet in dict.fromkeys(packets)]

    def fragments(self):
        return [message for _, _, message in self.sent if isinstance(message, messages.Fragment)]


@pytest.fixture
def downlink(tmp_path):
    with ExitStack() as stack:
        yield lambda files, **options: stack.enter_context(Downlink(tmp_path, files, **options))
