"""The command `upsample`, and the options by which any command is told of a frame."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..common.errors import OptionError
from . import options
from .console import progress_bar, say, warn
from .frames import Camera, Linear, Srgb, camera_of
from .status import FAILED

_PROGRESS_STEPS = 10_000


def upsample(
    frame: Annotated[
        Path, Argument(metavar="FRAME", help="A JPEG, PNG or TIFF image, or a .clk with frames.")
    ],
    target: Annotated[Path, Argument(metavar="OUT.hdr", help="The cube, or for a .clk a folder.")],
    camera: Camera = None,
    linear: Linear = False,
    srgb: Srgb = False,
    noise: Annotated[
        float | None, Option(metavar="SIGMA", help="The frame's, in full scales. The default is an estimate.")
    ] = None,
    guide: Annotated[
        Path | None,
        Option(metavar="CUBE", help="A cube on the frame's grid, whose spectra and units are used."),
    ] = None,
    offset: Annotated[
        str | None,
        Option(metavar="LINE,SAMPLE", help="Of the frame's first pixel in the guide. The default is 0,0."),
    ] = None,
    sampler: Annotated[
        str, Option(metavar="NAME", help="posterior, or the paper's simple, noise or jpeg.")
    ] = "posterior",
    steps: Annotated[
        int | None, Option(metavar="N", help="Of the diffusion, up to 1000. The shipped weights take 12.")
    ] = None,
    samples: Annotated[
        int | None, Option(metavar="N", help="To average, an even number. The default is 2.")
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="From `train-ddsr`, not the shipped ones.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Of the samples.")] = 0,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Estimate 31 bands, from 400 to 700 nm, from an RGB frame.

    OUT.spread.hdr, beside the cube, maps how far its samples differ.
    """
    from ..ground.ddsr import require_extra

    require_extra("upsample")
    from ..ground.ddsr.companions import shot_of, upsample_stream
    from ..ground.ddsr.files import upsample_file
    from ..ground.ddsr.options import Sampling

    if offset is not None and not guide:
        raise OptionError("--offset places the frame in a guide, so give --guide too")
    sampling = Sampling(sampler.lower(), steps, samples, noise, seed, weights)
    if frame.suffix.lower() == ".clk":
        if camera or linear or srgb or offset:
            raise OptionError("the frames in a stream bring their own camera, encoding and offset")
        if target.suffix.lower() == ".hdr":
            raise OptionError(f"a stream may hold several frames, so name a folder, and not {target}")
        failures = upsample_stream(frame, target, guide, sampling, say, force=force, threads=threads)
        for failure in failures:
            warn(f"cubelink: {failure}")
        raise Exit(FAILED if failures else 0)
    shot = shot_of(frame, camera_of(camera, linear, srgb, offset))
    inputs = [Path(each) for each in (camera, weights) if each]
    with progress_bar(f"upsampling {frame.name}", _PROGRESS_STEPS) as advance:
        paths = upsample_file(
            shot,
            target,
            guide,
            sampling,
            force=force,
            threads=threads,
            inputs=inputs,
            progress=lambda share: advance(round(share * _PROGRESS_STEPS)),
        )
    say(paths[3])
    say(paths[1])
