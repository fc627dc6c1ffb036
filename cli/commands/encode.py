"""The command `encode`."""

import time
from pathlib import Path
from textwrap import shorten
from typing import Annotated

from typer import Argument

from ...common.base.ranged import is_url
from ...common.errors import InputError, OptionError
from .. import options
from ..batch import files_in, holds_cubes, names_folder, run_batch
from ..console import describe_size, describe_throughput, progress_bar, say, warn
from ..streams import file_of, streams_in


def encode(
    sources: Annotated[
        list[str],
        Argument(
            metavar="IN...",
            help="Cubes: ENVI, GeoTIFF, NetCDF, HDF5, Zarr, .mat, .lan, .npy, .clk. Or folders.",
        ),
    ],
    target: Annotated[str, Argument(metavar="OUT", help="OUT.clk, or DIR/ for a stream of each cube.")],
    rate: options.Rate = None,
    snr: options.Snr = None,
    max_error: options.MaxError = None,
    sampling_rate: options.SamplingRate = None,
    within_noise: options.WithinNoise = None,
    weights: options.Weights = None,
    layers: options.Layers = None,
    mask: options.Mask = None,
    mask_above: options.MaskAbove = None,
    saturation: options.Saturation = None,
    effort: options.Effort = "fast",
    model: options.Model = None,
    nodata: options.Nodata = None,
    variable: options.Variable = None,
    axes: options.Axes = None,
    threads: options.Threads = None,
    force: options.Force = False,
) -> None:
    """Compress cubes, losslessly unless an option says otherwise."""
    from ...common.cube.fields import OMITTED, unlisted
    from ...common.files import CUBE_SUFFIXES, Choice
    from ...common.formats.envi import DATA_SUFFIXES
    from ...onboard.files import encode_scene
    from ...workflows.transcode import open_input

    settings = options.settings_of(
        rate,
        snr,
        max_error,
        sampling_rate,
        effort,
        model,
        threads,
        within_noise=within_noise,
        weights=weights,
        layers=layers,
        mask_above=mask_above,
        saturation=saturation,
    )
    choice = Choice(variable, axes)

    def encode_one(source: str, stream: Path) -> bool:
        started = time.perf_counter()
        scene = open_input(source, nodata, choice, scratch=stream.parent)
        with progress_bar(f"encoding {file_of(source).name}", len(scene.cube)) as advance:
            size = encode_scene(scene, source, stream, settings, force, advance, mask)
        say(f"{stream}: {describe_size(size, scene.cube.size, scene.cube.itemsize)}")
        warn(describe_throughput(scene.cube.shape, scene.cube.itemsize, time.perf_counter() - started))
        if omitted := unlisted(scene.fields.get(OMITTED, "")):
            names = shorten(", ".join(omitted), 200, placeholder=" ...")
            warn(f"cubelink: {stream} has the cube and its metadata, but not {names}")
        return True

    if names_folder(target):
        run_batch(
            [each for source in sources for each in _inputs_in(source)],
            Path(target),
            ".clk",
            encode_one,
            _main_file,
        )
        return
    if len(sources) > 1 or holds_cubes(Path(sources[0])):
        raise OptionError(f"several cubes go into a folder, and {target} is none. Name one last, as in out/.")
    # `encode *.hdr --force` must not write a stream over the second cube.
    if Path(target).suffix.lower() in (*CUBE_SUFFIXES, *DATA_SUFFIXES):
        raise OptionError(f"{target} is a cube's name. Name the stream {Path(target).with_suffix('.clk')}.")
    encode_one(sources[0], Path(target))


def _inputs_in(source: str) -> list[str]:
    """A folder's cubes, or if it has none its streams."""
    from ...common.files import CUBE_SUFFIXES

    if is_url(source):
        return streams_in([source])
    try:
        return list(map(str, files_in([Path(source)], CUBE_SUFFIXES)))
    except InputError:
        if not any(Path(source).glob("*.clk")):
            raise
        return streams_in([source])


def _main_file(source: str) -> Path:
    from ...common.files import scene_files

    return file_of(source) if is_url(source) else scene_files(source)[-1]
