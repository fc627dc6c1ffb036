"""What a scene's wavelengths mean. Every part of cubelink goes by this rule for their units."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.text import printable
from .fields import lookup, numbers_of, wavelengths_of

_LIGHT = 299_792_458e9  # nanometres a second
# ENVI's name of a unit, its symbol, its spellings, and the nanometres of a value v: factor * v ** power.
_UNITS = (
    ("Nanometers", "nm", r"nm|nanomet(er|re)s?", 1, 1),
    ("Micrometers", "um", r"[u\xb5\u03bc\udcb5]m|microns?|micromet(er|re)s?", 1e3, 1),
    ("Millimeters", "mm", r"mm|millimet(er|re)s?", 1e6, 1),
    ("Centimeters", "cm", r"cm|centimet(er|re)s?", 1e7, 1),
    ("Meters", "m", r"m|met(er|re)s?", 1e9, 1),
    ("Angstroms", "angstrom", r"å|[aå]ngstr[oö]ms?", 0.1, 1),
    ("Wavenumber", "cm-1", r"wavenumbers?|cm(\^|\*\*)?-1|1/cm", 1e7, -1),
    ("GHz", "GHz", r"ghz", _LIGHT / 1e9, -1),
    ("MHz", "MHz", r"mhz", _LIGHT / 1e6, -1),
)
_UNSTATED = ("", "unknown", "<unspecified>")
_MOST_MICROMETRES = 100  # no optical band lies below 100 nm or above 100 µm, so the numbers tell their unit
_RGB_NANOMETRES = 650, 550, 460
_GAP = 3  # usual spacings between two bands, across which no line is drawn


def _plain(units: str) -> str:
    return re.sub(r"[\0\s{}()\[\].]", "", units.partition(";")[0].lower())


def _find(units: str) -> tuple[str, str, str, float, int] | None:
    return next((unit for unit in _UNITS if re.fullmatch(unit[2], _plain(units))), None)


def unit_name(units: str) -> str:
    """ENVI's name for them, if it has one."""
    return unit[0] if (unit := _find(units)) else units


def unit_symbol(units: str) -> str:
    """CF's."""
    return unit[1] if (unit := _find(units)) else units


def is_length(units: str) -> bool:
    return bool((unit := _find(units)) and unit[4] > 0)


def to_nanometres(wavelengths: ArrayLike, units: str = "") -> np.ndarray | None:
    """None if they tell no wavelength: `Index`, an unknown unit, or a mere count of the bands."""
    values = np.asarray(wavelengths, float)
    if _plain(units) in _UNSTATED:
        if values[0] in (0, 1) and (np.diff(values) == 1).all():
            return None
        units = "um" if values.max() < _MOST_MICROMETRES else "nm"
    if not (unit := _find(units)):
        return None
    with np.errstate(all="ignore"):
        nanometres: np.ndarray = unit[3] * values ** unit[4]
    return nanometres if np.isfinite(nanometres).all() else None


def nanometres_of(fields: dict[str, str], bands: int) -> np.ndarray | None:
    """Each band's wavelength, if the fields tell it. Wavenumbers and frequencies are converted."""
    wavelengths = wavelengths_of(fields, bands)
    return to_nanometres(wavelengths, lookup(fields, "wavelength units") or "") if wavelengths else None


def rgb_bands(fields: dict[str, str], bands: int) -> list[int]:
    """The bands to show as red, green and blue."""
    nanometres = nanometres_of(fields, bands)
    if nanometres is not None and nanometres.min() < 500 and nanometres.max() > 600:
        return [int(np.abs(nanometres - wanted).argmin()) for wanted in _RGB_NANOMETRES]
    if (stated := numbers_of(fields, "default bands", 3)) and all(1 <= band <= bands for band in stated):
        return [int(band) - 1 for band in stated]
    return [0, 1, 2] if bands == 3 else [bands * share // 4 for share in (3, 2, 1)]


@dataclass(frozen=True)
class SpectralAxis:
    """What spectra are plotted against: nanometres for any length, and otherwise the header's own units."""

    values: np.ndarray
    label: str
    in_nanometres: bool = False

    @classmethod
    def of(cls, fields: dict[str, str], bands: int) -> "SpectralAxis":
        wavelengths, units = wavelengths_of(fields, bands), lookup(fields, "wavelength units") or ""
        if not wavelengths or not np.isfinite(wavelengths).all():
            return cls(np.arange(bands), "band")
        nanometres = to_nanometres(wavelengths, units)
        if nanometres is not None and (is_length(units) or _plain(units) in _UNSTATED):
            return cls(nanometres, "wavelength (nm)", True)
        return cls(np.array(wavelengths), printable(unit_name(units), " ")[:40] or "Index")

    @property
    def breaks(self) -> np.ndarray:
        """The bands that follow a gap."""
        spacing = np.abs(np.diff(self.values))
        return np.flatnonzero(spacing > _GAP * np.median(spacing)) + 1 if len(spacing) else np.array([], int)
