"""Which array of a file is the cube, and which of its axes is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from ..cube.fields import canonical
from ..cube.interleave import AXES
from ..errors import InputError, OptionError

NAMES = ("lines", "samples", "bands")
Axes = tuple[int, ...]  # for each axis of an array, its place in NAMES
_LABELS = (
    r"(number of )?(line|scan)|row|(ortho |n)?y(dim)?|r?lat|latitude|northing|downtrack|along track",
    r"sample|col|column|(ortho |n)?x(dim)?|r?lon|longitude|easting|crosstrack|pixel(s per (line|scan))?",
    r"(.* )?(band|wavelength|wl|channel)( .*)?",
)


@dataclass(frozen=True)
class Choice:
    """What the user says of a file that leaves it open."""

    variable: str | None = None
    axes: str | None = None  # such as "bands,lines,samples", or an interleave

    def __post_init__(self) -> None:
        self.order()

    def order(self) -> Axes | None:
        if self.axes is None:
            return None
        words = self.axes.lower().replace(",", " ").split()
        roles = AXES.get("".join(words)) or tuple(role_of(word) for word in words)
        if len(roles) != 3 or set(roles) != {0, 1, 2}:
            raise OptionError(f"--axes takes lines,samples,bands in any order, and not {self.axes!r}")
        return tuple(role or 0 for role in roles)

    def check(self, options: Sequence[str], file: str) -> None:
        for option in ("variable", "axes"):
            if getattr(self, option) is not None and option not in options:
                raise OptionError(f"--{option} does not apply to {file}, whose layout is not in doubt")


def role_of(label: str) -> int | None:
    """The place in NAMES of an axis that has this name."""
    name = canonical(label).removesuffix("s")
    return next((role for role, pattern in enumerate(_LABELS) if re.fullmatch(pattern, name)), None)


def find_axes(
    name: str, shape: Sequence[int], roles: Sequence[int | None], band_counts: set[int], usual: Axes | None
) -> Axes:
    """The one order that fits the axes' known roles and the number of wavelengths, or else the usual one."""
    orders: list[Axes] = list(permutations(range(3)))
    orders = [
        o for o in orders if all(role in (None, at) for role, at in zip(roles, o, strict=True))
    ] or orders
    orders = [order for order in orders if shape[order.index(2)] in band_counts] or orders
    orders = [order for order in orders if order.index(0) < order.index(1)] or orders
    if len(orders) == 1:
        return orders[0]
    if usual and usual in orders:
        return usual
    options = (
        f"--axes {','.join(NAMES[role] for role in order)} ({shape[order.index(2)]} bands)"
        for order in orders
    )
    raise InputError(
        f"'{name}' is {' x '.join(map(str, shape))}, and the file does not say which axis has the bands."
        f" Give {' or '.join(options)}."
    )
