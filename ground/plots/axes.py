"""What a picture needs to know of a scene's bands: their axis, and three of them for colour."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...common.base.text import printable
from ...common.cube.fields import lookup, numbers_of, wavelengths_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RGB_NANOMETRES = (650, 550, 460)


@dataclass(frozen=True)
class SpectralAxis:
    values: np.ndarray
    label: str

    @classmethod
    def of(cls, fields: dict[str, str], bands: int) -> "SpectralAxis":
        wavelengths = wavelengths_of(fields, bands)
        if not wavelengths or not np.isfinite(wavelengths).all():
            return cls(np.arange(bands), "band")
        units = printable(lookup(fields, "wavelength units") or "", " ")[:40]
        return cls(np.array(wavelengths), f"wavelength ({units})" if units else "wavelength")

    @property
    def breaks(self) -> np.ndarray:
        """The bands that follow a gap, across which no line is drawn."""
        spacing = np.abs(np.diff(self.values))
        return np.flatnonzero(spacing > 3 * np.median(spacing)) + 1 if len(spacing) else np.array([], int)

    def plot(self, panel: "Axes", spectrum: ArrayLike, **style: Any) -> None:
        points = (np.insert(np.asarray(each, float), self.breaks, np.nan) for each in (self.values, spectrum))
        style = {"linewidth": 1, "marker": "o" if len(self.values) < 16 else ""} | style
        panel.plot(*points, **style)
        panel.set_xlabel(self.label, parse_math=False)
        panel.grid(alpha=0.3)


def nanometres_of(fields: dict[str, str], bands: int) -> np.ndarray | None:
    if not (wavelengths := wavelengths_of(fields, bands)):
        return None
    return np.array(wavelengths) * (1000 if max(wavelengths) < 30 else 1)  # micrometres


def rgb_bands(fields: dict[str, str], bands: int) -> list[int]:
    nanometres = nanometres_of(fields, bands)
    if nanometres is not None and nanometres.min() < 500 and nanometres.max() > 600:
        return [int(np.abs(nanometres - wanted).argmin()) for wanted in _RGB_NANOMETRES]
    if (stated := numbers_of(fields, "default bands", 3)) and all(1 <= band <= bands for band in stated):
        return [int(band) - 1 for band in stated]
    return [0, 1, 2] if bands == 3 else [bands * share // 4 for share in (3, 2, 1)]
