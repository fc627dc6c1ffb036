"""When a satellite is in view of a station, from its two-line elements. Nothing is downloaded."""

import datetime
import math
from collections.abc import Iterator
from itertools import count

from sgp4.earth_gravity import wgs72
from sgp4.io import twoline2rv, verify_checksum
from skyfield.api import EarthSatellite, load, wgs84

from ...common.errors import OptionError
from .passes import DAY, Window

_RISE, _SET = 0, 2


class Orbit:
    def __init__(self, tle: str, start: datetime.datetime | None) -> None:
        """Times count from `start`, or else from the elements' epoch."""
        lines = [line.strip() for line in tle.splitlines() if line.strip()]
        if len(lines) not in (2, 3):
            raise OptionError("a TLE has two lines, with or without a name above them")
        try:
            twoline2rv(*lines[-2:], wgs72)  # the fast parser takes any columns without a word
        except ValueError:
            raise OptionError(
                "the TLE is malformed: each of its fields must stand in its own columns"
            ) from None
        try:
            verify_checksum(*lines[-2:])
        except ValueError:
            raise OptionError("a line of the TLE fails its checksum") from None
        timescale = load.timescale(builtin=True)
        self._satellite = EarthSatellite(*lines[-2:], ts=timescale)
        utc = start and start.replace(tzinfo=start.tzinfo or datetime.UTC)
        self._start = timescale.from_datetime(utc) if utc else self._satellite.epoch
        if fault := self._satellite.at(self._start).message:
            raise OptionError(f"the TLE gives no orbit at the start: {fault}")

    def passes(self, latitude: float, longitude: float, elevation: float) -> Iterator[list[Window]]:
        """Those of each day in turn, in seconds from the start. One over midnight is in both days."""
        site = wgs84.latlon(latitude, longitude)
        for day in count():
            dawn, dusk = self._start + day, self._start + day + 1
            if self._satellite.at(dusk).message:  # it has come down
                return
            is_up = (self._satellite - site).at(dawn).altaz()[0].degrees >= elevation
            rose, windows = day * DAY if is_up else math.inf, []
            for time, event in zip(*self._satellite.find_events(site, dawn, dusk, elevation), strict=True):
                seconds = round(float(time - self._start) * DAY, 3)
                if event == _RISE:
                    rose = seconds
                elif event == _SET:
                    windows.append((rose, seconds))
                    rose = math.inf
            yield [(start, stop) for start, stop in (*windows, (rose, (day + 1) * DAY)) if start < stop]
