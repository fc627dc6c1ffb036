"""Seeded fault schedules on the simulated clock. Every cube must equal a local encode and decode.

A schedule draws the scenes, their fidelity and any companion frames, one to three stations with their
passes, a channel that loses, damages, repeats and reorders, a spool size, and restarts of either side.
"""

import argparse
import logging
import random
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from cubelink.common.container.frames import CameraInfo
from cubelink.common.container.packets import Kind, scan
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import open_scene
from cubelink.common.link import messages
from cubelink.common.sample import sample_path
from cubelink.ground import Stream, decode
from cubelink.ground.publish.names import open_store
from cubelink.ground.publish.publisher import Publisher
from cubelink.ground.simulator.radio import Radio, radios_of
from cubelink.ground.simulator.scenario import Scenario
from cubelink.ground.simulator.simulation import Simulation
from cubelink.ground.station.receiver import Station
from cubelink.ground.station.store import Store
from cubelink.onboard import Settings, encode
from cubelink.onboard.ingest.frames import Attachment
from cubelink.onboard.ingest.ingest import Intake
from cubelink.onboard.ingest.sources import FileOptions
from cubelink.onboard.sender.pacing import LinkSettings
from cubelink.onboard.sender.sender import Sender
from cubelink.onboard.service.simulated import SimulatedSpacecraft
from cubelink.onboard.spool.spool import Spool

FIDELITIES = ({}, {}, {"max_error": 4}, {"rate": 4.0}, {"snr": 40})
# One strip, several strips, and two segments.
SHAPES = ((33, 17, 12), (40, 40, 30), (70, 21, 6), (260, 140, 2), (3000, 140, 1))
FRAME = "{name}.jpg"


@cache
def cube_of(shape: tuple[int, int, int], first_band: int) -> np.ndarray:
    tile = open_scene(sample_path()).cube[: shape[0], : shape[1], first_band : first_band + shape[2]]
    return np.pad(tile, ((0, shape[0] - len(tile)), (0, 0), (0, 0)), mode="symmetric")


def draw_cubes(draw: random.Random, folder: Path) -> dict[Path, np.ndarray]:
    """Some of them have the same name."""
    cubes = {}
    for number, first_band in enumerate(draw.sample(range(0, 80, 10), draw.randint(1, 4))):
        path = folder / f"in-{number}" / f"{draw.choice('aabc')}.npy"
        path.parent.mkdir()
        cubes[path] = cube_of(draw.choices(SHAPES, (3, 3, 3, 2, 1))[0], first_band)
        np.save(path, cubes[path])
    return cubes


def draw_frames(draw: random.Random, cubes: list[Path]) -> list[bytes]:
    """One beside each cube, or none at all. The link reads no more of an image than its first bytes."""
    frames = [b"\xff\xd8" + draw.randbytes(draw.choice((300, 9000, 40_000))) for _ in cubes]
    if draw.random() < 0.6:
        return []
    for cube, frame in zip(cubes, frames, strict=True):
        cube.with_suffix(".jpg").write_bytes(frame)
    return frames


def check_outputs(
    cubes: list[np.ndarray], frames: list[bytes], fidelity: dict[str, float], stations: list[Path]
) -> None:
    """Each station's share must decode alone, and the shares must merge into the local result."""
    arrived = [path.read_bytes() for folder in stations for path in folder.glob("frames/*.jpg")]
    assert set(arrived) == set(frames), "a frame is missing, or differs"
    assert len(stations) > 1 or len(arrived) == len(frames), "a frame is there twice"
    shares = defaultdict(list)
    for path in (path for folder in stations for path in folder.glob("*.clk")):
        shares[Stream(path).header.shape].append(path)
        if any(run.layers for run in Stream(path).coverage()):
            Stream(path).read(partial=True)
        if path.with_suffix(".hdr").exists() == path.with_suffix(".partial.hdr").exists():
            assert len(stations) > 1 and not path.with_suffix(".hdr").exists(), f"{path} has no cube, or two"
    if len(stations) == 1:
        assert sum(map(len, shares.values())) == len(cubes), "a scene is missing, or is there twice"
    for cube in cubes:
        data = encode(cube, **fidelity)
        own = [path for path in shares[cube.shape] if _is_part(_cube_packets(path), data)]
        assert own and np.array_equal(Stream(*own).read(), decode(data)), "a cube differs"
        if len(stations) == 1:
            assert list(map(_cube_packets, own)) == [_packets(data)], "a stream differs"
            assert np.array_equal(open_scene(own[0].with_suffix(".hdr")).cube, decode(data)), "a file differs"


def _is_part(packets: list[bytes], data: bytes) -> bool:
    """A header alone could be that of any cube of its shape."""
    return len(packets) > 1 and all(packet in data for packet in packets)


def _cube_packets(path: Path) -> list[bytes]:
    share = path.read_bytes()
    return _packets(share)


def _packets(data: bytes) -> list[bytes]:
    apart = Kind.FRAME, Kind.PARITY, Kind.INDEX
    return [data[packet.start : packet.end] for packet in scan(data) if packet.key.kind not in apart]


