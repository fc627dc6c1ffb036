"""The commands `encode` and `decode`."""

from pathlib import Path
from textwrap import shorten
from typing import Annotated

from typer import Argument, Exit, Option

from ..common.errors import OptionError
from . import options
from .batch import files_in, names_folder, run_batch
from .console import progress_bar, say, warn
from .status import INCOMPLETE

_FORMATS = {"envi": ".hdr", "geotiff": ".tif", "netcdf": ".nc", "npy": ".npy"}


def encode(
    sources: Annotated[
        list[Path],
        Argument(metavar="IN...", help="Cubes: ENVI, GeoTIFF, NetCDF, HDF5, .mat, .lan or .npy. Or folders."),
    ],
    target: Annotated[str, Argument(metavar="OUT", help="OUT.clk, or DIR/ for a stream of each cube.")],
    rate: options.Rate = None,
    snr: options.Snr = None,
    max_error: options.MaxError = None,
    sampling_rate: options.SamplingRate = None,
    effort: options.Effort = "fast",
    model: options.Model = None,
    nodata: options.Nodata = None,
    variable: options.Variable = None,
    axes: options.Axes = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Compress cubes, losslessly unless an option says otherwise."""
    from ..common.envi import DATA_SUFFIXES
    from ..common.fields import OMITTED, unlisted
    from ..common.files import CUBE_SUFFIXES, Choice, open_scene, scene_files
    from ..onboard.files import encode_scene

    settings = options.settings_of(rate, snr, max_error, sampling_rate, effort, model, threads)
    choice = Choice(variable, axes)

    def encode_one(source: Path, stream: Path) -> bool:
        scene = open_scene(source, nodata, choice)
        with progress_bar(f"encoding {source.name}", len(scene.cube)) as advance:
            size = encode_scene(scene, source, stream, settings, force, advance)
        say(f"{stream}: {describe_size(size, scene.cube.size, scene.cube.itemsize)}")
        if omitted := unlisted(scene.fields.get(OMITTED, "")):
            names = shorten(", ".join(omitted), 200, placeholder=" ...")
            warn(f"cubelink: {stream} has the cube and its metadata, but not {names}")
        return True

    if names_folder(target):
        cubes = files_in(sources, CUBE_SUFFIXES)
        run_batch(cubes, Path(target), ".clk", encode_one, lambda source: scene_files(source)[-1])
        return
    if len(sources) > 1 or sources[0].is_dir():
        raise OptionError(f"several cubes go into a folder, and {target} is none. Name one last, as in out/.")
    # `encode *.hdr --force` must not write a stream over the second cube.
    if Path(target).suffix.lower() in (*CUBE_SUFFIXES, *DATA_SUFFIXES):
        raise OptionError(f"{target} is a cube's name. Name the stream {Path(target).with_suffix('.clk')}.")
    encode_one(sources[0], Path(target))


def decode(
    sources: Annotated[
        list[Path],
        Argument(metavar="IN.clk...", help="Streams or folders. For one OUT, shares of one scene."),
    ],
    target: Annotated[
        str,
        Argument(metavar="OUT", help="OUT.hdr (ENVI), .tif, .nc or .npy, or DIR/ for a cube of each stream."),
    ],
    lines: Annotated[
        str | None, Option(metavar="START:STOP", help="Only these lines, counted from 0, without STOP.")
    ] = None,
    bands: Annotated[
        str | None, Option(metavar="LIST", help="Only these bands, counted from 0: 29,19,9 or 0:100.")
    ] = None,
    preview: Annotated[bool, Option("--preview", help="Only the first layer: quick, and coarse.")] = False,
    format: Annotated[
        str | None, Option(metavar="|".join(_FORMATS), help="Of the cubes in DIR/. The default is envi.")
    ] = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Rebuild cubes from streams.

    A stream that is cut short or damaged gives OUT.partial.hdr, a mask and a report, and exit status 3.
    """
    from ..ground.files import decode_file, open_stream
    from ..ground.writers import cube_files

    def decode_one(shares: list[Path], cube: Path) -> bool:
        shape = open_stream(shares).header.shape
        run = range(shape[0]) if lines is None else options.parse_lines(lines, shape[0])
        with progress_bar(f"decoding {shares[0].name}", len(run)) as advance:
            decoded = decode_file(
                shares,
                cube,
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
                f"cubelink: {', '.join(map(str, shares))} is incomplete (cut short or damaged):"
                f" {decoded.gaps}. {decoded.paths[0]} says which."
            )
        return decoded.complete

    if names_folder(target):
        suffix = _suffix(format or "envi")
        run_batch(
            files_in(sources, [".clk"]), Path(target), suffix, lambda one, cube: decode_one([one], cube)
        )
        return
    cube_files(Path(target))
    if format is not None:
        raise OptionError(f"--format is for a folder of outputs. The suffix of {target} sets its format.")
    if not decode_one(sources, Path(target)):
        raise Exit(INCOMPLETE)


def _suffix(format: str) -> str:
    word = format.lower().lstrip(".")
    if (suffix := _FORMATS.get(word, f".{word}")) not in _FORMATS.values():
        raise OptionError(f"--format takes {', '.join(_FORMATS)}, and not {format!r}")
    return suffix


def describe_size(size: int, samples: int, sample_bytes: int) -> str:
    return (
        f"{size:,} bytes, {8 * size / samples:.3f} bits a sample, ratio {samples * sample_bytes / size:.2f}"
    )
