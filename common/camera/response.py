"""A camera's spectral response: built in, or from a table as people save one."""

import logging
import re
from pathlib import Path

import numpy as np

from ..base.inputs import naming
from ..base.tables import Table, read_table
from ..cube.wavelengths import to_nanometres
from ..errors import InputError
from .bands import SPACING, WAVELENGTHS, check_cover, resampling

CIE_1931 = "cie1931"
_CIE_TABLE = Path(__file__).parent / "data" / "cie1931.csv"
_FEWEST_ROWS = 4
_FADED = 0.1  # of a channel's peak, below which a table may stop short of 400 or 700 nm
_MOST_OUTSIDE = 0.05  # of a channel's area, beyond 400 to 700 nm
_COLUMNS = {
    "wavelength": r"wave\w*|wl|wvl|lambda|λ|nm|[uμ]m|nanomet\w+|micro\w+",
    "red": r"r|red|x|xbar",
    "green": r"g|green|gr|gb|y|ybar",  # the two greens of a Bayer mosaic are averaged
    "blue": r"b|blue|z|zbar",
}
_log = logging.getLogger(__name__)


def camera_response(camera: str | Path) -> np.ndarray:
    """(3, 31) with rows that sum to 1, for `cie1931` or a file."""
    return normalised(read_response(camera))


def normalised(response: np.ndarray) -> np.ndarray:
    sums = response.sum(axis=1, keepdims=True)
    if not (np.isfinite(response).all() and (sums > 0).all()):
        raise InputError("each of the three channels must respond to light between 400 and 700 nm")
    if np.linalg.cond(response / sums) > 1e3:
        raise InputError("the three channels of the response do not differ, so they tell no colour")
    return response / sums


def read_response(camera: str | Path) -> np.ndarray:
    """(3, 31), at the scale of its table."""
    path = _CIE_TABLE if str(camera).lower() == CIE_1931 else Path(camera)
    found = read_table(path, lambda words: len({*map(_kind, words)} - {None}) > 2)
    with naming(path):
        table = _by_name(found) if found.names else _by_order(found)
        table = table[np.argsort(table[:, 0])]
        wavelengths, values = to_nanometres(table[:, 0]), table[:, 1:]
        if wavelengths is None or len(table) < _FEWEST_ROWS:
            raise InputError("it has no table of a wavelength and three responses, on four or more lines")
        if not np.diff(wavelengths).all():
            raise InputError("a wavelength stands twice. Does the file hold several cameras?")
        areas = values * np.gradient(wavelengths)[:, None]
        response = _resampled(wavelengths, values)
        normalised(response)
    outside = areas[np.abs(wavelengths - WAVELENGTHS.mean()) > np.ptp(WAVELENGTHS) / 2 + SPACING / 2]
    if (share := np.max(outside.sum(axis=0) / areas.sum(axis=0))) > _MOST_OUTSIDE:
        _log.warning(f"{path}: {share:.0%} of a channel lies outside 400 to 700 nm, and is taken as inside")
    return response


def _resampled(wavelengths: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where a table ends early on a response that has faded, it is zero from there on."""
    faded = np.abs(values[[0, -1]]) <= _FADED * np.abs(values).max(axis=0)
    below, above = (
        (wavelengths[0] - SPACING / 2 >= WAVELENGTHS),
        (wavelengths[-1] + SPACING / 2 <= WAVELENGTHS),
    )
    zeros = WAVELENGTHS[(below & faded[0].all()) | (above & faded[1].all())]
    wavelengths = np.append(wavelengths, zeros)
    check_cover(wavelengths)
    return np.pad(values, ((0, len(zeros)), (0, 0))).T @ resampling(wavelengths)


def _kind(name: str) -> str | None:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())
    colours = [
        kind for kind in ("red", "green", "blue") if any(re.fullmatch(_COLUMNS[kind], w) for w in words)
    ]
    if len(colours) > 1:  # as in "Green (R row)"
        colours = [kind for kind in colours if kind in words][:1]
    is_wavelength = any(re.fullmatch(_COLUMNS["wavelength"], word) for word in words)
    return colours[0] if colours else "wavelength" if is_wavelength else None


def _by_name(table: Table) -> np.ndarray:
    """Rows of wavelength, red, green and blue."""
    kinds = [_kind(name) for name in table.names]
    if "wavelength" not in kinds and kinds[0] is None:
        kinds[0] = "wavelength"  # a table's index often has no name
    columns = []
    for kind in _COLUMNS:
        places = [place for place, each in enumerate(kinds) if each == kind]
        if not 1 <= len(places) <= (2 if kind == "green" else 1):
            names = ", ".join(table.names)[:100]
            raise InputError(f"one column must be named {kind}, and the columns are {names}")
        columns.append(np.mean([table.numbers(place, units=True) for place in places], axis=0))
    return np.stack(columns, axis=1)


def _by_order(table: Table) -> np.ndarray:
    advice = "Name the columns in a row above them: wavelength, red, green, blue."
    if table.width != len(_COLUMNS):
        raise InputError(f"it has {table.width} columns, and no names that tell which is which. {advice}")
    rows = np.stack([table.numbers(place, units=True) for place in range(table.width)], axis=1)
    if not (np.diff(rows[rows[:, 1:].argmax(axis=0), 0]) < 0).all():
        raise InputError(f"its columns do not peak in the order red, green, blue. {advice}")
    return rows
