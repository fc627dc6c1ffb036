"""Tables of numbers, as people save or type them: error bounds, weights, responses and spectra."""

import csv
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import dropwhile, zip_longest
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .inputs import naming, read_text

MAX_CHARACTERS = 4 << 20
_SEPARATORS = "\t;|, "
_JUDGED_LINES = 200  # at each end of a file, by which its separator is told
_NUMBER = re.compile(r"([-+]?(?:\d+(?:\.\d*|,\d+)?|[.,]\d+)(?:e[-+]?\d+)?) ?(%|nm|[uμ]m)?", re.IGNORECASE)
_NO_VALUE = re.compile(r"[-+]?(nan|inf)|n/?a|#\S+", re.IGNORECASE)  # stands where a number should
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_COMMENT = re.compile(r"(^|\s)#+(?!N/A|[A-Z/0]+[!?])")  # and not a spreadsheet's #N/A or #DIV/0!


class Cell(NamedTuple):
    line: int
    text: str


Row = list[Cell]


@dataclass(frozen=True)
class Table:
    names: list[str]  # of the columns, as written; empty if no row names them
    rows: list[Row]  # at least one, and all of one width

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def numbers(self, column: int, units: bool = False) -> list[float]:
        """With `units`, a number may be followed by %, nm or µm, which is passed over."""
        return [self._number(row[column], units) for row in self.rows]

    def _number(self, cell: Cell, units: bool) -> float:
        match = _NUMBER.fullmatch(cell.text)
        if not match or (match[2] and not units) or math.isinf(number := float(match[1].replace(",", "."))):
            raise InputError(f"line {cell.line} has {cell.text[:40]!r} where a number should be")
        if _GROUPED.fullmatch(match[1]) and ("," in match[1]) != self._has_decimal_commas:
            raise InputError(
                f"line {cell.line} has {cell.text}, which may be decimals or thousands. Write 1.2 or 1200."
            )
        return number

    @cached_property
    def _has_decimal_commas(self) -> bool:
        """1,000 beside 0,990 is one. By itself it may be a thousand."""
        matches = (_NUMBER.fullmatch(cell.text) for row in self.rows for cell in row)
        return any("," in match[1] and not _GROUPED.fullmatch(match[1]) for match in matches if match)


def read_table(path: str | Path, is_header: Callable[[list[str]], bool]) -> Table:
    """The table in a file, whose columns may also be written as rows.

    `is_header` says whether a row of words names the columns. Titles, units, comments, empty rows, totals and
    footers are passed over. Use the table within `naming(path)`, so that its errors name the file too.
    """
    text = unicodedata.normalize("NFKC", read_text(path, MAX_CHARACTERS)).replace("\u2212", "-")
    with naming(path):
        rows = _rows(text)
        numeric = [row for row in rows if _count_numbers(row)]
        if not numeric:
            raise InputError("it has no table of numbers")
        at = _find_header(rows, is_header)
        if at is None and max(map(_count_numbers, numeric)) > len(numeric):
            rows = _transposed(numeric)
            at = _find_header(rows, is_header)
        return _unnamed(rows) if at is None else _named(rows[at], rows[at + 1 :])


def read_by_band(path: str | Path, names: Sequence[str]) -> list[float]:
    """A number for each band: one row, one column, or the column that has the first of these names.

    Case, spaces, underscores and a unit in brackets do not count in a name. A column `band` sets the order.
    """
    wanted = list(map(_plain, names))

    def is_header(words: Sequence[str]) -> bool:
        plain = list(map(_plain, words))
        return plain == ["band"] or not set(wanted).isdisjoint(plain)

    table = read_table(path, is_header)
    found = list(map(_plain, table.names))
    with naming(path):
        if found == ["band"]:
            raise InputError(f"its only column is 'band'. Add one that is called {names[0]}.")
        if not found and table.width > 1:
            row = next((row for row in table.rows if _count_numbers(row) > 1), table.rows[0])
            raise InputError(
                f"line {row[0].line} has several numbers ({', '.join(cell.text for cell in row[:3])})."
                " Give one a line, with a decimal point, or put a row of names on top and call their column"
                f" {names[0]}."
            )
        values = table.numbers(next((found.index(name) for name in wanted if name in found), 0))
        if "band" not in found:
            return values
        bands = table.numbers(found.index("band"))
        if sorted(bands) not in ([*range(len(bands))], [*range(1, len(bands) + 1)]):
            raise InputError("the column 'band' must have each band once, counted from 0 or from 1")
        return [value for _, value in sorted(zip(bands, values, strict=True))]


