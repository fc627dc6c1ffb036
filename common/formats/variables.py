"""The named arrays of a NetCDF, HDF5, Zarr or MATLAB file, and finding the cube among them."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from ..cube.fields import canonical
from ..cube.wavelengths import unit_symbol
from ..errors import InputError
from .attributes import texts_of
from .choice import Axes, find_axes, role_of
from .lazy import Box, Opener, Read, Stored, lazy_cube, nearest_interleave
from .request import Request

_WAVELENGTH = re.compile(r"\b(wavelengths?|wl|wvl|cw|lambda|band cent(er|re)s?)\b")
_OF_WAVELENGTHS = re.compile(
    r"\b(good|bad|fwhm|width|flags?|mask|error|uncertainty|shift|range|index|units?)\b"
)
_MOST_LISTED = 12


class UnplacedError(Exception):
    """The file tells of a place that we cannot keep."""


@dataclass(frozen=True, eq=False)
class Variable:
    name: str  # with its groups, as in "location/lat"
    shape: tuple[int, ...]
    dtype: np.dtype
    open: Opener  # it reads the values as stored: not masked, and not scaled
    dims: tuple[str, ...] = ()  # the axes' names, if they have any
    attributes: dict[str, Any] = field(default_factory=dict)
    chunks: tuple[int, ...] | None = None
    is_fortran: bool = False

    @classmethod
    def of(cls, name: str, array: np.ndarray, **more: Any) -> "Variable":
        return cls(name, array.shape, array.dtype, lambda: nullcontext(array.__getitem__), **more)

    @property
    def base(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_numeric(self) -> bool:
        return self.dtype.kind in "iuf"

    @property
    def is_vector(self) -> bool:
        return self.size in self.shape

    @property
    def is_wavelength(self) -> bool:
        """By its name, or as a dimension's coordinate in units of light."""
        name = canonical(self.base)
        is_named = _WAVELENGTH.search(name) and not _OF_WAVELENGTHS.search(name)
        is_axis = self.dims == (self.base,) and unit_symbol(self.text("units")) in ("nm", "um", "cm-1")
        return self.is_numeric and self.is_vector and bool(is_named or is_axis)

    @property
    def role(self) -> int | None:
        """Of a coordinate: the cube's axis that it goes along, by CF's attributes or by its name."""
        marks = f"{self.text('axis')} {self.text('standard name')} {self.text('units')}".lower()
        for role, pattern in enumerate((r"(^|_)y[ _]|latitude|north", r"(^|_)x[ _]|longitude|east")):
            if re.search(pattern, marks):
                return role
        return role_of(self.base)

    def values(self) -> np.ndarray:
        with self.open() as read:
            return np.asarray(read((slice(None),) * len(self.shape))).ravel()

    def unpack(self, values: np.ndarray) -> np.ndarray:
        """What stored values stand for."""
        if not {"scale_factor", "add_offset"} & set(self.attributes):
            return values
        gain, offset = self.attributes.get("scale_factor", 1), self.attributes.get("add_offset", 0)
        return values * np.asarray(gain, float) + np.asarray(offset, float)

    def text(self, *names: str) -> str:
        """The first of these attributes that it has, in any spelling."""
        found = {canonical(key): value for key, value in self.attributes.items()}
        return next((",".join(texts_of(found[name])) for name in names if name in found), "")

    def nearest(self, others: Iterable["Variable"]) -> list["Variable"]:
        """Those that belong to it most: by their groups, then by the words of their names."""

        def closeness(other: Variable) -> tuple[int, int]:
            shared = set(PurePosixPath(self.name, "_").parents) & set(PurePosixPath(other.name).parents)
            return len(shared), len(set(canonical(self.base).split()) & set(canonical(other.base).split()))

        others = list(others)
        best = max(map(closeness, others), default=None)
        return [other for other in others if closeness(other) == best]

    def __str__(self) -> str:
        return f"{self.name} ({' x '.join(map(str, self.shape)) or 'one value'})"


