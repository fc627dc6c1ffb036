"""What a simulation is to act out, from a TOML file or from flags. docs/simulator.md lists the keys."""

import datetime
import math
import re
import tomllib
from bisect import bisect_right
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ...common.base.inputs import reading
from ...common.base.units import parse_rate, parse_size
from ...common.errors import InputError, OptionError

SHIPPED = Path(__file__).with_name("data")
MAX_SECONDS = 366 * 86400
_MAX_FILE_BYTES = 1 << 20

Seconds = Annotated[float, Meta(ge=0, le=MAX_SECONDS)]
Share = Annotated[float, Meta(ge=0, le=0.9)]


class Scenario(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    clock: Literal["real", "simulated"] = "real"
    seed: int = 0
    link_rate: float | None = None  # bits a second; None is unlimited
    uplink_rate: float | None = None
    delay: Annotated[float, Meta(ge=0, le=60)] = 0.0  # one way
    jitter: Annotated[float, Meta(ge=0, le=60)] = 0.0  # a further delay of up to this, which reorders
    loss: Share = 0.0
    burst_loss: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    burst_length: Annotated[float, Meta(ge=1, le=1e6)] = 20.0  # messages, on average
    bit_error_rate: Annotated[float, Meta(ge=0, le=1e-3)] = 0.0
    duplicates: Share = 0.0
    fragment_size: int | None = None
    spool_size: int | None = None
    priority: list[str] = []
    repeat: Annotated[int, Meta(ge=1, le=1000)] = 1  # times that each input is acquired
    every: Seconds = 0.0  # between acquisitions
    tile: Annotated[int, Meta(ge=1, le=16)] = 1  # each input is mirrored to so many times its side
    period: Seconds = 0.0  # after which the passes repeat; 0 is never
    passes: Annotated[dict[str, list[tuple[Seconds, Seconds]]], Meta(max_length=32)] = {}  # by station

    def __post_init__(self) -> None:
        if self.every and self.clock == "real":
            raise ValueError("`every` needs the simulated clock")
        if len({name.lower() for name in self.passes}) < len(self.passes):
            raise ValueError("two stations have one name")
        for name, windows in self.passes.items():
            if not re.fullmatch(r"\w[\w -]{0,63}", name):
                raise ValueError(f"a station's name is letters, digits, - and _, and not {name!r}")
            for start, end in windows:
                if not start < end <= (self.period or math.inf):
                    raise ValueError(
                        f"the pass from {start:g} to {end:g} s is empty or ends after the period"
                    )

    def stations(self) -> dict[str, "Passes"]:
        passes = self.passes or {"station": [(0.0, math.inf)]}
        return {name: Passes(windows, self.period * bool(self.passes)) for name, windows in passes.items()}


class Passes:
    """When one station is in view."""

    def __init__(self, windows: list[tuple[float, float]], period: float = 0.0) -> None:
        self._period = period
        self._starts: list[float] = []
        self._ends: list[float] = []
        for start, end in sorted(windows):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    def next(self, now: float) -> tuple[float, float]:
        """The pass that is under way, or else the next. If there is none, it starts at infinity."""
        origin = now // self._period * self._period if self._period else 0.0
        for shift in (origin, origin + self._period, origin + 2 * self._period):
            for at in range(bisect_right(self._ends, now - shift), len(self._ends)):
                if shift + self._ends[at] > now:  # rounding may have made it equal
                    return shift + self._starts[at], shift + self._ends[at]
        return math.inf, math.inf

    def until(self, end: float) -> list[tuple[float, float]]:
        windows: list[tuple[float, float]] = []
        while (window := self.next(windows[-1][1] if windows else 0.0))[0] < end:
            windows.append(window)
        return [(start, min(stop, end)) for start, stop in windows]


def load_scenario(name: str | None, flags: dict[str, Any]) -> Scenario:
    """A shipped scenario or a TOML file, if one is named, and over it the flags that are not None."""
    values: dict[str, Any] = {}
    if name is not None:
        path = _find(name)
        try:
            values = _normal(_read(path))
            _convert(values | {"clock": "simulated"} if values.get("clock", "real") == "real" else values)
        except OptionError as error:
            raise InputError(f"{path}: {error}") from None
        except (tomllib.TOMLDecodeError, UnicodeError, RecursionError) as error:
            raise InputError(f"{path} is no scenario, which is TOML in UTF-8: {error}") from None
    return _convert(values | _normal({key: value for key, value in flags.items() if value is not None}))


def _find(name: str) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if not Path(name).is_file() and name.lower() in shipped:
        return shipped[name.lower()]
    if not Path(name).exists():
        raise InputError(f"{name} is neither a file nor a shipped scenario ({', '.join(shipped)})")
    return Path(name)


def _read(path: Path) -> dict[str, Any]:
    with reading(path), path.open(encoding="utf-8-sig") as file:
        text = file.read(_MAX_FILE_BYTES + 1)
    if len(text) > _MAX_FILE_BYTES:
        raise OptionError(f"it is longer than {_MAX_FILE_BYTES:,} bytes")
    if not (values := tomllib.loads(text)):
        raise OptionError("it is empty")
    return values


def _normal(written: dict[str, Any]) -> dict[str, Any]:
    values = {key.lower().replace("-", "_"): _seconds(value) for key, value in written.items()}
    if len(values) < len(written):
        raise OptionError("a key is given twice, in two spellings")
    for key, value in values.items():
        if key in ("link_rate", "uplink_rate"):
            values[key] = parse_rate(value, key.replace("_", " "))
        elif key in ("fragment_size", "spool_size"):
            values[key] = parse_size(value, key.replace("_", " "))
        elif key == "clock":
            if (clock := str(value).lower()) not in ("real", "simulated"):
                raise OptionError(f"the clock is real or simulated, and not {value!r}")
            values[key] = clock
    return values


def _seconds(value: Any) -> Any:
    """TOML's 01:30:00 counts from the start of the simulation."""
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, dict):
        return {key: _seconds(item) for key, item in value.items()}
    return list(map(_seconds, value)) if isinstance(value, list) else value


def _convert(values: dict[str, Any]) -> Scenario:
    try:
        return msgspec.convert(values, Scenario)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$.")
        raise OptionError(f"{key.rstrip('`')}: {cause}" if key else cause) from None
