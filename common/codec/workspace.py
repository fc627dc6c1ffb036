"""Scratch arrays for the kernels. They are kept between calls, as fresh pages cost more than the work."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..kernels.products import COMPONENT_PITCH, PANEL
from ..kernels.projection import BLOCK
from ..kernels.rans import Writer
from ..kernels.residuals import MAX_ORDER, Tiles
from ..kernels.simd.memory import SPAN, aligned
from ..kernels.simd.vectors import LANES
from ..kernels.tiles import TILE_PITCH

_KEPT_BYTES = 128 << 20  # by one idle workspace
_idle: list["Workspace"] = []


class Workspace:
    """An array holds whatever its last user left in it."""

    def __init__(self) -> None:
        self.buffers: dict[str, np.ndarray] = {}
        self._views: dict[str, tuple[tuple[int, ...], Any, np.ndarray]] = {}
        self.spare = aligned((2, COMPONENT_PITCH, LANES))
        self.history = aligned((2, BLOCK + 1, LANES))
        self.choices = aligned((BLOCK, 5, LANES), np.int32)

    def array(self, name: str, shape: tuple[int, ...], dtype: Any = np.float32) -> np.ndarray:
        if (last := self._views.get(name)) is not None and last[:2] == (shape, dtype):
            return last[2]
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self.buffers or len(self.buffers[name]) < size:
            self.buffers[name] = aligned((size,), np.uint8)
        self._views[name] = shape, dtype, np.ndarray(shape, dtype, self.buffers[name])
        return self._views[name][2]

    def components(self, count: int, name: str = "components") -> np.ndarray:
        return self.array(name, (whole_panels(count), COMPONENT_PITCH, LANES))

    def levels(self, count: int, name: str = "levels") -> np.ndarray:
        return self.array(name, (count, BLOCK, LANES), np.int32)

    def tile(self, bands: int, name: str = "tile", dtype: Any = np.float32) -> np.ndarray:
        return self.array(name, (whole_panels(bands), TILE_PITCH, LANES), dtype)

    def for_analysis(self, bands: int) -> tuple[np.ndarray, np.ndarray]:
        return self.tile(bands, "source", np.int32), self.array("centred", (bands, SPAN, LANES))

    def tiles(self, bands: int, rebuilds: bool = True) -> Tiles:
        misses = self.tile(MAX_ORDER + whole_panels(bands), "misses")
        misses[:MAX_ORDER] = 0
        return Tiles(
            self.tile(bands, "source", np.int32),
            self.tile(bands if rebuilds else 0),
            misses,
            self.tile(bands, "above"),
            self.array("sums", (bands + 1, LANES)),
            self.array("moments", (bands, 5)),
            self.array("columns", (2, LANES, LANES)),
            self.array("codes", (3, LANES, LANES), np.int32),
        )

    def writer(self, steps: int) -> Writer:
        is_raw = self.array("is_raw", (steps,), np.bool_)
        return Writer(self.array("steps", (steps, LANES), np.int32), is_raw, np.zeros(1, np.int64))


def whole_panels(rows: int) -> int:
    return -(-rows // PANEL) * PANEL


@contextmanager
def workspace() -> Iterator[Workspace]:
    try:
        space = _idle.pop()
    except IndexError:
        space = Workspace()
    yield space
    if sum(map(len, space.buffers.values())) <= _KEPT_BYTES:
        _idle.append(space)
