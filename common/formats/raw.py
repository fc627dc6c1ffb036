"""Samples that lie in a file as they are."""

import math
import threading
import weakref
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ..cube.fields import has_classes
from ..cube.interleave import AXES
from ..cube.scene import MAX_MARGIN_BYTES, Scene
from ..errors import InputError
from .choice import Axes
from .envi import Layout
from .lazy import Box, Stored, lazy_cube
from .request import Request


class RawFile:
    """An open file, which stays the same one if another takes its name."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self._lock = file, threading.Lock()
        weakref.finalize(self, file.close)

    @classmethod
    def open(cls, path: Path) -> "RawFile":
        return cls(path.open("rb"))

    def read(self, at: int, size: int) -> bytes:
        with self._lock:
            self.file.seek(at)
            return self.file.read(size)

    def fill(self, rows: np.ndarray, places: list[int]) -> None:
        with self._lock:
            for row, place in zip(rows, places, strict=True):
                self.file.seek(place)
                if self.file.readinto(row) < row.nbytes:  # type: ignore[attr-defined]
                    raise InputError("it ends before its samples do. Was the copy cut short?")


@dataclass(frozen=True)
class RawArray:
    """In C order."""

    file: RawFile
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype

    def read(self, box: Box) -> np.ndarray:
        runs = [range(size)[each] for each, size in zip(box, self.shape, strict=True)]
        values = np.empty(list(map(len, runs)), self.dtype)
        # From the last axis that is not whole on, the box is one run of the file.
        split = max((at for at, run in enumerate(runs) if len(run) < self.shape[at]), default=0)
        corners = np.ix_(*runs[:split], *(run[:1] for run in runs[split:]))
        if values.size:
            places = self.offset + np.ravel_multi_index(corners, self.shape).ravel() * self.dtype.itemsize
            self.file.fill(values.reshape(len(places), -1).view(np.uint8), places.tolist())
        return values


def raw_cube(request: Request, array: RawArray, axes: Axes) -> np.ndarray:
    # The encoder is slow on lines that lie closest in memory, as they do in Fortran's order.
    if request.mapped and axes[2] != 0:
        size = math.prod(array.shape) * array.dtype.itemsize
        mapped = np.memmap(array.file.file, np.uint8, "r", array.offset, size)
        return np.ndarray(array.shape, array.dtype, mapped).transpose(np.argsort(axes))
    stored = Stored(array.shape, array.dtype, lambda: nullcontext(array.read))
    return lazy_cube(request, stored, axes, array.file.file.fileno())


def raw_scene(request: Request, header: str, layout: Layout, fields: dict[str, str]) -> Scene:
    """`header` names what the layout came from."""
    data = request.path
    size = data.stat().st_size
    sizes = f"{data} holds {size:,} bytes, but {header} describes {layout.end:,} ({layout})"
    if size < layout.end:
        raise InputError(f"{sizes}. Was the copy cut short?")
    if layout.offset + size - layout.end > MAX_MARGIN_BYTES:
        raise InputError(f"{sizes}. At most {MAX_MARGIN_BYTES:,} may be other than samples.")
    array = RawArray(RawFile.open(data), layout.offset, layout.file_shape, layout.dtype)
    return Scene(
        raw_cube(request, array, AXES[layout.interleave]),
        fields,
        layout.interleave,
        request.nodata,
        has_classes(fields),
        array.file.read(0, layout.offset),
        array.file.read(layout.end, size - layout.end),
    )
