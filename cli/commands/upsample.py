"""The command `upsample`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ...common.errors import OptionError
from .. import estimates, options
from ..console import say, warn
from ..frames import Camera, Linear, Srgb
from ..status import FAILED


def upsample(
    frame: Annotated[
        Path, Argument(metavar="FRAME", help="A JPEG, PNG or TIFF image, or a .clk with frames.")
    ],
    target: Annotated[Path, Argument(metavar="OUT.hdr", help="The cube, or for a .clk a folder.")],
    camera: Camera = None,
    linear: Linear = False,
    srgb: Srgb = False,
    noise: estimates.Noise = None,
    guide: Annotated[
        Path | None,
        Option(metavar="CUBE", help="A cube that overlaps the frame, whose spectra and units are used."),
    ] = None,
    offset: estimates.Offset = None,
    scale: estimates.Scale = None,
    sampler: Annotated[
        str, Option(metavar="NAME", help="posterior, or the paper's simple, noise or jpeg.")
    ] = "posterior",
    steps: estimates.Steps = None,
    samples: estimates.Samples = None,
    weights: estimates.Weights = None,
    seed: estimates.Seed = 0,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Estimate 31 bands, from 400 to 700 nm, from an RGB frame.

    OUT.spread.hdr, beside the cube, maps the error to expect.
    """
    from ...ground.ddsr import require_extra

    require_extra("upsample")
    from ...ground.ddsr.companions import upsample_stream
    from ...ground.ddsr.files import upsample_file
    from ...ground.ddsr.options import Sampling

    if (offset, scale) != (None, None) and not guide:
        raise OptionError("--offset and --scale place the frame in a guide, so give --guide too")
    sampling = Sampling(sampler.lower(), steps, samples, noise, seed, weights)
    if frame.suffix.lower() == ".clk":
        if camera or linear or srgb or offset or scale:
            raise OptionError("the frames in a stream bring their own camera, encoding and offset")
        if target.suffix.lower() == ".hdr":
            raise OptionError(f"a stream may hold several frames, so name a folder, and not {target}")
        failures = upsample_stream(frame, target, guide, sampling, say, force=force, threads=threads)
        for failure in failures:
            warn(f"cubelink: {failure}")
        raise Exit(FAILED if failures else 0)
    shot = estimates.shot_of(frame, camera, linear, srgb, offset, scale)
    inputs = [Path(each) for each in (camera, weights) if each]
    with estimates.share_bar(f"upsampling {frame.name}") as progress:
        paths = upsample_file(
            shot, target, guide, sampling, force=force, threads=threads, inputs=inputs, progress=progress
        )
    estimates.say_headers(paths)
