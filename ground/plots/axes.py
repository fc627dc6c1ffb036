"""What the plots share."""

import io
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from ...common.cube.wavelengths import SpectralAxis

ORIGINAL, REBUILT, LOST = "#222222", "#d95f02", "#00b4d8"


def png_of(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def plot_spectrum(panel: Axes, axis: SpectralAxis, spectrum: ArrayLike, **style: Any) -> None:
    points = (np.insert(np.asarray(each, float), axis.breaks, np.nan) for each in (axis.values, spectrum))
    style = {"linewidth": 1, "marker": "o" if len(axis.values) < 16 else ""} | style
    panel.plot(*points, **style)
    panel.set_xlabel(axis.label, parse_math=False)
    panel.grid(alpha=0.3)


def placing(lines: int, samples: int) -> dict[str, Any]:
    """The options with which `imshow` spreads an image of any size over these lines and samples."""
    aspect = "equal" if 0.25 <= lines / samples <= 4 else "auto"
    return dict(extent=(-0.5, samples - 0.5, lines - 0.5, -0.5), aspect=aspect)


def circle(panel: Axes, line: int, sample: int) -> None:
    panel.plot(sample, line, "o", markersize=11, markerfacecolor="none", markeredgecolor="cyan")


def label_plainly(axis: Axis) -> None:
    """Ticks such as 0.2, 0.5 and 1 on a logarithmic axis."""
    low, high = axis.get_view_interval()
    steps = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
    axis.set_major_locator(steps if high > 5 * low else MaxNLocator(5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