def _plain(name: str) -> str:
    return re.sub(r"\(.*|\[.*|[\W_]", "", name.lower())


def _rows(text: str) -> list[Row]:
    lines, below_numbers = [], False
    for at, line in enumerate(text.split("\n"), 1):
        kept = _COMMENT.split(line, maxsplit=1)[0]
        below_numbers = below_numbers or bool(_NUMBER.match(kept.lstrip()))
        may_name_columns = not (kept.strip() or below_numbers or re.search(r"\b\d", line))
        lines.append((at, line.lstrip("# ") if may_name_columns else kept.lstrip("% ")))
    lines = [(at, line) for at, line in lines if line.strip(' \t,;|"`:-')]
    if lines and re.match(r"\s*[\[{]\s*[-+.\d]", lines[0][1]):  # a list, which may wrap
        return [[Cell(at, word)] for at, line in lines for word in re.findall(r"[^\s,;\[\]{}]+", line)]
    judged = lines[:_JUDGED_LINES] + lines[-_JUDGED_LINES:]
    separator = max(_SEPARATORS, key=lambda mark: sum(_count_numbers(_split(*each, mark)) for each in judged))
    return [_split(at, line, separator) for at, line in lines]


def _split(at: int, line: str, separator: str) -> Row:
    if separator == " ":
        line = re.sub(r"\s[(\[][^()\[\]]*[)\]]", "", line).replace("\t", " ").strip()  # less any units
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a cell too long for any number
        cells = [line]
    return [Cell(at, cell.strip().strip("'")) for cell in cells]


def _texts(row: Row) -> list[str]:
    return [cell.text for cell in row if cell.text]


def _count_numbers(row: Row) -> int:
    return sum(bool(_NUMBER.fullmatch(text) or _NO_VALUE.fullmatch(text)) for text in _texts(row))


def _is_data(row: Row) -> bool:
    return 2 * _count_numbers(row) > len(_texts(row))


def _transposed(rows: list[Row]) -> list[Row]:
    longest = max(map(_count_numbers, rows))
    across = [row for row in rows if _is_data(row) or _count_numbers(row) == longest]
    return [list(cells) for cells in zip_longest(*across, fillvalue=Cell(across[-1][0].line, ""))]


def _find_header(rows: list[Row], is_header: Callable[[list[str]], bool]) -> int | None:
    """The last row of names above the numbers. One with more words than the numbers have cells is a title."""
    width = max((len(row) for row in rows if _is_data(row)), default=math.inf)
    found = None
    for at, row in enumerate(rows):
        if _count_numbers(row) and (found is not None or _is_data(row)):
            break
        if not _count_numbers(row) and len(_texts(row)) <= width and is_header([cell.text for cell in row]):
            found = at
    return found


def _body(rows: list[Row], first: Callable[[Row], object]) -> list[Row]:
    """From the first row of numbers to the last, less the rows from above them that a new page repeats."""
    body = list(dropwhile(lambda row: not first(row), rows))
    heads = {tuple(_texts(row)) for row in rows[: len(rows) - len(body)]}
    while body and (not first(body[-1]) or _texts(body[-1])[0].lower().startswith(("sum", "total"))):
        body.pop()
    if not body:
        raise InputError("it has no row of numbers. If it has words too, name its columns in a row on top.")
    return [row for row in body if tuple(_texts(row)) not in heads]


def _named(header: Row, rows: list[Row]) -> Table:
    body = _body([header, *rows], _count_numbers)
    for row in body:
        if _texts(row[len(header) :]):
            raise InputError(
                f"line {row[0].line} has more cells than the table has columns. Are its commas decimal?"
            )
    return Table([cell.text for cell in header], _columns(body, range(len(header))))


def _unnamed(rows: list[Row]) -> Table:
    body = _body(rows, _is_data)
    return Table([], _columns(body, sorted({at for row in body for at, cell in enumerate(row) if cell.text})))


def _columns(rows: list[Row], places: Sequence[int]) -> list[Row]:
    if len(rows) * len(places) > MAX_CHARACTERS:
        raise InputError("its rows differ too much in length for a table")
    return [[row[at] if at < len(row) else Cell(row[0].line, "") for at in places] for row in rows]
