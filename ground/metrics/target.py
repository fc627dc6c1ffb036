"""The spectrum that a matched filter looks for, from a text file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...common.base.inputs import naming
from ...common.base.tables import read_table
from ...common.cube.scene import Scene
from ...common.cube.wavelengths import nanometres_of, to_nanometres
from ...common.errors import InputError

_PLACES = ("wave", "lambda", "nm", "micro", "band")  # how the name of such a column starts


@dataclass(frozen=True)
class Target:
    spectrum: np.ndarray  # NaN in the bands that the filter leaves out
    is_absorption: bool = False  # a gas's, which dims the background, and not a material's own spectrum


def read_target(path: Path, scene: Scene, is_absorption: bool) -> Target:
    """A value for each band, or a column of values beside one of wavelengths or of band numbers."""
    table = read_table(path, lambda words: any(word.lower().startswith(_PLACES) for word in words))
    bands, names = scene.cube.shape[2], [name.lower() for name in table.names]
    columns = [at for at, cell in enumerate(table.rows[0]) if re.match(r"[-+]?[.,]?\d", cell.text)]
    named = [at for start in _PLACES for at, name in enumerate(names) if name.startswith(start)]
    places = named or list(range(table.width > 1))
    with naming(path):
        if len(columns := [at for at in columns if at not in places]) != 1:
            raise InputError(
                f"line {table.rows[0][0].line} has {len(columns)} values, and a target has one a row"
            )
        values = np.array(table.numbers(columns[0]))
        if places:
            given = np.array(table.numbers(places[0], units=True))
            values = _at_bands(np.sort(given), values[np.argsort(given, kind="stable")], scene)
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
