"""The part of a scene that was asked for."""

import operator
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from ...common.container.packets import MAX_LAYERS
from ...common.errors import OptionError

Lines = slice | range | Sequence[int] | int  # a pair is a start and a stop
Bands = Sequence[int] | slice | int


@dataclass(frozen=True)
class Selection:
    scene_shape: tuple[int, int, int]
    lines: range
    samples: range
    bands: list[int] | None  # None is all of them, in order
    layers: int

    @classmethod
    def of(
        cls,
        shape: tuple[int, int, int],
        lines: Lines | None = None,
        bands: Bands | None = None,
        preview: bool = False,
        samples: Lines | None = None,
    ) -> "Selection":
        chosen = _bands(bands, shape[2])
        return cls(
            shape,
            _run(lines, shape[0], "lines"),
            _run(samples, shape[1], "samples"),
            None if chosen == [*range(shape[2])] else chosen,
            1 if preview else MAX_LAYERS,
        )

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.lines), len(self.samples), len(self.bands) if self.bands else self.scene_shape[2]

    @property
    def preview(self) -> bool:
        return self.layers == 1

    @property
    def has_whole_lines(self) -> bool:
        return len(self.samples) == self.scene_shape[1] and self.bands is None

    @property
    def is_whole(self) -> bool:
        return len(self.lines) == self.scene_shape[0] and self.has_whole_lines and self.layers == MAX_LAYERS


def _run(given: Any, count: int, name: str) -> range:
    try:
        if given is None or isinstance(given, slice):
            chosen = range(count)[given or slice(None)]
        elif isinstance(given, range | Integral):
            chosen = given if isinstance(given, range) else range(int(given), int(given) + 1)
        elif isinstance(given, tuple) and None not in given:
            chosen = range(*given)
        else:
            start, stop = given
            chosen = range(0 if start is None else start, count if stop is None else stop)
    except (TypeError, ValueError):
        raise OptionError(
            f"the {name} are a start and a stop, such as (0, 16), and not {reprlib.repr(given)}"
        ) from None
    if chosen.step != 1:
        raise OptionError(f"the {name} must be one run, with no step")
    if not 0 <= chosen.start < chosen.stop <= count:
        raise OptionError(f"{name} {chosen.start}:{chosen.stop} are not a run within the scene's 0:{count}")
    return chosen


def _bands(given: Any, count: int) -> list[int]:
    try:
        if given is None or isinstance(given, slice):
            given = range(count)[given or slice(None)]
        listed = [given] if isinstance(given, Integral) else list(given)
        if any(isinstance(band, bool) for band in listed):  # as numbers, they would be bands 0 and 1
            raise TypeError
        chosen = [operator.index(band) for band in listed]
    except (TypeError, ValueError):
        raise OptionError(
            f"the bands are whole numbers, such as [29, 19, 9], and not {reprlib.repr(given)}"
        ) from None
    if not chosen:
        raise OptionError("no band was chosen")
    for band in chosen:
        if not 0 <= band < count:
            raise OptionError(f"there is no band {band}: the scene's bands are 0 to {count - 1}")
    return chosen
