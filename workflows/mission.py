"""A spacecraft and its stations, and their run in one process on the simulated clock."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..common.base.log import log
from ..common.errors import LinkError
from ..common.oneway.seals import Seals
from ..ground.publish.names import open_store
from ..ground.publish.publisher import Publisher
from ..ground.simulator.oneway import OneWayLink
from ..ground.simulator.radio import Radio
from ..ground.simulator.report import seconds_in_use
from ..ground.simulator.scenario import Scenario
from ..ground.simulator.simulation import Simulation
from ..ground.station.receiver import Station
from ..ground.station.telemetry import reporting
from ..onboard.ingest.ingest import Intake
from ..onboard.ingest.sources import FileOptions
from ..onboard.sender.pacing import LinkSettings
from ..onboard.sender.sender import Sender
from ..onboard.service.simulated import SimulatedSpacecraft
from ..onboard.settings import Settings
from ..onboard.spool.records import Arrival
from ..onboard.spool.spool import DEFAULT_LIMIT, Spool, WhenFull


class Timing(NamedTuple):
    seconds: float  # on the run's clock, when it ended
    end_to_end: float  # of coding, carrying and decoding


@dataclass(frozen=True)
class Mission:
    scenario: Scenario
    radios: Sequence[Radio]
    acquisitions: Sequence[tuple[float, Path]]
    settings: Settings
    reading: FileOptions
    priority: list[str]
    folders: Sequence[Path]  # of each store's cubes: one for each radio, or one for all
    figures: Sequence[Path | None]  # of each store, for the live page
    scratch: Path
    seals: Seals | None = None  # of the one-way link

    @property
    def spool(self) -> Path:
        return self.scratch / "spool"

    def store(self, number: int) -> Path:
        return self.scratch / f"store-{number}"


class SimulatedMission(ExitStack):
    def __init__(
        self, mission: Mission, on_arrival: Callable[[Arrival], None] = lambda arrival: None
    ) -> None:
        super().__init__()
        self._mission, self._on_arrival = mission, on_arrival
        self._two_way = [radio for radio in mission.radios if radio.site.is_two_way]
        self._one_way = [radio for radio in mission.radios if not radio.site.is_two_way]
        self.stores = [
            self.enter_context(closing(open_store(folder, mission.store(number))))
            for number, folder in enumerate(mission.folders)
        ]
        self.spacecraft = self.boot(session=0)
        self.simulation = Simulation(self.spacecraft, self.stations(), self._two_way)
        if self._one_way:
            link = OneWayLink(self._one_way, self.stores[0], mission.scenario.cycle, mission.seals)
            self.simulation.one_way = self.enter_context(closing(link))

    def boot(self, session: int) -> SimulatedSpacecraft:
        mission, scenario = self._mission, self._mission.scenario
        limit, when_full = scenario.spool_size or DEFAULT_LIMIT, WhenFull(scenario.when_full)
        self.spool = self.enter_context(closing(Spool(mission.spool, limit, mission.priority, when_full)))
        links = [LinkSettings(radio.site.link_rate, scenario.fragment_size) for radio in self._two_way]
        self.sender = Sender(
            self.spool, [radio.name for radio in self._two_way], links, self._on_arrival, session
        )
        self.intake = Intake(self.spool, mission.settings, mission.reading)
        spacecraft = SimulatedSpacecraft(self.sender, self.intake, mission.acquisitions)
        if self._one_way:
            spacecraft.add_transmitter(
                packet_size=scenario.packet_size,
                repair=scenario.repair,
                rate=self._one_way[0].site.link_rate,
                free_sent=scenario.free_sent,
                seals=mission.seals,
                on_arrival=self._on_arrival,
            )
        return spacecraft

    def stations(self) -> list[Station]:
        return [Station(self.stores[number % len(self.stores)]) for number in range(len(self._two_way))]

    def publish(self) -> None:
        if link := self.simulation.one_way:
            link.assembler.flush(self.simulation.now)
        for store in self.stores:
            store.commit()
            if not Publisher(store, self._mission.settings.threads).flush(self.simulation.now):
                raise LinkError(f"the cubes could not be written to {store.out}")


def run_simulated(mission: Mission, on_arrival: Callable[[Arrival], None]) -> Timing:
    with SimulatedMission(mission, on_arrival) as run:
        simulation = run.simulation
        # Every pass would log that it has begun and ended.
        run.callback(log.setLevel, logging.NOTSET)
        log.setLevel(logging.WARNING)
        stations = simulation.stations or [Station(run.stores[0])]
        for station, path in zip(stations, mission.figures, strict=False):
            run.enter_context(reporting(station, station.store, path, lambda: simulation.now))
        simulation.run(mission.scenario.duration)
        if run.intake.failures:
            raise LinkError("not everything could be encoded. The causes are above.")
        began, seconds = time.perf_counter(), min(simulation.now, mission.scenario.duration)
        run.publish()
        coding = run.spacecraft.coding_seconds + time.perf_counter() - began
        return Timing(seconds, coding + seconds_in_use(mission.radios, seconds))
