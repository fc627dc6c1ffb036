"""The DDSR estimates that a station has made of its scenes' companion frames."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from ...common.camera.placement import Placement
from ...common.cube.fields import lookup
from ...common.cube.scene import Scene
from ...common.cube.wavelengths import SpectralAxis, rgb_bands
from ...common.errors import InputError
from ...common.files import open_scene, scene_files
from .curves import Curve
from .quicklook import QUICKLOOK_SIDES, as_floats, png_of, steps_of

Pixel = tuple[int, int]


class Estimate:
    def __init__(self, header: Path, allowed: list[Path]) -> None:
        self._header, self._allowed = header, allowed
        self._scene = self._open(header)
        # Only one that its scene has guided has a known place in it, and its units.
        self._placement = Placement.of(self._scene.fields)

    def _open(self, header: Path) -> Scene:
        if not set(scene_files(header)) <= set(self._allowed):
            raise InputError(f"the data of {header.name} is not in the output folder")
        return open_scene(header)

    def details(self) -> dict[str, Any]:
        return {
            "number": int(self._header.stem.rpartition("-")[2]),
            "lines": self._scene.cube.shape[0],
            "samples": self._scene.cube.shape[1],
            "scale": self._placement.scale if self._placement else None,
            "is_sharpened": "sharpened" in (lookup(self._scene.fields, "cubelink mode") or ""),
        }

    def quicklook(self) -> bytes:
        lines, samples, bands = self._scene.cube.shape
        down, across = steps_of(lines, samples, QUICKLOOK_SIDES)
        colours = self._scene.cube[::down, ::across, rgb_bands(self._scene.fields, bands)]
        return png_of(as_floats(colours, self._scene.nodata))

    def across(self, pixel: Pixel, to_scene: bool) -> Pixel | None:
        """The pixel of the other image that lies under the centre of this one, if its place is known."""
        if not self._placement:
            return None
        move = self._placement.to_cube if to_scene else self._placement.to_frame
        line, sample = move(*np.add(pixel, 0.5))
        return math.floor(line), math.floor(sample)

    def curve(self, line: int, sample: int) -> Curve | None:
        cube = self._scene.cube
        if not (0 <= line < cube.shape[0] and 0 <= sample < cube.shape[1]):
            return None
        axis = SpectralAxis.of(self._scene.fields, cube.shape[2])
        curve = Curve.of("estimate", line, sample, axis, as_floats(cube[line, sample], self._scene.nodata))
        header = self._header.with_suffix(".spread.hdr")
        if header in self._allowed and (spread := self._open(header)).cube.shape == (*cube.shape[:2], 1):
            (curve.spread,) = as_floats(spread.cube[line, sample], spread.nodata).tolist()
        return curve
