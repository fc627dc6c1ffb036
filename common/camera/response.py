"""A camera's spectral response: built in, or from a table as people save one."""

import csv
import logging
import re
import unicodedata
from pathlib import Path

import numpy as np

from ..base.inputs import check_file, naming, reading
from ..errors import InputError
from .bands import SPACING, WAVELENGTHS, check_cover, in_nanometres, resampling

CIE_1931 = "cie1931"
_CIE_TABLE = Path(__file__).parent / "data" / "cie1931.csv"
_MAX_CHARACTERS = 1 << 22
_FADED = 0.1  # of a channel's peak, below which a table may stop short of 400 or 700 nm
_MOST_OUTSIDE = 0.05  # of a channel's area, beyond 400 to 700 nm
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?)\s*(?:%|nm|[uμ]m)?", re.IGNORECASE)
_COLUMNS = {
    "wavelength": r"wave\w*|wl|wvl|lambda|λ|nm|[uμ]m|nanomet\w+|micro\w+",
    "red": r"r|red|x|xbar",
    "green": r"g|green|gr|gb|y|ybar",  # the two greens of a Bayer mosaic are averaged
    "blue": r"b|blue|z|zbar",
}
_Row = tuple[int, list[str]]  # a line's number, and its cells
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
    check_file(path)
    with reading(path), naming(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        table = _parse(unicodedata.normalize("NFKC", file.read(_MAX_CHARACTERS + 1)))
        table = table[np.argsort(table[:, 0])]
        wavelengths, values = in_nanometres(table[:, 0]), table[:, 1:]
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


def _parse(text: str) -> np.ndarray:
    """Rows of wavelength, red, green and blue."""
    if len(text) > _MAX_CHARACTERS or "\0" in text:
        raise InputError(
            f"a response must be a table in UTF-8 text, of at most {_MAX_CHARACTERS:,} characters"
        )
    lines = [(at, line.lstrip("#% ")) for at, line in enumerate(text.split("\n"), 1) if not _is_remark(line)]
    rows = max((_split(lines, separator) for separator in "\t;|, "), key=_count_numbers)
    if len(across := [cells for _, cells in rows if _numbers_in(cells) > 8]) in (4, 5):
        rows = [(rows[0][0], list(cells)) for cells in zip(*across, strict=False)]  # a row for each channel
    numeric = [index for index, (_, cells) in enumerate(rows) if _numbers_in(cells) >= 3]
    if len(numeric) < 4:
        raise InputError("it has no table of a wavelength and three responses, on four or more lines")
    heads = [cells for _, cells in rows[: numeric[0]]]
    body = [row for row in rows[numeric[0] :] if row[1] not in heads]
    while _numbers_in(body[-1][1]) == 0 or _is_total(body[-1][1]):
        body.pop()
    names = next((cells for cells in reversed(heads) if len({*map(_kind, cells)} - {None}) > 2), None)
    table = _by_name(body, names) if names else _by_order(body)
    if len(np.unique(table[:, 0])) < len(table):
        raise InputError("a wavelength stands twice. Does the file hold several cameras?")
    return table


def _is_remark(line: str) -> bool:
    """A comment is kept only if it may name the columns."""
    return not line.strip(' \t,;|"-:') or (
        line.lstrip().startswith("#") and bool(re.search(r"\d\W+\d", line))
    )


def _is_total(cells: list[str]) -> bool:
    return next(filter(None, cells)).lower().startswith(("sum", "total"))


def _split(lines: list[tuple[int, str]], separator: str) -> list[_Row]:
    rows = []
    for at, line in lines:
        line = re.sub(r"\s+[(\[][^)\]]*[)\]]", "", line).strip() if separator == " " else line
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        except csv.Error as error:
            raise InputError(f"line {at} cannot be read: {error}") from None
        rows.append((at, [cell.strip().strip("'").replace("\u2212", "-") for cell in cells]))
    return rows


def _numbers_in(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _count_numbers(rows: list[_Row]) -> list[int]:
    return [sum(_numbers_in(cells) >= least for _, cells in rows) for least in (4, 3)]


def _kind(name: str) -> str | None:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name).lower())
    colours = [
        kind for kind in ("red", "green", "blue") if any(re.fullmatch(_COLUMNS[kind], w) for w in words)
    ]
    if len(colours) > 1:  # as in "Green (R row)"
        colours = [kind for kind in colours if kind in words][:1]
    is_wavelength = any(re.fullmatch(_COLUMNS["wavelength"], word) for word in words)
    return colours[0] if colours else "wavelength" if is_wavelength else None


def _by_name(body: list[_Row], names: list[str]) -> np.ndarray:
    kinds = [_kind(name) for name in names]
    if "wavelength" not in kinds and kinds[0] is None:
        kinds[0] = "wavelength"  # a table's index often has no name
    for at, cells in body:
        if any(cells[len(names) :]):
            raise InputError(f"line {at} has more cells than the table has columns. Are its commas decimal?")
    columns = []
    for kind in _COLUMNS:
        places = [place for place, each in enumerate(kinds) if each == kind]
        if not 1 <= len(places) <= (2 if kind == "green" else 1):
            raise InputError(f"one column must be named {kind}, and the columns are {', '.join(names)[:100]}")
        columns.append(np.mean([_column(body, place) for place in places], axis=0))
    return np.stack(columns, axis=1)


def _by_order(body: list[_Row]) -> np.ndarray:
    advice = "Name the columns in a row above them: wavelength, red, green, blue."
    places = sorted({place for _, cells in body for place, cell in enumerate(cells) if cell})
    if len(places) != 4:
        raise InputError(f"it has {len(places)} columns, and no names that tell which is which. {advice}")
    table = np.stack([_column(body, place) for place in places], axis=1)
    if not (np.diff(table[table[:, 1:].argmax(axis=0), 0]) < 0).all():
        raise InputError(f"its columns do not peak in the order red, green, blue. {advice}")
    return table


def _column(body: list[_Row], place: int) -> np.ndarray:
    cells = [(at, row[place] if place < len(row) else "") for at, row in body]
    has_points = any("." in cell for _, cell in cells)
    numbers = []
    for at, cell in cells:
        if not (match := _NUMBER.fullmatch(cell)) or not np.isfinite(float(match[1].replace(",", "."))):
            raise InputError(f"line {at} has {cell[:40]!r} where a number should be")
        if "," in cell and (has_points or _is_grouped(cell, cells)):
            raise InputError(f"line {at} has {cell}, whose comma may mark decimals or thousands")
        numbers.append(float(match[1].replace(",", ".")))
    return np.array(numbers)


def _is_grouped(cell: str, cells: list[tuple[int, str]]) -> bool:
    """1,000 below 990 is a thousand, and 1,000 below 0,990 is one."""
    return bool(re.fullmatch(r"[1-9]\d?,\d{3}", cell)) and any(re.fullmatch(r"\d{3}", c) for _, c in cells)
