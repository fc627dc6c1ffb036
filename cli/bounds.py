"""The value of `--max-error`: one number, a list, or a text file with a bound for each band."""

import csv
import os
import re
from pathlib import Path

from ..common.base.inputs import naming, reading
from ..common.errors import InputError, OptionError

_MAX_CHARACTERS = 1 << 20
_STARTS_AS_NUMBER = re.compile(r"[\[{(\"' ]*[-+.,]*(\d|nan\b|inf\b|#?n/a\b)", re.IGNORECASE)
_BOUND_NAMES = ("maxerror", "maximumerror", "errorbound", "bound", "error")
_Row = tuple[int, list[str]]  # a line's number, and its cells


def parse_bounds(text: str) -> list[float]:
    try:
        return [float(word) for word in _words(text)]
    except ValueError:
        if not os.path.isfile(text):
            raise OptionError(
                f"--max-error takes a number, a list such as 2,2,8, or a text file, and {text!r} is none"
            ) from None
    with reading(text), naming(text), Path(text).open(encoding="utf-8-sig", errors="replace") as file:
        return _parse_file(file.read(_MAX_CHARACTERS + 1))


def _words(text: str) -> list[str]:
    return re.sub("[,;]", " ", text.strip().strip("[]{}()")).split()


def _parse_file(text: str) -> list[float]:
    """One row or one column of numbers, or a table that names their column. Titles may stand above."""
    if len(text) > _MAX_CHARACTERS or "\0" in text:
        raise InputError(f"error bounds must be UTF-8 text of at most {_MAX_CHARACTERS:,} characters")
    uncommented = (re.sub(r"(^|\s)#+(\s.*|$)", "", line) for line in text.split("\n"))
    lines = [(at, line) for at, line in enumerate(uncommented, 1) if line.strip(' \t\xa0,;"`')]
    if not any(re.search(r"\d", line) for _, line in lines):
        raise InputError("there are no error bounds in it")
    if lines[0][1].lstrip().startswith(("[", "{")):
        return _numbers([(at, word) for at, line in lines for word in _words(line)])
    separator = next((mark for mark in "\t;|," if mark in lines[-1][1]), " ")
    rows = [(at, _cells(at, line, separator)) for at, line in lines]
    for index, (_, cells) in enumerate(rows[:-1]):
        names = [re.sub(r"\(.*|\[.*|[\W_]", "", cell.lower()) for cell in cells]
        named = [name for name in _BOUND_NAMES if name in names]
        # Between spaces, the name may be just a word of a title.
        if named and (separator != " " or len(cells) == len(rows[-1][1])):
            return _column(rows[index + 1 :], names, named[0])
    return _series(rows)


def _cells(at: int, line: str, separator: str) -> list[str]:
    line = line.strip() if separator == " " else line
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error as error:
        raise InputError(f"line {at} cannot be read: {error}") from None


def _column(rows: list[_Row], names: list[str], name: str) -> list[float]:
    if len(names) > 1 and len(rows) > 1 and not any(map(_STARTS_AS_NUMBER.match, rows[0][1])):
        rows = rows[1:]  # of units
    for at, cells in rows:
        if any(cells[len(names) :]):
            raise InputError(f"line {at} has more cells than the table has columns")

    def numbers(name: str) -> list[float]:
        return _numbers([(at, (cells + [""] * len(names))[names.index(name)]) for at, cells in rows])

    if "band" not in names:
        return numbers(name)
    pairs = sorted(zip(numbers("band"), numbers(name), strict=True))
    if [band for band, _ in pairs] not in ([*range(len(pairs))], [*range(1, len(pairs) + 1)]):
        raise InputError("the column 'band' must have each band once, counted from 0 or from 1")
    return [bound for _, bound in pairs]


def _series(rows: list[_Row]) -> list[float]:
    rows = [
        (at, "\0".join(cells).strip("\0").split("\0")) for at, cells in rows
    ]  # less empty cells at the ends
    first = next((index for index, (_, cells) in enumerate(rows) if _STARTS_AS_NUMBER.match(cells[0])), None)
    if first is None:
        raise InputError("no line starts with an error bound, and no column is named max_error")
    rows = rows[first:]
    bounds = _numbers([(at, cell) for at, cells in rows for cell in cells])
    for at, cells in rows:
        if len(cells) > 1 and len(rows) > 1:
            raise InputError(
                f"line {at} has several numbers ({', '.join(cells[:3])}). Give one bound a line, with a"
                " decimal point, or put a row of names on top and call the column of bounds max_error."
            )
    return bounds


def _numbers(cells: list[tuple[int, str]]) -> list[float]:
    marks = ",." if any("," in cell for _, cell in cells) else ","
    numbers = []
    for at, cell in cells:
        if re.fullmatch(rf"[1-9]\d{{0,2}}[{marks}]\d{{3}}", cell):
            raise InputError(f"line {at} has {cell}, which may be decimals or thousands. Write 1.2 or 1200.")
        try:
            numbers.append(float(cell.replace(",", ".").replace("\xa0", "")))
        except ValueError:
            raise InputError(f"line {at} has {cell[:40]!r} where a number should be") from None
    return numbers
