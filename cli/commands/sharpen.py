"""The command `sharpen`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from .. import estimates, options
from ..frames import Camera, Linear, Srgb


def sharpen(
    cube: Annotated[Path, Argument(metavar="CUBE", help="With wavelengths, and bands that the camera sees.")],
    frame: Annotated[Path, Argument(metavar="FRAME", help="A JPEG, PNG or TIFF image of the same place.")],
    target: Annotated[Path, Argument(metavar="OUT.hdr", help="Every band of the cube, on the frame's grid.")],
    camera: Camera = None,
    linear: Linear = False,
    srgb: Srgb = False,
    scale: estimates.Scale = None,
    offset: estimates.Offset = None,
    noise: estimates.Noise = None,
    steps: estimates.Steps = None,
    samples: estimates.Samples = None,
    weights: estimates.Weights = None,
    seed: estimates.Seed = 0,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Estimate a cube at the resolution of a finer RGB frame, whose scale, rotation and shift are found.

    Averaged back, the estimate is the cube. OUT.spread.hdr, beside it, maps the error to expect.
    """
    from ...ground.ddsr import require_extra

    require_extra("sharpen")
    from ...ground.ddsr.files import sharpen_file
    from ...ground.ddsr.options import Sampling

    sampling = Sampling(steps=steps, samples=samples, noise=noise, seed=seed, weights=weights)
    shot = estimates.shot_of(frame, camera, linear, srgb, offset, scale)
    inputs = [Path(each) for each in (camera, weights) if each]
    with estimates.share_bar(f"sharpening {cube.name}") as progress:
        paths = sharpen_file(
            cube, shot, target, sampling, force=force, threads=threads, inputs=inputs, progress=progress
        )
    estimates.say_headers(paths)
