"""The command `train`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options
from .console import say


def train(
    sources: Annotated[list[Path], Argument(metavar="IN...", help="Cubes from the sensor to train for.")],
    target: Annotated[Path, Option("--out", metavar="MODEL", help="The model file to write.")],
    method: Annotated[str, Option(metavar="tipml|pca", help="How U is fitted.")] = "tipml",
    sampling_rate: Annotated[
        float | None, Option(metavar="SHARE", help="Train on raw bands, for encoding with this share.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same model.")] = 0,
    nodata: options.Nodata = None,
    force: options.Force = False,
) -> None:
    """Train a model on your own cubes, and compare it with the shipped one."""
    from dataclasses import replace

    from ..common.files import open_scene, scene_files
    from ..common.outputs import check_targets, write_file
    from ..ground.training import Course, train
    from .contest import size_ratios

    course, inputs = Course(method.lower(), sampling_rate, seed), [p for s in sources for p in scene_files(s)]
    check_targets([target], force=force, inputs=inputs)
    scenes = [open_scene(source, nodata) for source in sources]
    model = train([replace(scene, cube=scene.cube[:-16]) for scene in scenes], course)
    write_file(target, model.packed, force=force, inputs=inputs)
    say(f"{target}: model {model.hash.hex()}, {len(model.packed):,} bytes")
    for source, scene in zip(sources, scenes, strict=True):
        for rate, ratio in size_ratios(replace(scene, cube=scene.cube[-16:, :1024]), target, None).items():
            say(f"{source} at {rate:g} bits: {ratio:.3f} of the shipped model's bytes")
