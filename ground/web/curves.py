"""A pixel's spectra, for the page's charts and as CSV."""

import csv
import io
from collections.abc import Sequence

import msgspec
import numpy as np

from ...common.cube.wavelengths import SpectralAxis


class Curve(msgspec.Struct):
    kind: str  # measured, or estimate
    line: int  # in its own image
    sample: int
    axis: list[float]
    axis_label: str
    breaks: list[int]
    values: list[float]  # NaN where there is no data, and none where the line has not come
    spread: float | None = None  # of an estimate, over all its bands
    remark: str = ""

    @classmethod
    def of(cls, kind: str, line: int, sample: int, axis: SpectralAxis, values: np.ndarray) -> "Curve":
        return cls(
            kind, line, sample, axis.values.tolist(), axis.label, axis.breaks.tolist(), values.tolist()
        )


def csv_of(curves: Sequence[Curve]) -> str:
    """A row for each band of each curve, and a column for each kind of axis."""
    labels = list(dict.fromkeys(curve.axis_label for curve in curves if curve.axis_label != "band"))
    # A header's units would be run as a formula if they began like one.
    names = [label if label[:1].isalnum() else f"units {label}" for label in labels]
    writer = csv.writer(text := io.StringIO())
    writer.writerow(["spectrum", "band", *names, "value", "spread"])
    for curve in curves:
        for band, value in enumerate(curve.values):
            places = (curve.axis[band] if label == curve.axis_label else np.nan for label in labels)
            numbers = *places, value, np.nan if curve.spread is None else curve.spread
            writer.writerow([curve.kind, band, *map(_cell, numbers)])
    return text.getvalue()


def _cell(number: float) -> str:
    return "" if np.isnan(number) else repr(number).removesuffix(".0")
