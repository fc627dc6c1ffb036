"""What a simulation is to act out. docs/simulator.md lists the keys."""

import datetime
import math
import re
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ...common.oneway.space_packets import DEFAULT_APID, DEFAULT_SIZE, check_framing
from .passes import DAY, Passes, Window

MAX_SECONDS = 366 * DAY
_MAX_STATIONS = 32

Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Share = Annotated[float, Meta(ge=0, le=0.9)]


class StationKeys(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """What is None is as the scenario has it."""

    latitude: Annotated[float, Meta(ge=-90, le=90)] | None = None
    longitude: Annotated[float, Meta(ge=-180, le=360)] | None = None
    min_elevation: Annotated[float, Meta(ge=0, lt=90)] = 5.0
    link_rate: float | None = None
    uplink_rate: float | None = None
    uplink: bool | None = None
    receipts: list[Seconds] | None = None


@dataclass(frozen=True)
class Site:
    """A station as it is simulated."""

    name: str
    passes: Passes
    link_rate: float | None
    uplink_rate: float | None
    is_two_way: bool
    receipts: list[float]  # when they are written, in each cycle


class Scenario(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    clock: Literal["real", "simulated"] = "real"
    seed: int = 0
    duration: Annotated[float, Meta(gt=0, le=MAX_SECONDS)] = MAX_SECONDS
    link_rate: float | None = None  # bits a second; None is unlimited
    uplink_rate: float | None = None
    uplink: bool = True
    receipts: list[Seconds] = []
    repair: Annotated[float, Meta(ge=0, le=1)] = 0.1
    free_sent: bool = False
    delay: Annotated[float, Meta(ge=0, le=60)] = 0.0  # one way
    jitter: Annotated[float, Meta(ge=0, le=60)] = 0.0  # a further delay of up to this, which reorders
    loss: Share = 0.0
    burst_loss: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    burst_length: Annotated[float, Meta(ge=1, le=1e6)] = 20.0  # messages, on average
    bit_error_rate: Annotated[float, Meta(ge=0, le=1e-3)] = 0.0
    duplicates: Share = 0.0
    fragment_size: int | None = None
    spool_size: int | None = None
    when_full: Literal["wait", "thin"] = "wait"
    priority: list[str] = []
    repeat: Annotated[int, Meta(ge=1, le=1000)] = 1  # times that each input is acquired
    every: Seconds = 0.0  # between acquisitions
    tile: Annotated[int, Meta(ge=1, le=16)] = 1  # each input is mirrored to so many times its side
    period: Seconds = 0.0  # after which the listed passes repeat; 0 is never
    passes: Annotated[dict[str, list[tuple[Seconds, Seconds]]], Meta(max_length=_MAX_STATIONS)] = {}
    tle: str = ""
    start: datetime.datetime | None = None  # the default is the TLE's epoch
    stations: Annotated[dict[str, StationKeys], Meta(max_length=_MAX_STATIONS)] = {}

    def __post_init__(self) -> None:
        names = self.passes.keys() | self.stations.keys()
        if len({name.lower() for name in names}) < len(names):
            raise ValueError("two stations have one name")
        for name, keys in self._stations().items():
            self._check_station(name, keys)
        if (self.tle or self.start) and not any(keys.latitude is not None for keys in self.stations.values()):
            raise ValueError("`tle` and `start` need a station with a `latitude` and a `longitude`")
        if not all(map(self._is_two_way, self._stations().values())):
            check_framing(DEFAULT_APID, self.packet_size)
        if self.clock == "real" and (feature := self.simulated_feature):
            raise ValueError(f"{feature} needs the simulated clock")

    def _check_station(self, name: str, keys: StationKeys) -> None:
        if not re.fullmatch(r"\w[\w -]{0,63}", name):
            raise ValueError(f"a station's name is letters, digits, - and _, and not {name!r}")
        for start, end in self.passes.get(name, ()):
            if not start < end <= (self.period or math.inf):
                raise ValueError(f"the pass from {start:g} to {end:g} s is empty or ends after the period")
        place = [keys.latitude, keys.longitude].count(None)
        if name in self.stations and place != (2 if name in self.passes else 0):
            raise ValueError(f"{name} needs either a `latitude` and a `longitude`, or its `[passes]`")
        if not place and not self.tle:
            raise ValueError(f"the place of {name} needs a `tle`")
        if max(self._receipts(keys), default=0) >= self.cycle:
            raise ValueError(
                f"the times of receipts repeat after {self.cycle:g} s, so each must be before that"
            )

    @property
    def simulated_feature(self) -> str:
        """Something in it that real processes cannot act out."""
        stations = self._stations().values()
        features = {
            "`every`": self.every,
            "an orbit": self.tle,
            "a station without an uplink": not all(map(self._is_two_way, stations)),
            "a station's own `link_rate`": any(keys.link_rate for keys in stations),
        }
        return next((name for name, is_used in features.items() if is_used), "")

    @property
    def cycle(self) -> float:
        """After which the times of receipts repeat."""
        return self.period or DAY

    @property
    def packet_size(self) -> int:
        return self.fragment_size or DEFAULT_SIZE

    def sites(self) -> list[Site]:
        return [
            Site(
                name,
                self._passes(name, keys),
                keys.link_rate or self.link_rate,
                keys.uplink_rate or self.uplink_rate,
                self._is_two_way(keys),
                sorted(self._receipts(keys)),
            )
            for name, keys in self._stations().items()
        ]

    def _stations(self) -> dict[str, StationKeys]:
        return dict.fromkeys(self.passes, StationKeys()) | self.stations or {"station": StationKeys()}

    def _receipts(self, keys: StationKeys) -> list[float]:
        return keys.receipts if keys.receipts is not None else self.receipts * (keys.uplink is None)

    def _is_two_way(self, keys: StationKeys) -> bool:
        return not self._receipts(keys) and (self.uplink if keys.uplink is None else keys.uplink)

    def _passes(self, name: str, keys: StationKeys) -> Passes:
        if keys.latitude is None or keys.longitude is None:
            always: list[Window] = [(0.0, math.inf)]
            return Passes(self.passes.get(name, always), self.period * (name in self.passes))
        from .orbit import Orbit  # skyfield takes a while to import

        days = Orbit(self.tle, self.start).passes(keys.latitude, keys.longitude, keys.min_elevation)
        return Passes([], days=islice(days, math.ceil(self.duration / DAY)))
