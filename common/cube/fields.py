"""A scene's header fields: ENVI keys and values, each as it was written."""

import logging
import re
from collections.abc import Iterable

from ..errors import InputError

COMMENTS = ";"  # the key under which a header's comment lines travel
OMITTED = "cubelink omitted"  # what else the source file held
CUT_FIELD = "cubelink cut"  # in the header of a scene whose instrument's lines stopped early
REPLACES_FIELD = "cubelink replaces"  # of a watched file that has changed since it was first sent
WKT = "coordinate system string"
TRANSFORM = "cubelink transform"  # stands in for `map info`, which cannot tell of a sheared grid
WKT2 = "cubelink crs"  # of a CRS that the first version of WKT, which ENVI has, cannot name
GRID_FIELDS = ("map info", "projection info", WKT, WKT2, TRANSFORM)
MAP_FIELDS = (*GRID_FIELDS, "geo points", "rpc info", "pixel size", "x start", "y start")
VALID_RANGE = "cubelink valid range"  # by CF, samples outside it hold no data
GAINS, OFFSETS, UNITS = "data gain values", "data offset values", "data units"
# Lists that readers apply band by band, however many items they have.
_BY_BAND = (
    *("wavelength", "fwhm", "bbl", "band names", "band units", "solar irradiance", GAINS, OFFSETS),
    *("data reflectance gain values", "data reflectance offset values"),
)
# Lists that may have as many items as there are bands by chance. Any other such list goes by band.
_NOT_BY_BAND = (
    *(*MAP_FIELDS, COMMENTS, OMITTED, VALID_RANGE, "ortho geotransform", "class lookup", "class names"),
    *("default bands", "description", "history", "major frame offsets", "minor frame offsets"),
    *("z plot average", "z plot range", "z plot titles", "valid range", "actual range"),
)
_log = logging.getLogger(__name__)
_CODES = "00|0A|0D|25|2C|7B|7D"
_SPECIAL = re.compile(rf"[\0\n\r,{{}}]|%(?={_CODES})")
_ESCAPED = re.compile(f"%({_CODES})")


def canonical(key: str) -> str:
    return " ".join(key.lower().replace("_", " ").split())


def lookup(fields: dict[str, str], name: str) -> str | None:
    return next((value for key, value in fields.items() if canonical(key) == name), None)


def assign(fields: dict[str, str], name: str, value: str) -> None:
    """Set a field, under the spelling and in the place that it already has."""
    fields[next((key for key in fields if canonical(key) == name), name)] = value


def items(value: str) -> list[str]:
    """The items of a list in braces. A comma before the first or after the last adds none."""
    text = " ".join(row for row in value.split("\n") if not row.startswith(";"))
    text = text.strip().removeprefix("{").removesuffix("}").strip().removeprefix(",").removesuffix(",")
    return [item.strip() for item in text.split(",")] if text else []


def braced(values: Iterable[object]) -> str:
    return "{" + ", ".join(map(str, values)) + "}"


def nodata_of(fields: dict[str, str]) -> float | None:
    value = lookup(fields, "data ignore value") or ""
    if not items(value):
        return None
    try:
        (number,) = {repr(float(item.partition(";")[0])) for item in items(value)}  # as text, NaN equals NaN
    except ValueError:
        raise InputError(
            f"'data ignore value' must be one number, and is {value[:40]!r}. Give it with --nodata."
        ) from None
    return float(number)


def has_classes(fields: dict[str, str]) -> bool:
    return "classification" in canonical(lookup(fields, "file type") or "") or any(
        lookup(fields, name) for name in ("class names", "class lookup")
    )


def wavelengths_of(fields: dict[str, str], bands: int) -> list[float] | None:
    """A wavelength for each band, in the header's units, if it has them."""
    return numbers_of(fields, "wavelength", bands)


def numbers_of(fields: dict[str, str], name: str, count: int) -> list[float] | None:
    """A list's numbers, if it has exactly so many."""
    try:
        return [float(item) for item in _counted(lookup(fields, name) or "", count)] or None
    except ValueError:
        return None


def _counted(value: str, count: int) -> list[str]:
    """A list's items if it has so many, or else none. Numbers between spaces may have decimal commas."""
    if len(found := items(value)) == count:
        return found
    words = re.sub(r"[,;](\s|$)|;", " ", value.strip("{} \n")).split()
    is_numbers = all(re.fullmatch(r"[-+]?\d+([.,]\d+)?([eE][-+]?\d+)?", word) for word in words)
    may_be_thousands = {bool(re.fullmatch(r"[1-9]\d?,\d{3}", word)) for word in words if "," in word} == {
        True
    }
    is_clear = is_numbers and not may_be_thousands and len(words) == count > 1
    return [word.replace(",", ".") for word in words] if is_clear else []


def band_items(key: str, value: str, bands: int) -> list[str]:
    """The items of a field that has one for each band. Any other field has none."""
    if canonical(key) in _BY_BAND:
        return _counted(value, bands)
    is_list = value.startswith("{") and canonical(key) not in _NOT_BY_BAND
    return found if is_list and len(found := items(value)) == bands else []


def keep_bands(fields: dict[str, str], bands: list[int], count: int) -> dict[str, str]:
    """The fields of these bands, out of `count`."""
    kept = {}
    numbers = {str(band + 1): at + 1 for at, band in enumerate(bands)}  # ENVI counts from 1
    for key, value in fields.items():
        if canonical(key) == "default bands":
            if all(number in numbers for number in items(value)):
                kept[key] = braced(numbers[number] for number in items(value))
        elif values := band_items(key, value, count):
            kept[key] = braced(values[band] for band in bands)
        elif canonical(key) in _BY_BAND and items(value):
            _log.warning(
                f"'{key}' is left out: it has {len(items(value))} items for {count} bands,"
                " so which belongs to which is not known"
            )
        else:
            kept[key] = value
    return kept


def number_text(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def listed(texts: Iterable[str]) -> str:
    """A list of any texts. What would end an item or the list is written as in a URL, and no text as %00."""
    return braced(_SPECIAL.sub(lambda found: f"%{ord(found[0]):02X}", text or "\0") for text in texts)


def unlisted(value: str) -> list[str]:
    return [_ESCAPED.sub(lambda found: chr(int(found[1], 16)), item).strip("\0") for item in items(value)]


def discard(fields: dict[str, str], *names: str) -> None:
    for key in [key for key in fields if canonical(key) in names]:
        del fields[key]