def draw_scenario(draw: random.Random, seed: int) -> Scenario:
    def sometimes(*values: float) -> float:
        return draw.choice([0.0, *values])

    passes = {}
    for station in range(draw.choice((1, 1, 2, 3))):
        start = draw.uniform(0, 40)
        passes[f"station-{station}"] = [(start, start + draw.uniform(2.5, 12))]
    return Scenario(
        seed=seed,
        link_rate=draw.choice((1e5, 3e5, 2e6, None)),
        uplink_rate=draw.choice((4800, 64e3, None)),
        delay=sometimes(0.02, 0.3),
        jitter=sometimes(0, 0.01, 0.3),
        loss=sometimes(0.05, 0.3),
        burst_loss=sometimes(0, 0.1),
        burst_length=draw.choice((5, 50)),
        bit_error_rate=sometimes(0, 1e-5, 1e-4),
        duplicates=sometimes(0.2),
        **({"passes": passes, "period": 60} if len(passes) > 1 or draw.random() < 0.6 else {}),
    )


class Schedule(ExitStack):
    """A restart drops all that a side had in memory, and leaves the messages in flight."""

    def __init__(self, seed: int, folder: Path) -> None:
        super().__init__()
        self.draw, self.folder = random.Random(seed), folder
        self.scenario = draw_scenario(self.draw, seed)
        self.cubes = draw_cubes(self.draw, folder)
        self.frames = draw_frames(self.draw, list(self.cubes))
        self.fidelity = self.draw.choice(FIDELITIES)
        self.limit = self.draw.choice((1, 30_000, 10**9))
        self.times = sorted(self.draw.uniform(0, 20) * self.draw.randint(0, 1) for _ in self.cubes)
        self.restarts = Counter[str]()
        radios = radios_of(self.scenario)
        self.stores = [self.enter_context(closing(open_store(folder / radio.name))) for radio in radios]
        self.simulation = Simulation(self._boot(radios), list(map(Station, self.stores)), radios)

    def _boot(self, radios: list[Radio]) -> SimulatedSpacecraft:
        self.spool = self.enter_context(closing(Spool(self.folder / "spool", self.limit, ["b"])))
        link, names = LinkSettings(self.scenario.link_rate), [radio.name for radio in radios]
        sender = Sender(self.spool, names, link, session=self.draw.getrandbits(32))
        options = FileOptions(frames=(Attachment(FRAME.encode(), CameraInfo()),) if self.frames else ())
        self.intake = Intake(self.spool, Settings(Fidelity.of(**self.fidelity), threads=1), options)
        spacecraft = SimulatedSpacecraft(sender, self.intake, zip(self.times, self.cubes, strict=True))
        spacecraft.next_message = self._audited(sender)
        return spacecraft

    def _audited(self, sender: Sender):
        def next_message(station: int, now: float) -> bytes | None:
            data = sender.next_message(station, now)
            if data and isinstance(fragment := messages.unpack(data), messages.Fragment):
                span = fragment.offset, fragment.offset + len(fragment.data)
                (packet,) = self.spool.scenes[fragment.scene].within(*span)
                is_copy = packet.station != self.stores[station].id and packet.is_shared
                assert packet.station is None or is_copy, "an acknowledged packet was sent again"
            return data

        return next_message

    def run(self) -> None:
        simulation = self.simulation
        for _ in range(self.draw.choice((0, 2, 8))):
            # Most faults should strike during a pass.
            contact = min(radio.passes.next(simulation.now)[0] for radio in simulation.radios)
            if simulation.run(max(contact, simulation.now) + self.draw.expovariate(1.0)):
                break
            self._strike(self.draw.choice(("sender", "station", "publish")))
        assert simulation.run(simulation.now + 20_000), "the downlink never ended"
        assert not self.intake.failures and not list((self.folder / "spool" / "packets").iterdir())
        for store in self.stores:
            assert Publisher(store, 1).flush(simulation.now)
        check_outputs(
            list(self.cubes.values()), self.frames, self.fidelity, [store.out for store in self.stores]
        )

    def _strike(self, what: str) -> None:
        self.restarts[what] += 1
        station = self.draw.randrange(len(self.stores))
        if what == "sender":
            self.spool.close()
            self.simulation.spacecraft = self._boot(list(self.simulation.radios))
        elif what == "station":
            self._cut_power(self.stores[station])
            self.stores[station] = self.enter_context(closing(open_store(self.stores[station].out)))
            self.simulation.stations[station] = Station(self.stores[station])
        else:
            assert Publisher(self.stores[station], 1).flush(self.simulation.now)

    def _cut_power(self, store: Store) -> None:
        """Whatever the station had not committed turns to noise."""
        for path in (store.folder / "scenes").iterdir():
            record = store.saved(bytes.fromhex(path.stem))
            with path.open("r+b") as file:
                for start, stop in record.held.gaps(0, path.stat().st_size):
                    file.seek(start)
                    file.write(self.draw.randbytes(stop - start))
        store.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--scratch", type=Path, help="a folder for the files")
    arguments = parser.parse_args()
    logging.getLogger("cubelink").setLevel(logging.ERROR)
    began, totals, failed = time.perf_counter(), Counter[str](), []
    for seed in range(arguments.first, arguments.first + arguments.count):
        with TemporaryDirectory(dir=arguments.scratch) as folder, Schedule(seed, Path(folder)) as schedule:
            try:
                schedule.run()
            except Exception as error:
                failed.append(seed)
                print(f"seed {seed}: {error!r}, with {schedule.scenario}", flush=True)
            totals += schedule.restarts + Counter(cubes=len(schedule.cubes), frames=len(schedule.frames))
    print(
        f"{arguments.count - len(failed)} of {arguments.count} schedules gave identical cubes:"
        f" {totals['cubes']} cubes, {totals['frames']} frames, {totals['sender']} restarts of a sender and"
        f" {totals['station']} of a station, in {time.perf_counter() - began:.0f} s"
    )
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
