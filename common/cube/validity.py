"""What only a lossless stream keeps: samples outside the valid range, and bytes after the cube."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from ..errors import InputError
from .fields import VALID_RANGE, discard, numbers_of
from .nodata import fill_of
from .scene import Scene

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ValidRange:
    low: float
    high: float
    fill: np.generic

    @classmethod
    def take(cls, fields: dict[str, str], nodata: float | None, dtype: np.dtype) -> "ValidRange | None":
        """The range that the fields give, which is taken out of them."""
        ends, fill = numbers_of(fields, VALID_RANGE, 2), fill_of(nodata, dtype)
        discard(fields, VALID_RANGE)
        return cls(ends[0], ends[1], fill) if ends and fill is not None else None

    def apply(self, lines: np.ndarray) -> np.ndarray:
        """Put the no-data value in place of samples outside it, as GDAL does. In place, if that can be."""
        lines = np.require(lines, requirements="W")
        for line in lines:
            line[(line < self.low) | (line > self.high)] = self.fill
        return lines


class _Masked:
    def __init__(self, cube: np.ndarray, valid: ValidRange) -> None:
        self._cube, self._valid = cube, valid

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cube, name)

    def __len__(self) -> int:
        return len(self._cube)

    def __getitem__(self, lines: slice) -> np.ndarray:
        is_view = isinstance(self._cube, np.ndarray)
        return self._valid.apply(np.array(self._cube[lines], copy=is_view or None))


def for_coding(scene: Scene, is_lossless: bool) -> Scene:
    """The scene as the encoder is to take it."""
    _check_surplus(scene, is_lossless)
    return scene if is_lossless else masked(scene)


def masked(scene: Scene) -> Scene:
    """The scene with no-data for samples outside its valid range, whose ends an error could cross."""
    fields = dict(scene.fields)
    valid = ValidRange.take(fields, scene.nodata, scene.cube.dtype)
    return replace(
        scene, fields=fields, cube=cast(np.ndarray, _Masked(scene.cube, valid)) if valid else scene.cube
    )


def _check_surplus(scene: Scene, is_lossless: bool) -> None:
    """Bytes after the cube that would hold one more line, sample or band tell of a header that is wrong."""
    shape, dtype = scene.cube.shape, scene.cube.dtype
    size = math.prod(shape) * dtype.itemsize
    if len(scene.after) < size // max(shape):
        if not is_lossless and scene.after.strip(b"\0"):
            _log.warning(
                f"only a lossless stream would keep the {len(scene.after):,} bytes after the samples"
            )
        return
    described = len(scene.before) + size
    sizes = (
        f"its data file holds {described + len(scene.after):,} bytes, but its header describes {described:,}"
        f" ({' x '.join(map(str, shape))}, {dtype.name})"
    )
    if not is_lossless:
        raise InputError(f"{sizes}. Correct the header, or code it losslessly, which keeps every byte.")
    _log.warning(f"{sizes}. The rest is carried as bytes, and comes back only in a whole ENVI file.")
