"""What the strips of a segment share: its spectral basis, and how each layer is quantised."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from ..base.buffers import Bytes
from ..container.header import Header
from ..container.packets import MAX_LAYERS
from ..container.parts import Record, unpack
from ..errors import check_stream
from ..fidelity import Mode
from ..kernels.integers import pack_integers, unpack_integers
from ..kernels.observations import MAX_RATIO, MEANS, Coding
from ..kernels.products import orthonormalise
from ..kernels.projection import BLOCK
from ..kernels.rebuild import Inverse
from ..kernels.spectral import Forward
from .grid import REACH, Grid

MAX_ENTRY = 2**24
MAX_FRACTION = 8  # bits, of the mean
UNIT_SCALE = int(np.searchsorted(MEANS, 1))  # the code of 1
MAX_SCALE = int(np.searchsorted(MEANS, 2**12))
_OUT_OF_RANGE = "a basis is out of range"


class Quantiser(NamedTuple):
    """One layer of observations. Its magnitudes are (the next layer's + rounding) // ratio."""

    count: int  # type: ignore[assignment]  # of components
    ratio: int = 1
    rounding: int = 0


class _Packed(Record, frozen=True):
    grid: list[int]
    fraction: Annotated[int, msgspec.Meta(ge=0, le=MAX_FRACTION)]
    layers: Annotated[list[Quantiser], msgspec.Meta(min_length=1, max_length=MAX_LAYERS)]
    trellis: bool
    kept: Annotated[int, msgspec.Meta(ge=1, le=BLOCK)]
    rows: bytes
    scales: bytes = b""


@dataclass(frozen=True)
class Basis:
    grid: Grid
    fraction: int
    mean: np.ndarray  # in 2**-fraction steps of the grid
    rows: np.ndarray | None  # (component, band): whole numbers of any scale. None leaves each band alone.
    layers: tuple[Quantiser, ...]  # counts never fall
    trellis: bool = False
    kept: int = BLOCK  # observations of each block
    scale_codes: np.ndarray | None = None  # of what each band is divided by, which weighs its error

    @property
    def count(self) -> int:
        """Of the components that it has. A decoder's may lack those of later layers."""
        return len(self.mean if self.rows is None else self.rows)

    def with_layers(self, layers: tuple[Quantiser, ...]) -> "Basis":
        count = layers[-1].count
        basis = replace(self, rows=None if self.rows is None else self.rows[:count], layers=layers)
        vars(basis)["vectors"] = self.vectors[:, :count]
        return basis

    def coarseness(self, layer: int) -> int:
        """A layer's step, in those of the last."""
        return math.prod(own.ratio for own in self.layers[layer:])

    def coding(self, layer: int, blocks: int) -> Coding:
        return Coding(blocks, *self._codings[layer])

    @cached_property
    def _codings(self) -> list[tuple[int, bool, int, int, int]]:
        before = enumerate([Quantiser(0), *self.layers[:-1]])
        return [(self.kept, self.trellis and self.coarseness(layer) == 1, *own) for layer, own in before]

    @cached_property
    def centre(self) -> np.ndarray:
        return (self.mean * math.ldexp(1, -self.fraction)).astype(np.float32)

    @cached_property
    def scales(self) -> np.ndarray:
        return np.ones(len(self.mean), np.float32) if self.scale_codes is None else MEANS[self.scale_codes]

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
        return Forward.of(self.vectors, self.centre, self.scales, self.grid.bias)

    @cached_property
    def _inverses(self) -> dict[int, Inverse]:
        return {}

    def inverse(self, layer: int) -> Inverse:
        if (count := self.layers[layer].count) not in self._inverses:
            self._inverses[count] = Inverse.of(self.vectors[:, :count], self.centre, self.scales)
        return self._inverses[count]

    @cached_property
    def packed(self) -> list[bytes]:
        """What each layer of observations adds."""
        rows = np.empty((0, len(self.mean)), np.int64) if self.rows is None else self.rows
        first, *later, _ = np.split(rows, [own.count for own in self.layers])
        scales = (
            b"" if self.scale_codes is None else pack_integers(np.diff(self.scale_codes, prepend=UNIT_SCALE))
        )
        head = _Packed(
            self.grid.numbers,
            self.fraction,
            list(self.layers),
            self.trellis,
            self.kept,
            _pack_rows(np.vstack([self.mean, first])),
            scales,
        )
        return [head.pack(), *map(_pack_rows, later)]

    @classmethod
    def unpack(cls, bodies: list[Bytes], header: Header, version: int) -> "Basis":
        """From the first layers before the residual, or all of them."""
        head, later = (_Packed.unpack(bodies[0]), bodies[1:]) if version > 1 else _from_version_1(bodies)
        bands, alone = header.shape[2], header.fidelity.mode == Mode.SAMPLING_RATE
        counts = [own.count for own in head.layers]
        check_stream(
            sorted([0, *counts, bands])[1:-1] == counts
            and all(0 <= own.rounding < own.ratio <= MAX_RATIO for own in head.layers)
            and head.layers[-1].ratio == 1
            and math.prod(own.ratio for own in head.layers) <= MAX_RATIO**2
            and not any(map(len, later[len(counts) - 1 :])),
            _OUT_OF_RANGE,
        )
        added = [0 if alone else count for count in np.diff(counts, prepend=0).tolist()]
        added[0] += 1
        mean, *_ = rows = np.vstack(
            [_unpack_rows(own, count, bands) for own, count in zip([head.rows, *later], added, strict=False)]
        )
        codes = unpack_integers(head.scales, bands).cumsum() + UNIT_SCALE if head.scales else None
        check_stream(
            _within(mean, -REACH << head.fraction, REACH << head.fraction)
            and _within(rows[1:], -MAX_ENTRY, MAX_ENTRY)
            and (codes is None or _within(codes, UNIT_SCALE, MAX_SCALE)),
            _OUT_OF_RANGE,
        )
        grid, layers = Grid.of(header.dtype, head.grid), tuple(head.layers)
        return cls(
            grid, head.fraction, mean, None if alone else rows[1:], layers, head.trellis, head.kept, codes
        )


def _from_version_1(bodies: list[Bytes]) -> tuple[_Packed, list[Bytes]]:
    """It had two layers at most, whose ratio was a power of two. The second told its own count."""
    grid, fraction, first, shift, trellis, kept, rows = unpack(
        bodies[0], list, int, int, int, bool, int, bytes
    )
    count, later = unpack(bodies[1], int, bytes) if len(bodies) > 1 else (first, None)
    check_stream(0 <= shift < MAX_RATIO.bit_length() and (shift or count == first), _OUT_OF_RANGE)
    layers = [Quantiser(first, 1 << shift), Quantiser(count)] if shift else [Quantiser(first)]
    head = _Packed.unpack(_Packed(grid, fraction, layers, trellis, kept, rows).pack())
    return head, [] if later is None else [later]


def _within(numbers: np.ndarray, low: int, high: int) -> bool:
    return bool(((numbers >= low) & (numbers <= high)).all())


def _pack_rows(rows: np.ndarray) -> bytes:
    """Each row as it is, or as its first or second differences."""
    forms = np.array([rows] * 3)
    forms[1:, :, 1:] -= rows[:, :-1]
    forms[2, :, 1:] -= forms[1, :, :-1]
    orders = np.log(np.abs(forms, dtype=np.float32, casting="unsafe") + 0.7).sum(2).argmin(0)
    return pack_integers(np.append(orders, forms[orders, np.arange(len(rows))]))


def _unpack_rows(packed: Bytes, count: int, bands: int) -> np.ndarray:
    numbers = unpack_integers(packed, count * (1 + bands))
    orders, rows = numbers[:count], numbers[count:].reshape(count, bands)
    check_stream(_within(orders, 0, 2), _OUT_OF_RANGE)
    for order in (1, 2):
        rows[orders >= order] = rows[orders >= order].cumsum(1)
    return rows
