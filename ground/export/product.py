"""What every writer is given."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...common.formats.envi import Layout


@dataclass(frozen=True)
class Product:
    layout: Layout
    fields: dict[str, str]
    pieces: Iterable[np.ndarray]  # consecutive runs of lines, each (lines, samples, bands)
    nodata: float | None = None
    margins: tuple[bytes, bytes] = (b"", b"")  # what stood before and after the samples
