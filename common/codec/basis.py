"""What the strips of a segment share: its spectral basis, and the predictor of its residual."""

import math
import struct
from dataclasses import dataclass, replace
from functools import cached_property

import msgpack
import numpy as np

from ..base.buffers import Bytes
from ..container.header import Header
from ..container.packets import Layer
from ..container.parts import unpack
from ..errors import check_stream
from ..kernels.integers import pack_integers, unpack_integers
from ..kernels.observations import MAX_SHIFT, MEANS, Coding
from ..kernels.products import orthonormalise
from ..kernels.projection import BLOCK
from ..kernels.rebuild import Inverse
from ..kernels.residuals import MAX_ORDER, Predictor
from ..kernels.spectral import Forward
from .grid import REACH, Grid

MAX_ENTRY = 2**24
MAX_FRACTION = 8  # bits, of the mean
WEIGHT_UNIT = 2.0**-8


@dataclass(frozen=True)
class Prediction:
    """Each band's misses from those of the bands before it, as whole numbers."""

    unit: int  # of the weights, in WEIGHT_UNIT
    scales: np.ndarray  # code of each band's spread, so that one unit suits all weights
    means: np.ndarray  # code of each band's expected magnitude
    weights: np.ndarray  # (band, order), the farthest first

    def predictor(self, bounds: np.ndarray) -> Predictor:
        scales, order = MEANS[self.scales], self.weights.shape[1]
        earlier = np.lib.stride_tricks.sliding_window_view(
            np.append(np.ones(order, np.float32), scales), order
        )
        weights = self.weights.astype(np.float32) * np.float32(self.unit * WEIGHT_UNIT) * scales[:, None]
        return Predictor(
            np.ascontiguousarray(weights / earlier[:-1]), MEANS[self.means], np.maximum(bounds, 0)
        )

    @cached_property
    def packed(self) -> bytes:
        codes = np.diff([self.scales, self.means], prepend=0)
        numbers = pack_integers(np.append(codes, self.weights.T))
        return bytes(msgpack.packb([self.weights.shape[1], self.unit, numbers]))

    @classmethod
    def unpack(cls, body: Bytes, bands: int) -> "Prediction":
        order, unit, packed = unpack(body, int, int, bytes)
        check_stream(0 <= order <= MAX_ORDER and 1 <= unit <= 256, "a predictor is out of range")
        numbers = unpack_integers(packed, (2 + order) * bands).reshape(-1, bands)
        codes = numbers[:2].cumsum(1)
        check_stream(codes.min() >= 0 and codes.max() < len(MEANS), "a predictor is out of range")
        return cls(unit, codes[0], codes[1], numbers[2:].T)