@dataclass(frozen=True)
class Found:
    variable: Variable
    axes: Axes  # of its last three axes, or of its only two
    cube: np.ndarray
    interleave: str

    def dim(self, role: int) -> str | None:
        dims = self.variable.dims[-3:]
        return dims[self.axes.index(role)] if dims and role in self.axes else None


def pick_cube(variables: list[Variable], wanted: str | None, band_counts: set[int]) -> Variable:
    arrays = [each for each in variables if each.dtype.kind in "iufc" and set(each.shape[:-3]) <= {1}]
    cubes = [each for each in arrays if len(each.shape) >= 3]
    images = [each for each in arrays if len(each.shape) == 2 and not each.is_vector]
    if wanted is None:
        candidates = [each for each in cubes if band_counts & set(each.shape[-3:])] or cubes
        # Beside an array of four axes, one of two is a mask or a coordinate.
        candidates = candidates or (images if all(len(each.shape) < 4 for each in variables) else [])
    else:
        candidates = [each for each in cubes + images if each.name == wanted.strip("/")]
        candidates = candidates or [each for each in cubes + images if each.base == wanted]
    if len(candidates) == 1:
        return candidates[0]
    if candidates:
        raise InputError(f"the cube could be {_listing(candidates, ' or ')}. Choose with --variable NAME.")
    if wanted is not None and cubes + images:
        raise InputError(
            f"it has no cube named {wanted!r}. --variable takes {_listing(cubes + images, ' or ')}."
        )
    raise InputError(
        f"it has no array of numbers with three axes, but {_listing(variables, ', ') or 'nothing'}"
    )


def orient(request: Request, variable: Variable, others: list[Variable], bands_last: bool) -> Found:
    """`bands_last` says that the format's users keep (lines, samples, bands), where nothing else tells."""
    sizes, order = variable.shape[-3:], request.choice.order()
    roles = _roles(variable, others)
    if len(sizes) == 2:
        order = order or find_axes(variable.name, (*sizes, 1), (*roles, 2), set(), None)
        axes = tuple(role for role in order if role != 2)
    else:
        # An array whose last two sizes are equal may be a square image with its bands first.
        usual = (0, 1, 2) if bands_last and not sizes[0] != sizes[1] == sizes[2] else None
        counts = {each.size for each in others if each.is_wavelength}
        axes = order or find_axes(variable.name, sizes, roles, counts, usual)
    step = -1 if variable.is_fortran else 1
    stored_axes = (*axes, 2)[:3][::step]
    lead = (slice(0, 1),) * (len(variable.shape) - 3)

    @contextmanager
    def opened() -> Iterator[Read]:
        def read_box(box: Box) -> np.ndarray:
            values = read((*lead, *box[::step][: len(sizes)]))
            values = values.reshape([each.stop - each.start for each in box[::step]])
            return values.T if variable.is_fortran else values

        with variable.open() as read:
            yield read_box

    chunks = variable.chunks and (*variable.chunks[-3:], 1)[:3][::step]
    cube = lazy_cube(request, Stored((*sizes, 1)[:3][::step], variable.dtype, opened, chunks), stored_axes)
    return Found(variable, axes, cube, nearest_interleave(stored_axes))


def _roles(variable: Variable, others: list[Variable]) -> list[int | None]:
    count = len(variable.shape[-3:])
    labels = variable.text("dimension labels").split(",")
    if len(labels) == count:
        return list(map(role_of, labels))
    coordinates = {each.base: each.role for each in others if each.dims == (each.base,)}
    return [coordinates.get(dim, role_of(dim)) for dim in variable.dims[-3:] or [""] * count]


def _listing(variables: list[Variable], separator: str) -> str:
    more = len(variables) - _MOST_LISTED
    return separator.join([*map(str, variables[:_MOST_LISTED]), *([f"{more} more"] if more > 0 else [])])
