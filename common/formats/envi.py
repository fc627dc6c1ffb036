"""ENVI headers: text to a layout and fields and back, and which data file is whose.

`spectral` supplies the format's tables and rules. Its header reader and writer are not used, because
they respell values: they split WKT at its commas, fold the case of keys and drop comments.
"""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
from spectral.io import envi

from ..base.inputs import naming, reading
from ..cube.fields import COMMENTS, canonical, items, lookup
from ..cube.interleave import AXES
from ..cube.scene import INTERLEAVES, MAX_FIELD_BYTES, MAX_MARGIN_BYTES, check_dtype, check_shape
from ..errors import InputError

DATA_SUFFIXES = tuple(f".{suffix}" for suffix in (*envi.KNOWN_EXTS, *INTERLEAVES))
LAYOUT_KEYS = ("samples", "lines", "bands", "header offset", "data type", "interleave", "byte order")
_SIGNATURE = re.compile(r"^[ \t]*ENVI\b.*", re.IGNORECASE | re.MULTILINE)
_LONGEST_ROW = 9000  # bytes: GDAL stops reading a header at a line of over 10,000
_PIECE = re.compile(r".{1,2000}$|.{1,2000},|.{1,2000} |.{2000}")  # a character takes up to four bytes
_OPENING = re.compile(r"[\w ]+=\s*\{")


@dataclass(frozen=True)
class Layout:
    """Where the samples lie in a data file."""

    shape: tuple[int, int, int]  # lines, samples, bands
    dtype: np.dtype
    interleave: str
    offset: int = 0

    @property
    def end(self) -> int:
        return self.offset + math.prod(self.shape) * self.dtype.itemsize

    @property
    def file_shape(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in AXES[self.interleave])

    def __str__(self) -> str:
        return f"{' x '.join(map(str, self.shape))}, {self.dtype.name}"


def read_header(path: Path) -> tuple[Layout, dict[str, str]]:
    """A header's layout, and its other fields as they were written."""
    with reading(path), naming(path), path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
        return parse_header(file.read(MAX_FIELD_BYTES + 1))


def parse_header(text: str) -> tuple[Layout, dict[str, str]]:
    title, body = _split_at_signature(text)
    if len(text) > MAX_FIELD_BYTES:
        raise InputError(f"a header may take {MAX_FIELD_BYTES:,} bytes, and this one is longer")
    entries: dict[str, tuple[str, str]] = {}
    comments = [f"; {row.strip()}" for row in title.split("\n") if row.strip()]
    for key, value in _entries(body):
        name = canonical(key)
        if key == COMMENTS:
            comments.append(value)
        elif name in entries and entries[name][1] != value:
            if name in LAYOUT_KEYS:
                raise InputError(f"'{name}' is given twice, as {entries[name][1]} and as {value}")
            # Readers take the last, so the earlier one lives on as a comment.
            comments += [f"; {line}" for line in " = ".join(entries[name]).split("\n")]
        if key != COMMENTS:
            entries[name] = key, value
    layout = _layout({name: value for name, (_, value) in entries.items()})
    fields = dict(entry for name, entry in entries.items() if name not in LAYOUT_KEYS)
    return layout, fields | ({COMMENTS: "\n".join(comments)} if comments else {})


def format_header(layout: Layout, fields: dict[str, str]) -> bytes:
    lines, samples, bands = layout.shape
    data_type = envi.dtype_to_envi[np.dtype(layout.dtype.name).char]
    big_endian = int(layout.dtype.str[0] == ">")
    values = samples, lines, bands, layout.offset, data_type, layout.interleave, big_endian
    rows = ["ENVI", *(f"{key} = {value}" for key, value in zip(LAYOUT_KEYS, values, strict=True))]
    if lookup(fields, "file type") is None:
        rows.append("file type = ENVI Standard")
    for key, value in fields.items():
        rows += _rows(key, value)
    return "".join(f"{row}\n" for row in rows).encode("utf-8", "surrogateescape")


def _rows(key: str, value: str) -> list[str]:
    """A field's text. One from a stream that would read back as other fields is made a comment."""
    if key == COMMENTS:
        rows = (piece for row in value.splitlines() for piece in _wrapped(row))
        return [row if row.startswith(";") else f"; {row}" for row in rows]
    pieces = [piece for row in value.split("\n") for piece in _wrapped(row)]
    if len(pieces) > value.count("\n") + 1:
        value = "\n".join(pieces) if value.startswith("{") else "{" + "\n".join(pieces) + "}"
    row = f"{key} = {value}"
    try:
        sound = list(_entries(row)) == [(key, value)] and "\r" not in row
    except InputError:
        sound = False
    return [row] if sound and canonical(key) not in LAYOUT_KEYS else _rows(COMMENTS, row)


def _wrapped(row: str) -> list[str]:
    """A row too long for GDAL, broken after a comma if there is one, or else at a space."""
    if len(row.encode(errors="replace")) <= _LONGEST_ROW:
        return [row]
    return [piece.strip() for piece in _PIECE.findall(row) if piece.strip()]


