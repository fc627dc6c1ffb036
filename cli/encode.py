"""The command `encode`."""

from pathlib import Path
from textwrap import shorten
from typing import Annotated

from typer import Argument

from ..common.errors import OptionError
from . import options
from .batch import files_in, holds_cubes, names_folder, run_batch
from .console import describe_size, progress_bar, say, warn


def encode(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="IN...", help="Cubes: ENVI, GeoTIFF, NetCDF, HDF5, Zarr, .mat, .lan, .npy. Or folders."
        ),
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
    from ..common.cube.fields import OMITTED, unlisted
    from ..common.files import CUBE_SUFFIXES, Choice, open_scene, scene_files
    from ..common.formats.envi import DATA_SUFFIXES
    from ..onboard.files import encode_scene

    settings = options.settings_of(rate, snr, max_error, sampling_rate, effort, model, threads)
    choice = Choice(variable, axes)

    def encode_one(source: Path, stream: Path) -> bool:
        scene = open_scene(source, nodata, choice, scratch=stream.parent)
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
    if len(sources) > 1 or holds_cubes(sources[0]):
        raise OptionError(f"several cubes go into a folder, and {target} is none. Name one last, as in out/.")
    # `encode *.hdr --force` must not write a stream over the second cube.
    if Path(target).suffix.lower() in (*CUBE_SUFFIXES, *DATA_SUFFIXES):
        raise OptionError(f"{target} is a cube's name. Name the stream {Path(target).with_suffix('.clk')}.")
    encode_one(sources[0], Path(target))
