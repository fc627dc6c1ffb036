"""The commands `encode` and `decode`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..common.errors import OptionError
from . import options
from .console import progress_bar, say, warn
from .status import INCOMPLETE

_CUBE_SUFFIXES = (".hdr", ".npy")


def encode(
    source: Annotated[Path, Argument(metavar="IN", help="An ENVI header, its data file, or a .npy file.")],
    target: Annotated[Path, Argument(metavar="OUT.clk", help="The stream to write.")],
    rate: options.Rate = None,
    snr: options.Snr = None,
    max_error: options.MaxError = None,
    sampling_rate: options.SamplingRate = None,
    effort: options.Effort = "fast",
    model: options.Model = None,
    nodata: options.Nodata = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Compress a cube, losslessly unless an option says otherwise."""
    from ..common.envi import DATA_SUFFIXES
    from ..common.files import open_scene
    from ..onboard.files import encode_file

    settings = options.settings_of(rate, snr, max_error, sampling_rate, effort, model, threads)
    # `encode *.hdr --force` must not write a stream over the second cube.
    if target.suffix.lower() in (*_CUBE_SUFFIXES, *DATA_SUFFIXES):
        raise OptionError(f"{target} is a cube's name. Name the stream {target.with_suffix('.clk')}.")
    cube = open_scene(source, nodata).cube
    with progress_bar(f"encoding {source.name}", len(cube)) as advance:
        size = encode_file(source, target, settings, force, advance, nodata=nodata)
    say(f"{target}: {describe_size(size, cube.size, cube.itemsize)}")


def decode(
    sources: Annotated[list[Path], Argument(metavar="IN.clk", help="A stream, or shares of one scene.")],
    target: Annotated[Path, Argument(metavar="OUT", help="OUT.hdr for ENVI (with OUT.img), or OUT.npy.")],
    lines: Annotated[
        str | None, Option(metavar="START:STOP", help="Only these lines, counted from 0, without STOP.")
    ] = None,
    bands: Annotated[
        str | None, Option(metavar="LIST", help="Only these bands, counted from 0: 29,19,9 or 0:100.")
    ] = None,
    preview: Annotated[bool, Option("--preview", help="Only the first layer: quick, and coarse.")] = False,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Rebuild a cube from a stream.

    A stream that is cut short or damaged gives OUT.partial.hdr, a mask and a report, and exit status 3.
    """
    from ..ground.files import decode_file, open_stream

    shape = open_stream(sources).header.shape
    run = range(shape[0]) if lines is None else options.parse_lines(lines, shape[0])
    with progress_bar(f"decoding {sources[0].name}", len(run)) as advance:
        decoded = decode_file(
            sources,
            target,
            lines=run,
            bands=None if bands is None else options.parse_bands(bands, shape[2]),
            preview=preview,
            partial=True,
            force=force,
            threads=threads,
            progress=advance,
        )
    say(decoded.path)
    if not decoded.complete:
        warn(
            f"cubelink: {', '.join(map(str, sources))} is incomplete (cut short or damaged): {decoded.gaps}."
            f" {decoded.paths[0]} says which."
        )
        raise Exit(INCOMPLETE)


def describe_size(size: int, samples: int, sample_bytes: int) -> str:
    return (
        f"{size:,} bytes, {8 * size / samples:.3f} bits a sample, ratio {samples * sample_bytes / size:.2f}"
    )
