"""The DDSR estimates that a station has made of its scenes' companion frames."""

import os
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...common.cube.fields import numbers_of
from ...common.cube.wavelengths import rgb_bands
from ...common.errors import InputError
from ...common.files import open_scene, scene_files
from ..publish.frames import FOLDER
from .quicklook import QUICKLOOK_SIDES, as_floats, png_of, steps_of
from .view import describe_axis

_NAME = re.compile(r"(.+)\.frame-(\d+)(\.spread)?\.(hdr|img|jpg|png|tif)")


def frame_files(folder: Path) -> dict[str, list[Path]]:
    """Each scene's frames and estimates, in a station's folder."""
    files = defaultdict(list)
    with suppress(OSError):
        for found in filter(None, map(_NAME.fullmatch, sorted(os.listdir(folder / FOLDER)))):
            files[found[1]].append(folder / FOLDER / found[0])
    return files


def is_estimate(path: Path) -> bool:
    found = _NAME.fullmatch(path.name)
    return bool(found and path.parent.name == FOLDER and found.groups()[2:] == (None, "hdr"))


class Estimate:
    def __init__(self, header: Path, allowed: list[Path]) -> None:
        if not set(scene_files(header)) <= set(allowed):
            raise InputError(f"the data of {header.name} is not in the output folder")
        self._scene = open_scene(header)
        # Only one that its scene has guided has a known place in it, and its units.
        offset = numbers_of(self._scene.fields, "cubelink offset", 2)
        self._is_guided, self._offset = bool(offset), [int(number) for number in offset or (0, 0)]

    def details(self) -> dict[str, Any]:
        lines, samples, bands = self._scene.cube.shape
        area = dict(line=self._offset[0], sample=self._offset[1], lines=lines, samples=samples)
        return area | describe_axis(self._scene.fields, bands) | {"is_guided": self._is_guided}

    def quicklook(self) -> bytes:
        lines, samples, bands = self._scene.cube.shape
        down, across = steps_of(lines, samples, QUICKLOOK_SIDES)
        colours = self._scene.cube[::down, ::across, rgb_bands(self._scene.fields, bands)]
        return png_of(as_floats(colours, self._scene.nodata))

    def spectrum(self, line: int, sample: int) -> np.ndarray:
        """At a line and sample of the scene. It is empty if the frame does not reach there."""
        line, sample = line - self._offset[0], sample - self._offset[1]
        is_inside = 0 <= line < self._scene.cube.shape[0] and 0 <= sample < self._scene.cube.shape[1]
        return as_floats(self._scene.cube[line, sample], self._scene.nodata) if is_inside else np.empty(0)
