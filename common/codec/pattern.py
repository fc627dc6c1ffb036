"""A detector's pattern: the gain and the offset of each of its elements, which are (sample, band)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import msgspec
import numpy as np

from ..base.buffers import Bytes
from ..container.parts import Record, join_parts, split_parts
from ..errors import check_stream
from ..kernels.integers import pack_integers, unpack_integers
from ..kernels.observations import MEANS
from ..kernels.pattern import PatternTile, code_rows
from ..kernels.rans import MAX_STEPS, Tables
from ..kernels.simd.memory import SPAN, aligned
from ..kernels.simd.vectors import LANES
from .entropy import Words, close_words, code_of, open_words
from .grid import Grid
from .workspace import whole_panels, workspace

MAX_ELEMENTS = 2**21
GAIN_UNIT = 2.0**-16
_MOST = 2.0**30  # of a gain, or of an offset on the grid, so that nothing overflows
_KEPT_TILES = 12


@dataclass(frozen=True)
class Pattern:
    """count = light + change * (light - pivot) + offset, in the samples' own units."""

    changes: np.ndarray  # (band, sample): each gain, less 1
    offsets: np.ndarray  # (band, sample)
    pivots: np.ndarray  # (band, 1): a usual level, at which an error in a gain does least harm

    def at(self, pivots: np.ndarray) -> "Pattern":
        """The same pattern, about other pivots."""
        return Pattern(self.changes, self.offsets + self.changes * (pivots - self.pivots), pivots)

    def plus(self, other: "Pattern", sign: int = 1) -> "Pattern":
        own = self.at(other.pivots)
        return Pattern(own.changes + sign * other.changes, own.offsets + sign * other.offsets, other.pivots)

    def on(self, grid: Grid) -> np.ndarray:
        """(2, band, sample): the gains and offsets that take light on a grid to counts on it."""
        offsets = (self.offsets - self.changes * self.pivots) / grid.step + self.changes * grid.offset
        return np.array([self.changes + 1, offsets]).clip(-_MOST, _MOST).astype(np.float32)


class _Head(Record, frozen=True):
    unit: Annotated[float, msgspec.Meta(ge=2.0**-500, le=2.0**500)]
    numbers: bytes


@dataclass(frozen=True)
class Stage:
    """A pattern as whole numbers: the body of a PATTERN packet. A second stage adds to the first."""

    unit: float
    pivots: np.ndarray  # (band,), in units
    columns: np.ndarray  # (sample,): the offset that a column's elements share, in units
    step_codes: np.ndarray  # (2, band): of the changes in GAIN_UNIT, and of the offsets in units
    levels: np.ndarray  # (2, band, sample)

    @property
    def pattern(self) -> Pattern:
        changes, offsets = self.levels * MEANS[self.step_codes].astype(np.float64)[..., None]
        return Pattern(
            changes * GAIN_UNIT, (offsets + self.columns) * self.unit, self.pivots[:, None] * self.unit
        )

    def pack(self, tables: Tables) -> bytes:
        _, bands, samples = self.levels.shape
        rows = np.zeros((2 * bands, samples + -samples % LANES), np.int32)
        rows[:, :samples] = self.levels.reshape(-1, samples)
        means, words = code_of(np.abs(rows).sum(1) / samples), Words()
        with workspace() as space:
            writer = space.writer(rows.size // LANES * MAX_STEPS)
            code_rows(writer, tables, MEANS[means], rows, samples)
            words.prepend(writer, space)
        by_band = np.diff([self.pivots, *self.step_codes, *means.reshape(2, -1)], prepend=0)
        head = _Head(self.unit, pack_integers(np.append(by_band, self.columns)))
        return join_parts([head.pack()], words.pieces())

    @classmethod
    def unpack(cls, body: Bytes, samples: int, bands: int, tables: Tables) -> "Stage":
        check_stream(samples * bands <= MAX_ELEMENTS, "a pattern has too many elements")
        packed, words = split_parts(body, 2)
        head = _Head.unpack(packed)
        numbers = unpack_integers(head.numbers, 5 * bands + samples)
        by_band, rows = (
            numbers[:-samples].reshape(5, bands).cumsum(1),
            np.zeros((2 * bands, samples + -samples % LANES), np.int32),
        )
        check_stream(by_band[1:].min() >= 0 and by_band[1:].max() < len(MEANS), "a pattern is out of range")
        with workspace() as space:
            reader = open_words(words, space, "pattern")
            code_rows(reader, tables, MEANS[by_band[3:].ravel()], rows, samples)
            close_words(reader)
        return cls(
            head.unit, by_band[0], numbers[-samples:], by_band[1:3], rows[:, :samples].reshape(2, bands, -1)
        )


def patterns_of(stages: list[Stage]) -> list[Pattern]:
    """The pattern after each stage."""
    patterns = [stage.pattern for stage in stages]
    return patterns[:1] + [patterns[0].plus(later) for later in patterns[1:]]


class PatternTiles:
    """A pattern on a grid, laid out for the columns of each group. Most strips' groups are alike."""

    def __init__(self, pattern: Pattern, grid: Grid) -> None:
        self._pattern, self._grid = pattern, grid
        self._tiles: dict[bytes, PatternTile] = {}

    @cached_property
    def factors(self) -> np.ndarray:
        """(2, band, sample): gains and offsets."""
        return self._pattern.on(self._grid)

    def of(self, columns: np.ndarray) -> PatternTile:
        if (tile := self._tiles.get(key := columns.tobytes())) is None:
            bands = self.factors.shape[1]
            both = aligned((2, LANES // SPAN, whole_panels(bands), SPAN * LANES))
            both[:, :, :bands] = self.factors.take(columns.reshape(LANES // SPAN, -1), 2).swapaxes(1, 2)
            self._tiles = dict([*list(self._tiles.items())[-_KEPT_TILES:], (key, tile := PatternTile(*both))])
        return tile