def _split_at_signature(text: str) -> tuple[str, str]:
    """What stands above the line that says ENVI, such as a title, and what stands below."""
    if (found := _SIGNATURE.search(text)) and "=" not in text[: found.start()]:
        return text[: found.start()], text[found.end() :]
    if {"NROWS", "NCOLS"} <= set(text[:4096].upper().split()):
        raise InputError(
            "this is an ESRI header, not an ENVI one. Convert the image with `gdal_translate -of ENVI`."
        )
    raise InputError("this is not an ENVI header, which is ASCII or UTF-8 text that starts with ENVI")


def _entries(text: str) -> Iterator[tuple[str, str]]:
    rows = iter(text.split("\n"))
    for row in rows:
        key, equals, value = (part.strip() for part in row.partition("="))
        if key.startswith(";") or not (key and equals):
            if canonical(row[:40].replace(":", " ")).rpartition(" ")[0] in LAYOUT_KEYS:
                raise InputError(f"the line {row.strip()[:40]!r} needs an '=' between its key and its value")
            if row.strip():
                yield COMMENTS, row.strip() if key.startswith(";") else f"; {row.strip()}"
        elif value.startswith("{"):
            value, brace, rest = _braced(key, value, rows).rpartition("}")
            yield key, value + brace
            if rest:
                yield COMMENTS, rest.strip()
        else:
            yield key, value


def _braced(key: str, first: str, rows: Iterator[str]) -> str:
    """The rows of a value in braces. One left open must not swallow the next fields unnoticed."""
    parts, depth = [], 0
    for row in chain([first], rows):
        if _OPENING.match(row):
            break
        parts.append(row.rstrip())
        if not row.startswith(";"):
            depth += row.count("{") - row.count("}")
            if depth <= 0 or row.rstrip().endswith("}"):
                return "\n".join(parts)
    raise InputError(f"the brace after '{key[:40]}' is never closed")


def _layout(values: dict[str, str]) -> Layout:
    if "spectral library" in canonical(values.get("file type", "")):
        raise InputError("this is an ENVI spectral library, a list of spectra and not an image")
    if canonical(values.get("file type", "")) in ("tiff", "envi meta file"):
        raise InputError(
            f"the header stands for a file of type {values['file type']}, not raw samples. Name that file."
        )
    if values.get("file compression", "0") != "0":
        raise InputError("the data file is compressed. Unpack it with gunzip, and remove 'file compression'.")
    for name in ("major frame offsets", "minor frame offsets"):
        if set(items(values.get(name, "0"))) - {"0"}:
            raise InputError(f"data files with '{name}' between their samples cannot be read")
    shape = _number(values, "lines"), _number(values, "samples"), _number(values, "bands")
    check_shape(*shape)
    data_type, byte_order = _number(values, "data type"), _number(values, "byte order", 0)
    if str(data_type) not in envi.envi_to_dtype:
        raise InputError(f"'data type = {data_type}' is none of ENVI's types")
    if byte_order not in (0, 1):
        raise InputError(f"'byte order' must be 0 or 1, and is {byte_order}")
    dtype = np.dtype(envi.envi_to_dtype[str(data_type)])
    check_dtype(dtype)
    dtype = dtype.newbyteorder(">" if byte_order else "<")
    offset = _number(values, "header offset", 0)
    if not 0 <= offset <= MAX_MARGIN_BYTES:
        raise InputError(f"'header offset' may be 0 to {MAX_MARGIN_BYTES:,}, and is {offset:,}")
    # With one band, the three interleaves are the same file.
    interleave = _word(values, "interleave", "bsq" if shape[2] == 1 else None).lower()
    if interleave not in INTERLEAVES:
        raise InputError(f"'interleave' must be bsq, bil or bip, and is {interleave[:40]!r}")
    return Layout(shape, np.dtype(dtype.str), interleave, offset)


def _word(values: dict[str, str], name: str, default: object) -> str:
    if name not in values and default is None:
        raise InputError(f"the header has no '{name}'")
    return values.get(name, str(default)).partition(";")[0].strip("{} \t\n")


def _number(values: dict[str, str], name: str, default: int | None = None) -> int:
    word = _word(values, name, default)
    try:
        return int(word)
    except ValueError:
        raise InputError(f"'{name}' must be a whole number, and is {word[:40]!r}") from None


def data_candidates(header: Path) -> list[Path]:
    """The files beside a header that a reader could take for its data, in the order that it would try."""
    suffixes = ("", *DATA_SUFFIXES)
    return [found for suffix in suffixes for found in _spellings(header.with_suffix(""), suffix)]


def header_candidates(data: Path) -> list[Path]:
    """The same for the header of a data file."""
    return _spellings(data, ".hdr") + _spellings(data.with_suffix(""), ".hdr")


def _spellings(stem: Path, suffix: str) -> list[Path]:
    """The first of a suffix's spellings that names a file."""
    paths = (Path(f"{stem}{spelling}") for spelling in (suffix, suffix.upper(), suffix.title()))
    return [path for path in paths if os.path.isfile(path)][:1]


def data_file(header: Path) -> Path:
    layout, _ = read_header(header)
    candidates = data_candidates(header)
    if not candidates:
        raise InputError(
            f"{header} has no data file beside it, such as {header.stem}.img."
            " If it has another suffix, name it in place of the header."
        )
    fitting = [path for path in candidates if path.stat().st_size >= layout.end] or candidates[:1]
    if len(fitting) > 1:
        names = " or ".join(path.name for path in fitting)
        raise InputError(f"the data of {header} could be {names}. Name that file in place of the header.")
    return fitting[0]
