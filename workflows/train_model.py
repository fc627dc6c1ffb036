"""From a sensor's cubes to a model's file, and the scenes that it has not seen."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.base.outputs import check_targets, write_file
from ..common.codec.model import Model, shipped_model
from ..common.container.models import DEFAULT
from ..common.cube.scene import Scene
from ..common.errors import InputError, OptionError
from ..common.files import CUBE_SUFFIXES, Choice, open_scene, scene_files
from ..common.formats.envi import DATA_SUFFIXES
from ..ground.training.dataset import Region, windows
from ..ground.training.train import Progress, TrainingOptions, train, unwatched
from .sensor_pattern import find_pattern

_JUDGED_WINDOWS = 8
_JUDGED_BANDS = 2048  # of all those windows together: many bands are slow to code
_SHORT_SCENES, _SHORT_LINES = 3, 64  # on which a model with a pattern is judged, as that needs whole lines


def train_file(
    cubes: Sequence[Path],
    checks: Sequence[Path],
    target: Path,
    options: TrainingOptions,
    *,
    nodata: float | None = None,
    choice: Choice | None = None,
    force: bool = False,
    progress: Progress = unwatched,
) -> tuple[Model, list[Scene]]:
    """Also gives parts of `checks` to judge it on, or if there are none, of the ends that it held out."""
    # `train --out *.hdr --force` must not write a model over the first cube.
    if target.suffix.lower() in (*CUBE_SUFFIXES, *DATA_SUFFIXES):
        raise OptionError(f"{target} is a cube's name. Name the model {target.with_suffix('.clm')}.")
    inputs = [file for path in (*cubes, *checks) for file in scene_files(path)]
    check_targets([target], force=force, inputs=inputs)
    for path in checks:
        if any(scene_files(path)[-1].samefile(scene_files(cube)[-1]) for cube in cubes):
            raise OptionError(f"{path} is trained on, so it cannot be the --check too")
    regions, checked = ([_region_of(path, nodata, choice) for path in own] for own in (cubes, checks))
    model, held = _fit(regions, checked, options, progress)
    write_file(target, model.packed, force=force, inputs=inputs)
    return model, _short_scenes(held) if model.pattern else _windows(held, options.seed)


def _region_of(path: Path, nodata: float | None, choice: Choice | None) -> Region:
    scene = open_scene(path, nodata, choice)
    if scene.classes:
        raise InputError(f"{path} is a class image: its labels are not samples to learn from")
    return Region.of(scene)


def _fit(
    regions: list[Region], checked: list[Region], options: TrainingOptions, progress: Progress
) -> tuple[Model, Sequence[Region]]:
    def split(by_lines: bool) -> list[Sequence[Region]]:
        return (
            [regions, checked] if checked else [*zip(*(own.split(by_lines) for own in regions), strict=True)]
        )

    found = find_pattern(split(True)[0]) if options.pattern != "none" and not options.sampling_rate else None
    seen, held = split(bool(found))
    if found:
        lit = [replace(region, to_light=found.to_light) for region in seen]
        model = shipped_model(DEFAULT) if options.pattern == "only" else train(lit, options, progress)
        return found.kept_in(model), held
    if options.pattern == "only":
        raise InputError(
            "these cubes have no pattern worth keeping: that takes raw counts of one detector, "
            "with the same samples, bands, type and no-data value"
        )
    return train(seen, options, progress), held


def _windows(held: Sequence[Region], seed: int) -> list[Scene]:
    bands = max(region.scene.cube.shape[2] for region in held)
    count = min(max(_JUDGED_BANDS // bands, 1), _JUDGED_WINDOWS)
    return [window.scene for window in windows(held, count, np.random.default_rng(seed))]


def _short_scenes(held: Sequence[Region]) -> list[Scene]:
    return [
        Scene(
            np.array(own.scene.cube[own.lines.start : own.lines[:_SHORT_LINES].stop]), nodata=own.scene.nodata
        )
        for own in [region for region in held if region.lines][:_SHORT_SCENES]
    ]
