"""Finding the cube among the named arrays of a NetCDF, HDF5 or MATLAB file."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..cube.fields import canonical
from ..errors import InputError
from .attributes import texts_of
from .choice import Axes, Choice, find_axes
from .lazy import lazy_cube, nearest_interleave

WAVELENGTH_NAMES = ("wavelength", "wavelengths", "wl", "wvl", "lambda", "central wavelength", "band centers")
_MOST_LISTED = 12
Key = tuple[slice | int, ...]


@dataclass(frozen=True, eq=False)
class Variable:
    name: str  # with its groups, as in "location/lat"
    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[Key], np.ndarray]  # as stored: not masked, and not scaled
    dims: tuple[str, ...] = ()  # the axes' names, if they have any
    attributes: dict[str, Any] = field(default_factory=dict)
    chunks: tuple[int, ...] | None = None
    is_fortran: bool = False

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
        return self.is_numeric and self.is_vector and canonical(self.base) in WAVELENGTH_NAMES

    def values(self) -> np.ndarray:
        return np.asarray(self.read((slice(None),) * len(self.shape))).ravel()

    def text(self, *names: str) -> str:
        """The first of these attributes that it has, in any spelling."""
        found = {canonical(key): value for key, value in self.attributes.items()}
        return next((",".join(texts_of(found[name])) for name in names if name in found), "")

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


def find_cube(path: Path, kind: str, variables: list[Variable], choice: Choice) -> Found:
    band_counts = {variable.size for variable in variables if variable.is_wavelength}
    variable = _pick(variables, choice.variable, band_counts)
    sizes = variable.shape[-3:]
    labels = variable.text("dimension labels").split(",")
    labels = labels if len(labels) == len(sizes) else list(variable.dims[-3:] or [""] * len(sizes))
    if len(sizes) == 2:
        order = choice.order() or find_axes(variable.name, (*sizes, 1), (*labels, "band"), set(), None)
        axes = tuple(role for role in order if role != 2)
    else:
        # MATLAB's images have their bands last, but one whose last two sizes are equal may be from Python.
        usual = (0, 1, 2) if kind == "MATLAB" and not sizes[0] != sizes[1] == sizes[2] else None
        axes = choice.order() or find_axes(variable.name, sizes, labels, band_counts, usual)
    roles = (*axes, 2)[:3]

    def read(start: int, stop: int) -> np.ndarray:
        key = [slice(start, stop) if role == 0 else slice(None) for role in axes]
        lines = variable.read((*[0] * (len(variable.shape) - 3), *key))
        return np.atleast_3d(lines).transpose(np.argsort(roles))

    shape = tuple((*sizes, 1)[roles.index(role)] for role in range(3))
    interleave = nearest_interleave(roles[::-1] if variable.is_fortran else roles)
    step = variable.chunks[-3:][axes.index(0)] if variable.chunks else 1
    cube = lazy_cube(path, kind, shape, variable.dtype, read, step)
    return Found(variable, axes, cube, interleave)


def _pick(variables: list[Variable], wanted: str | None, band_counts: set[int]) -> Variable:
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


def _listing(variables: list[Variable], separator: str) -> str:
    more = len(variables) - _MOST_LISTED
    return separator.join([*map(str, variables[:_MOST_LISTED]), *([f"{more} more"] if more > 0 else [])])