@dataclass(frozen=True)
class Basis:
    grid: Grid
    fraction: int
    mean: np.ndarray  # in 2**-fraction steps of the grid
    rows: np.ndarray | None  # (component, band): whole numbers of any scale. None leaves each band alone.
    first: int  # components in the preview
    shift: int  # low bits of their levels that the preview leaves out
    trellis: bool = False
    kept: int = BLOCK  # observations of each block
    prediction: Prediction | None = None

    @property
    def count(self) -> int:
        return len(self.mean if self.rows is None else self.rows)

    @property
    def layers(self) -> int:
        return 3 if self.prediction else 2 if self.shift else 1

    @property
    def folds(self) -> bool:
        return self.rows is not None

    def cut(self, count: int, first: int, shift: int) -> "Basis":
        """Its first components, with this preview."""
        basis = replace(self, rows=None if self.rows is None else self.rows[:count], first=first, shift=shift)
        vars(basis)["vectors"] = self.vectors[:, :count]
        return basis

    def codings(self, blocks: int) -> list[Coding]:
        """Of a group, in the preview and in the other observations if there are any."""
        if not self.shift:
            return [Coding(blocks, self.kept, self.trellis)]
        return [
            Coding(blocks, self.kept, False),
            Coding(blocks, self.kept, self.trellis, self.first, self.shift),
        ]

    @cached_property
    def centre(self) -> np.ndarray:
        return (self.mean * math.ldexp(1, -self.fraction)).astype(np.float32)

    @cached_property
    def vectors(self) -> np.ndarray:
        """(band, component), orthonormal. A column does not depend on those after it."""
        if self.rows is None:
            return np.eye(self.count)
        lengths = np.sqrt(np.maximum(np.square(self.rows).sum(1), 1).astype(np.float64))
        columns = np.ascontiguousarray(self.rows.T / lengths)
        orthonormalise(columns, np.empty(self.count))
        return columns

    @cached_property
    def forward(self) -> Forward:
        return Forward.of(self.vectors, self.centre, self.grid.bias)

    @cached_property
    def inverse(self) -> Inverse:
        return Inverse.of(self.vectors, self.centre)

    @cached_property
    def preview_inverse(self) -> Inverse:
        return Inverse.of(self.vectors[:, : self.first], self.centre)

    @cached_property
    def _packed_rows(self) -> tuple[bytes, bytes]:
        rows = np.empty((0, len(self.mean)), np.int64) if self.rows is None else self.rows
        return _pack_rows(np.vstack([self.mean, rows[: self.first]])), _pack_rows(rows[self.first :])

    def pack(self, header: Header, power: float = 0.0, error: float = 0.0) -> list[bytes]:
        """The body of each layer's BASIS packet. Their sizes do not depend on the two energies."""
        grid = list(vars(self.grid).values()) if header.dtype.itemsize > 2 else []
        fields = [grid, self.fraction, self.first, self.shift, self.trellis, self.kept, self._packed_rows[0]]
        bodies = [struct.pack("<Bdd", self.layers, power, error) + msgpack.packb(fields)]
        bodies.append(msgpack.packb([self.count, self._packed_rows[1]]))
        return [*bodies, self.prediction.packed] if self.prediction else bodies[: self.layers]

    @classmethod
    def unpack(cls, bodies: list[memoryview], header: Header) -> "Basis":
        """From the first layers, or all of them."""
        bands, alone = header.shape[2], header.fidelity.mode == "sampling_rate"
        items = unpack(bodies[0][17:], list, int, int, int, bool, int, bytes)
        grid, fraction, first, shift, trellis, kept, packed = items
        check_stream(0 <= fraction <= MAX_FRACTION and 0 <= first <= bands, "a basis is out of range")
        check_stream(0 <= shift <= MAX_SHIFT and 1 <= kept <= BLOCK, "a basis is out of range")
        mean, *_ = rows = _unpack_rows(packed, 1 if alone else 1 + first, bands)
        rows = rows[1:]
        if len(bodies) > Layer.OBSERVATIONS:
            count, packed = unpack(bodies[Layer.OBSERVATIONS], int, bytes)
            check_stream(first <= count <= bands and (shift or count == first), "a basis is out of range")
            rows = np.vstack([rows, _unpack_rows(packed, 0 if alone else count - first, bands)])
        check_stream(_within(mean, REACH << fraction) and _within(rows, MAX_ENTRY), "a basis is out of range")
        check_stream(shift or not alone or first == bands, "a basis is out of range")
        basis = cls(
            Grid.of(header.dtype, grid), fraction, mean, None if alone else rows, first, shift, trellis, kept
        )
        if len(bodies) > Layer.RESIDUAL:
            return replace(basis, prediction=Prediction.unpack(bodies[Layer.RESIDUAL], bands))
        return basis


def _within(numbers: np.ndarray, limit: int) -> bool:
    return bool(((numbers >= -limit) & (numbers <= limit)).all())


def _pack_rows(rows: np.ndarray) -> bytes:
    """Each row as it is, or as its first or second differences."""
    forms = np.array([rows, once := np.diff(rows, prepend=0), np.diff(once, prepend=0)])
    orders = np.log(np.abs(forms, dtype=np.float32, casting="unsafe") + 0.7).sum(2).argmin(0)
    return pack_integers(np.append(orders, forms[orders, np.arange(len(rows))]))


def _unpack_rows(packed: bytes, count: int, bands: int) -> np.ndarray:
    numbers = unpack_integers(packed, count * (1 + bands))
    orders, rows = numbers[:count], numbers[count:].reshape(count, bands)
    check_stream(_within(orders - 1, 1), "a basis is out of range")
    for order in (1, 2):
        rows[orders >= order] = rows[orders >= order].cumsum(1)
    return rows
