"""A scenario from a TOML file as people write one, and from a command's options."""

import datetime
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from ...common.base.inputs import read_text
from ...common.base.units import parse_rate, parse_size
from ...common.errors import InputError, OptionError
from .scenario import Scenario

SHIPPED = Path(__file__).with_name("data")
_MAX_FILE_BYTES = 1 << 20


def load_scenario(name: str | None, flags: dict[str, Any]) -> Scenario:
    """A shipped scenario or a TOML file, if one is named, and over it the flags that are not None."""
    values: dict[str, Any] = {}
    if name is not None:
        path = _find(name)
        try:
            values = _read(path)
            _convert(values | {"clock": "simulated"} if values.get("clock") == "real" else values).sites()
        except OptionError as error:
            raise InputError(f"{path}: {error}") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"{path} is no scenario, which is TOML: {error}") from None
    if flags.get("passes"):  # they replace the file's stations
        values = {key: value for key, value in values.items() if key not in ("stations", "tle", "start")}
    return _convert(values | _normal({key: value for key, value in flags.items() if value is not None}))


def _find(name: str) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.toml"))}
    if not Path(name).is_file() and name.lower() in shipped:
        return shipped[name.lower()]
    if not Path(name).exists():
        raise InputError(f"{name} is neither a file nor a shipped scenario ({', '.join(shipped)})")
    return Path(name)


def _read(path: Path) -> dict[str, Any]:
    if not (values := _normal(tomllib.loads(read_text(path, _MAX_FILE_BYTES)))):
        raise OptionError("it is empty")
    if isinstance(tle := values.get("tle"), list):
        values["tle"] = "\n".join(map(str, tle))
    elif isinstance(tle, str) and len(tle.strip().splitlines()) == 1:
        values["tle"] = read_text(path.parent / tle.strip(), _MAX_FILE_BYTES)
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
        elif key in ("clock", "when_full"):
            choices = ("real", "simulated") if key == "clock" else ("wait", "thin")
            if (choice := str(value).lower()) not in choices:
                raise OptionError(f"{key} is {' or '.join(choices)}, and not {value!r}")
            values[key] = choice
        elif key == "start" and type(value) is datetime.date:
            values[key] = datetime.datetime.combine(value, datetime.time())
        elif key == "stations" and isinstance(value, dict):
            values[key] = {
                name: _normal(keys) if isinstance(keys, dict) else keys for name, keys in value.items()
            }
    return values


def _seconds(value: Any) -> Any:
    """TOML's 01:30:00 counts from the start of the simulation."""
    if isinstance(value, datetime.time):
        return 3600 * value.hour + 60 * value.minute + value.second + value.microsecond / 1e6
    if isinstance(value, dict):
        return {key: _seconds(item) for key, item in value.items()}
    return list(map(_seconds, value)) if isinstance(value, list) else value


def _convert(values: dict[str, Any]) -> Scenario:
    """Unless the clock is named, it is the real one where that will do."""
    try:
        scenario = msgspec.convert({"clock": "simulated"} | values, Scenario)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).partition(" - at `$.")
        raise OptionError(f"{key.rstrip('`')}: {cause}" if key else cause) from None
    if "clock" in values or scenario.simulated_feature:
        return scenario
    return msgspec.structs.replace(scenario, clock="real")
