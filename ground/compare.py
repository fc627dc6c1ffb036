"""How far one cube is from another, measured a few lines at a time."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..common.base.ranged import Source, is_url, local_path
from ..common.cube.scene import Scene
from ..common.errors import IncompleteError, InputError, OptionError
from ..common.files import is_stream, open_scene
from .decoder.stream import Stream
from .files import reading_stream
from .metrics.error_map import ErrorMap
from .metrics.errors import Comparison, DataRule, ErrorSums

Cube = np.ndarray | Scene | str | Path
_Piece = tuple[np.ndarray, np.ndarray | None]  # some lines, and their mask
_STEP_VALUES = 1 << 17  # few enough that the float64 copies stay in the cache


def compare(
    original: Cube,
    rebuilt: Cube | Source,
    *,
    nodata: float | None = None,
    peak: float | None = None,
    progress: Callable[[int], None] | None = None,
    error_map: ErrorMap | None = None,
) -> Comparison:
    """Compare two arrays, scenes or files. The second may be a stream, which is decoded as it goes.

    The peak defaults to the full scale of an integer type, and to the largest magnitude among floats.
    An `error_map` is filled in on the way.
    """
    if peak is not None and not 0 < peak < math.inf:
        raise OptionError(f"the peak must be above 0, and {peak:g} was given")
    first = as_scene(original, nodata)
    with _opened(rebuilt, nodata) as (shape, second, pieces):
        if first.cube.shape != shape:
            sizes = (" x ".join(map(str, sizes)) for sizes in (first.cube.shape, shape))
            raise InputError(f"the cubes differ in lines x samples x bands: {' against '.join(sizes)}")
        # Each cube goes by its own no-data value, or else by the other's.
        own, other = (
            next((value for value in (nodata, one.nodata, two.nodata) if value is not None), None)
            for one, two in ((first, second), (second, first))
        )
        sums = ErrorSums(
            replace(first, nodata=own), DataRule(second.fields, other, second.cube.dtype), error_map
        )
        line, step = 0, max(1, _STEP_VALUES // (shape[1] * shape[2]))
        for piece, mask in pieces:
            for at in range(0, len(piece), step):
                part, hidden = piece[at : at + step], None if mask is None else mask[at : at + step]
                sums.add(line, first.cube[line : line + len(part)], part, hidden)
                line += len(part)
                if progress:
                    progress(len(part))
    return sums.comparison(peak)


@contextmanager
def _opened(cube: Any, nodata: float | None) -> Iterator[tuple[tuple[int, ...], Scene, Iterable[_Piece]]]:
    """Its shape, what it says of itself, and its lines in pieces."""
    path = local_path(cube)
    if not (is_stream(path) if path else is_url(cube) or isinstance(cube, bytes) or hasattr(cube, "read")):
        scene = as_scene(path or cube, nodata)
        yield scene.cube.shape, scene, [(scene.cube, None)]
        return
    with reading_stream(cube) as stream:
        header = stream.header
        try:
            yield (
                header.shape,
                Scene(np.empty(0, header.dtype), header.fields, nodata=header.nodata),
                _pieces(stream),
            )
        except IncompleteError as error:
            raise IncompleteError(f"{error}. Decode it, and compare the partial cube.") from None


def _pieces(stream: Stream) -> Iterator[_Piece]:
    line = 0
    for piece in stream.strips():
        yield piece, stream.mask(lines=(line, line + len(piece))) if stream.header.has_mask else None
        line += len(piece)


def as_scene(cube: Cube, nodata: float | None = None) -> Scene:
    if isinstance(cube, str | Path):
        return open_scene(cube, nodata)
    scene = cube if isinstance(cube, Scene) else Scene(np.asarray(cube), nodata=nodata)
    if scene.cube.ndim != 3 or not scene.cube.size:
        raise InputError(f"a cube is (lines, samples, bands), and this has the shape {scene.cube.shape}")
    return scene
