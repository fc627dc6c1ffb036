"""Seeded fault schedules on the simulated clock. Every cube must equal a local encode and decode.

A schedule draws the scenes, their fidelity and any companion frames; one to three stations, each two-way,
with receipts or with no uplink; a channel that loses, damages, repeats and reorders; a spool size; and
restarts of either side. `--schedules 1000` runs more seeds.
"""

import random
from contextlib import closing

from cubelink.common.container.frames import CameraInfo
from cubelink.common.fidelity import Fidelity
from cubelink.common.link import messages
from cubelink.common.oneway.seals import Seals
from cubelink.ground.publish.names import open_store
from cubelink.ground.simulator.radio import radios_of, share_store
from cubelink.ground.simulator.scenario import Scenario, StationKeys
from cubelink.onboard import Settings
from cubelink.onboard.ingest.frames import Attachment
from cubelink.onboard.ingest.sources import FileOptions
from cubelink.onboard.settings import LINK_LAYERS
from cubelink.workflows.mission import Mission, SimulatedMission

from .scenes import FIDELITIES, FRAME, check_outputs, draw_cubes, draw_frames

PERIOD = 60


def draw_scenario(draw, seed):
    def sometimes(*values):
        return draw.choice([0.0, *values])

    passes, stations, mixes = {}, {}, draw.random() < 0.7
    for number in range(draw.choice((1, 2, 2, 3))):
        start, name = draw.uniform(0, 40), f"station-{number}"
        passes[name] = [(start, start + draw.uniform(2.5, 12))]
        receipts = [draw.uniform(0, PERIOD) for _ in range(draw.randint(1, 2))]
        kinds = [StationKeys(), StationKeys(receipts=receipts), StationKeys(uplink=False)]
        stations[name] = draw.choice(kinds[: 2 + bool(number)]) if mixes else kinds[0]
    is_one_way = any(keys != StationKeys() for keys in stations.values())
    has_passes = len(passes) > 1 or is_one_way or draw.random() < 0.6
    return Scenario(
        clock="simulated",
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
        repair=sometimes(0.1, 0.5),
        fragment_size=draw.choice((256, 512)) if is_one_way else None,
        spool_size=draw.choice((1, 30_000, 10**9, 10**9)),
        **({"passes": passes, "stations": stations, "period": PERIOD} if has_passes else {}),
    )


class Schedule(SimulatedMission):
    """A restart drops all that a side had in memory, and leaves the messages in flight."""

    def __init__(self, seed, folder):
        self.draw = draw = random.Random(seed)
        scenario, self.cubes = draw_scenario(draw, seed), draw_cubes(draw, folder)
        self.frames, self.fidelity = draw_frames(draw, list(self.cubes)), draw.choice(FIDELITIES)
        times = sorted(draw.uniform(0, 20) * draw.randint(0, 1) for _ in self.cubes)
        radios, self.receipts = radios_of(scenario), []
        names = [radio.name for radio in radios][: 1 if share_store(scenario.sites()) else None]
        self.mission = Mission(
            scenario,
            radios,
            list(zip(times, self.cubes, strict=True)),
            Settings(Fidelity.of(**self.fidelity), threads=1, layers=LINK_LAYERS),
            FileOptions(frames=(Attachment(FRAME.encode(), CameraInfo()),) if self.frames else ()),
            ["b"],
            [folder / name for name in names],
            [None] * len(names),
            folder,
            draw.choice((None, Seals.agree(draw.randbytes(32), draw.randbytes(32)))),
        )
        super().__init__(self.mission)

    def boot(self, session):
        spacecraft = super().boot(session)
        self.take_receipt = spacecraft.take_receipt
        spacecraft.next_message = self._audited
        spacecraft.take_receipt = lambda data: (self.receipts.append(data), self.take_receipt(data))
        return spacecraft

    def _audited(self, station, now):
        data = self.sender.next_message(station, now)
        if data and isinstance(fragment := messages.unpack(data), messages.Fragment):
            span = fragment.offset, fragment.offset + len(fragment.data)
            (packet,) = self.spool.scenes[fragment.scene].within(*span)
            # Of several ways to one store, none knows what the others have carried.
            is_known = (
                len(self.stores) == len(self.mission.radios) and packet.station == self.stores[station].id
            )
            is_copy = packet.is_shared and not is_known
            assert packet.station is None or is_copy, "an acknowledged packet was sent again"
        return data

    def run(self):
        simulation, strikes = self.simulation, [self.restart_sender, self.restart_station, self.publish]
        for _ in range(self.draw.choice((0, 2, 8))):
            # Most faults should strike during a pass.
            contact = self.draw.choice(self.mission.radios).passes.next(simulation.now)[0]
            if simulation.run(max(contact, simulation.now) + self.draw.expovariate(1.0)):
                break
            self.draw.choice(strikes + [self.repeat_receipt] * bool(self.receipts))()
        assert simulation.run(simulation.now + 200_000), "the downlink never ended"
        assert not self.intake.failures and not list((self.mission.spool / "packets").iterdir())
        self.publish()
        check_outputs(list(self.cubes.values()), self.frames, self.fidelity, self.mission.folders)

    def repeat_receipt(self):
        self.take_receipt(self.draw.choice(self.receipts))

    def restart_sender(self):
        self.spool.close()
        self.simulation.spacecraft = self.boot(self.draw.getrandbits(32))

    def restart_station(self):
        """Whatever it had not committed turns to noise."""
        number, simulation = self.draw.randrange(len(self.stores)), self.simulation
        store = self.stores[number]
        for path in (store.folder / "scenes").iterdir():
            with path.open("r+b") as file:
                for start, stop in store.saved(bytes.fromhex(path.stem)).held.gaps(0, path.stat().st_size):
                    file.seek(start)
                    file.write(self.draw.randbytes(stop - start))
        store.close()
        self.stores[number] = self.enter_context(closing(open_store(store.out, store.folder)))
        pairs = zip(simulation.stations, self.stations(), strict=True)
        simulation.stations = [new if old.store is store else old for old, new in pairs]
        if simulation.one_way:
            simulation.one_way.close()
            simulation.one_way.open(self.stores[0])


def test_every_cube_is_identical(schedule, tmp_path):
    with Schedule(schedule, tmp_path) as mission:
        mission.run()
