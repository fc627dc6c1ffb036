"""A picture of what coding did: the original, the rebuilt cube, the error, and a spectrum of each."""

from pathlib import Path

from ..common.base.outputs import write_file
from ..common.errors import InputError
from .compare import Cube, as_scene
from .plots.picture import picture_of


def draw_picture(
    original: Cube, rebuilt: Cube, target: str | Path, title: str = "", *, force: bool = False
) -> None:
    """Write the picture as a PNG file. The cubes are arrays, scenes or files."""
    first, second = as_scene(original), as_scene(rebuilt)
    if first.cube.shape != second.cube.shape:
        raise InputError(f"the cubes differ in shape: {first.cube.shape} against {second.cube.shape}")
    write_file(Path(target), picture_of(first, second, title), force=force)
