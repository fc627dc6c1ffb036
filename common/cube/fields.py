"""A scene's header fields: ENVI keys and values, each as it was written."""

import re
from collections.abc import Iterable

from ..errors import InputError

COMMENTS = ";"  # the key under which a header's comment lines travel
OMITTED = "cubelink omitted"  # what else the source file held
CUT_FIELD = "cubelink cut"  # in the header of a scene whose instrument's lines stopped early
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
        numbers = [float(item) for item in items(lookup(fields, name) or "")]
    except ValueError:
        return None
    return numbers if len(numbers) == count else None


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
