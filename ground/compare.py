"""How far one cube is from another, measured a few lines at a time."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.base.inputs import naming
from ..common.base.ranged import is_url
from ..common.cube.scene import Scene
from ..common.errors import IncompleteError, InputError, OptionError
from ..common.files import is_stream, open_scene
from .files import open_stream
from .metrics.error_map import ErrorMap
from .metrics.errors import Comparison, ErrorSums

Cube = np.ndarray | Scene | str | Path
_STEP_VALUES = 1 << 17  # few enough that the float64 copies stay in the cache


def compare(
    original: Cube,
    rebuilt: Cube,
    *,
    nodata: float | None = None,
    peak: float | None = None,
    progress: Callable[[int], None] | None = None,
    error_map: ErrorMap | None = None,
) -> Comparison:
    """Compare two arrays, scenes or files. The second may be a .clk file, which is decoded as it goes.

    The peak defaults to the full scale of an integer type, and to the largest magnitude among floats.
    An `error_map` is filled in on the way.
    """
    if peak is not None and not 0 < peak < math.inf:
        raise OptionError(f"the peak must be above 0, and {peak:g} was given")
    first = as_scene(original, nodata)
    pieces: Iterable[np.ndarray]
    names = [rebuilt] if isinstance(rebuilt, str | Path) else []
    if names and (is_url(rebuilt) or is_stream(Path(names[0]))):
        stream = open_stream(names)
        shape, second_nodata, pieces = stream.header.shape, stream.header.nodata, stream.strips()
    else:
        second = as_scene(rebuilt, nodata)
        shape, second_nodata, pieces = second.cube.shape, second.nodata, [second.cube]
    if first.cube.shape != shape:
        sizes = (" x ".join(map(str, sizes)) for sizes in (first.cube.shape, shape))
        raise InputError(f"the cubes differ in lines x samples x bands: {' against '.join(sizes)}")
    # Each cube goes by its own no-data value, or else by the other's.
    both = (
        next((value for value in (nodata, own, other) if value is not None), None)
        for own, other in ((first.nodata, second_nodata), (second_nodata, first.nodata))
    )
    sums = ErrorSums(replace(first, nodata=next(both)), next(both), error_map)
    line, step = 0, max(1, _STEP_VALUES // (shape[1] * shape[2]))
    with naming(*names):
        try:
            for piece in pieces:
                for at in range(0, len(piece), step):
                    part = piece[at : at + step]
                    sums.add(line, first.cube[line : line + len(part)], part)
                    line += len(part)
                    if progress:
                        progress(len(part))
        except IncompleteError as error:
            raise IncompleteError(f"{error}. Decode it, and compare the partial cube.") from None
    return sums.comparison(peak)


def as_scene(cube: Cube, nodata: float | None = None) -> Scene:
    if isinstance(cube, str | Path):
        return open_scene(cube, nodata)
    scene = cube if isinstance(cube, Scene) else Scene(np.asarray(cube), nodata=nodata)
    if scene.cube.ndim != 3 or not scene.cube.size:
        raise InputError(f"a cube is (lines, samples, bands), and this has the shape {scene.cube.shape}")
    return scene
