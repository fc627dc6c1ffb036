"""The spectrum that a matched filter looks for, from a text file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...common.base.inputs import naming
from ...common.base.tables import read_table
from ...common.cube.scene import Scene
from ...common.cube.wavelengths import nanometres_of, to_nanometres
from ...common.errors import InputError

_PLACES = ("wave", "lambda", "band", "nm", "micro")  # how the name of a first column starts


@dataclass(frozen=True)
class Target:
    spectrum: np.ndarray  # NaN in the bands that the filter leaves out
    is_absorption: bool = False  # a gas's, which dims the background, and not a material's own spectrum


def read_target(path: Path, scene: Scene, is_absorption: bool) -> Target:
    """A value for each band, or a last column of values after one of wavelengths or of band numbers."""
    table = read_table(path, lambda words: any(word.lower().startswith(_PLACES) for word in words[:1]))
    bands = scene.cube.shape[2]
    with naming(path):
        names = [name.lower() for name in table.names]
        if table.width > 2 + (len(names) > 2 and names[0].startswith("band")):
            raise InputError(
                f"it has {table.width} columns, and a target is a wavelength and one value a row"
            )
        values = np.array(table.numbers(table.width - 1))
        if table.width > 1:
            places = np.array(table.numbers(table.width - 2, units=True))
            order = np.argsort(places, kind="stable")
            values = _at_bands(places[order], values[order], scene)
        if len(values) != bands:
            raise InputError(
                f"it has {len(values)} values and no wavelengths, and the cube has {bands} bands"
            )
    return Target(values, is_absorption)


def _at_bands(places: np.ndarray, values: np.ndarray, scene: Scene) -> np.ndarray:
    given, wanted = to_nanometres(places), nanometres_of(scene.fields, scene.cube.shape[2])
    if given is None:  # they count the bands
        return values
    if wanted is None:
        raise InputError("the cube has no wavelengths to place it by. Give one column, with a value a band.")
    spectrum: np.ndarray = np.interp(wanted, given, values, np.nan, np.nan)
    if np.isnan(spectrum).all():
        raise InputError(f"it runs from {given[0]:g} to {given[-1]:g} nm, where the cube has no band")
    return spectrum
