"""The part of a scene that was asked for."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass

from ...common.container.packets import MAX_LAYERS
from ...common.errors import OptionError

Lines = slice | range | tuple[int, int]
Bands = Sequence[int] | slice


@dataclass(frozen=True)
class Selection:
    scene_shape: tuple[int, int, int]
    lines: range
    bands: list[int] | None  # None is all of them, in order
    preview: bool

    @classmethod
    def of(
        cls, shape: tuple[int, int, int], lines: Lines | None, bands: Bands | None, preview: bool
    ) -> "Selection":
        chosen = _bands(bands, shape[2])
        return cls(shape, _lines(lines, shape[0]), None if chosen == [*range(shape[2])] else chosen, preview)

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.lines), self.scene_shape[1], len(self.bands) if self.bands else self.scene_shape[2]

    @property
    def layers(self) -> int:
        return 1 if self.preview else MAX_LAYERS

    @property
    def is_whole(self) -> bool:
        return len(self.lines) == self.scene_shape[0] and self.bands is None and not self.preview


def _lines(lines: Lines | None, count: int) -> range:
    if lines is None:
        return range(count)
    chosen = range(count)[lines] if isinstance(lines, slice) else lines
    chosen = range(*chosen) if isinstance(chosen, tuple) else chosen
    if chosen.step != 1:
        raise OptionError("the lines must be one run, with no step")
    if not 0 <= chosen.start < chosen.stop <= count:
        raise OptionError(f"lines {chosen.start}:{chosen.stop} are not a run within the scene's 0:{count}")
    return chosen


def _bands(bands: Bands | None, count: int) -> list[int]:
    if bands is None or isinstance(bands, slice):
        bands = range(count)[bands or slice(None)]
    chosen = [operator.index(band) for band in bands]
    if not chosen:
        raise OptionError("no band was chosen")
    for band in chosen:
        if not 0 <= band < count:
            raise OptionError(f"there is no band {band}: the scene's bands are 0 to {count - 1}")
    return chosen
