"""The value of an option that has a number for each band: one number, a list, or a text file."""

import os
import re
from collections.abc import Sequence

from ..common.errors import OptionError

_BOUND_NAMES = ("max_error", "maximum error", "error bound", "bound", "error")


def parse_bounds(text: str) -> list[float]:
    return parse_by_band(text, "--max-error", _BOUND_NAMES)


def parse_by_band(text: str, option: str, names: Sequence[str]) -> list[float]:
    """`names` are what a table may call the column."""
    try:
        return [float(word) for word in re.sub("[,;]", " ", text.strip().strip("[]{}()")).split()]
    except ValueError:
        if not os.path.isfile(text):
            raise OptionError(
                f"{option} takes a number, a list such as 2,2,8, or a text file, and {text!r} is none"
            ) from None
    from ..common.base.tables import read_by_band

    return read_by_band(text, names)
