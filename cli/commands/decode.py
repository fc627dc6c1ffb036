"""The command `decode`."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ...common.errors import OptionError
from .. import options
from ..batch import names_folder, run_batch
from ..console import describe_throughput, progress_bar, say, warn
from ..status import INCOMPLETE
from ..streams import file_of, source_of, streams_in

_FORMATS = {"envi": ".hdr", "geotiff": ".tif", "netcdf": ".nc", "npy": ".npy"}


def decode(
    sources: Annotated[
        list[str],
        Argument(metavar="IN.clk...", help="Streams, folders or URLs. For one OUT, shares of one scene."),
    ],
    target: Annotated[
        str,
        Argument(metavar="OUT", help="OUT.hdr (ENVI), .tif, .nc or .npy, or DIR/ for a cube of each stream."),
    ],
    lines: Annotated[
        str | None, Option(metavar="START:STOP", help="Only these lines, counted from 0, without STOP.")
    ] = None,
    samples: Annotated[
        str | None, Option(metavar="START:STOP", help="Only these samples of each line, counted likewise.")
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
    from ...ground.decoder.selection import Selection
    from ...ground.export.writers import cube_files
    from ...ground.files import CubeOutput, reading_stream

    def decode_one(shares: list[str], cube: Path) -> bool:
        began = time.perf_counter()
        with reading_stream(list(map(source_of, shares))) as stream:
            shape = stream.header.shape
            selection = Selection.of(
                shape,
                None if lines is None else options.parse_lines(lines, shape[0]),
                None if bands is None else options.parse_bands(bands, shape[2]),
                preview,
                None if samples is None else options.parse_lines(samples, shape[1], "--samples"),
            )
            with progress_bar(f"decoding {file_of(shares[0]).name}", len(selection.lines)) as advance:
                decoded = CubeOutput(cube, stream, selection, force).decode(True, threads, advance)
        say(decoded.path)
        warn(describe_throughput(selection.shape, stream.header.dtype.itemsize, time.perf_counter() - began))
        if not decoded.complete:
            warn(
                f"cubelink: {', '.join(shares)} is incomplete (cut short or damaged):"
                f" {decoded.gaps}. {decoded.paths[0]} says which."
            )
        return decoded.complete

    if names_folder(target):
        suffix = _suffix(format or "envi")
        run_batch(
            streams_in(sources), Path(target), suffix, lambda one, cube: decode_one([one], cube), file_of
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
