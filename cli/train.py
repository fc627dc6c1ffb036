"""The command `train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..common.errors import InputError, OptionError
from . import options
from .batch import files_in
from .console import progress_bar, say

_JUDGED_WINDOWS = 8
_JUDGED_BANDS = 2048  # of all those windows together: many bands are slow to code


def train(
    sources: Annotated[
        list[Path], Argument(metavar="IN...", help="Cubes of your sensor, or folders of them.")
    ],
    target: Annotated[Path, Option("--out", metavar="MODEL", help="The file to write, such as mine.clm.")],
    method: Annotated[str, Option(metavar="tipml|pca", help="How U is fitted.")] = "tipml",
    sampling_rate: Annotated[
        float | None, Option(metavar="SHARE", help="Train on raw bands, for encoding with this share.")
    ] = None,
    check: Annotated[
        list[Path] | None,
        Option(metavar="CUBE", help="Compare on this cube or folder, and so train on all of IN. Repeatable."),
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same model.")] = 0,
    nodata: options.Nodata = None,
    variable: options.Variable = None,
    axes: options.Axes = None,
    force: options.Force = False,
) -> None:
    """Train a model on your own cubes.

    It ends by comparing the model with the shipped one, on the end of each cube, which it holds out.
    """
    import numpy as np

    from ..common.base.outputs import check_targets, write_file
    from ..common.files import CUBE_SUFFIXES, Choice, open_scene, scene_files
    from ..common.formats.envi import DATA_SUFFIXES
    from ..ground.training import train as training
    from ..ground.training.windows import Region, windows
    from ..workflows.evaluate_model import judge

    def region_of(path: Path) -> Region:
        scene = open_scene(path, nodata, Choice(variable, axes))
        if scene.classes:
            raise InputError(f"{path} is a class image: its labels are not samples to learn from")
        return Region.of(scene)

    course = training.TrainingOptions(method.lower(), sampling_rate, seed)
    # `train --out *.hdr --force` must not write a model over the first cube.
    if target.suffix.lower() in (*CUBE_SUFFIXES, *DATA_SUFFIXES):
        raise OptionError(f"{target} is a cube's name. Name the model {target.with_suffix('.clm')}.")
    cubes, checks = files_in(sources, CUBE_SUFFIXES), files_in(check or [], CUBE_SUFFIXES)
    inputs = [file for path in (*cubes, *checks) for file in scene_files(path)]
    check_targets([target], force=force, inputs=inputs)
    for path in checks:
        if any(scene_files(path)[-1].samefile(scene_files(cube)[-1]) for cube in cubes):
            raise OptionError(f"{path} is trained on, so it cannot be the --check too")
    seen, held = [region_of(path) for path in cubes], [region_of(path) for path in checks]
    if not held:
        seen, held = map(list, zip(*(region.split() for region in seen), strict=True))
    model = training.train(seen, course, progress_bar)
    write_file(target, model.packed, force=force, inputs=inputs)
    say(f"{target}: model {model.hash.hex()}, {len(model.packed):,} bytes")
    bands = max(region.scene.cube.shape[2] for region in held)
    count = min(max(_JUDGED_BANDS // bands, 1), _JUDGED_WINDOWS)
    judged = windows(held, count, np.random.default_rng(seed))
    for line in judge([window.scene for window in judged], target, sampling_rate):
        say(line)
