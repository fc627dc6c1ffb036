"""What every writer is given."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from ...common.cube.validity import ValidRange
from ...common.formats.envi import Layout


@dataclass(frozen=True)
class Product:
    layout: Layout
    fields: dict[str, str]
    pieces: Iterable[np.ndarray]  # consecutive runs of lines, each (lines, samples, bands)
    nodata: float | None = None
    margins: tuple[bytes, bytes] = (b"", b"")  # what stood before and after the samples

    def masked(self) -> "Product":
        """For a format that cannot state a valid range."""
        fields = dict(self.fields)
        valid = ValidRange.take(fields, self.nodata, self.layout.dtype)
        pieces = (valid.apply(piece.copy("K")) for piece in self.pieces) if valid else self.pieces
        return replace(self, fields=fields, pieces=pieces)
