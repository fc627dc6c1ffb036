"""The command `decode`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ..common.errors import OptionError
from . import options
from .batch import files_in, names_folder, run_batch
from .console import progress_bar, say, warn
from .status import INCOMPLETE

_FORMATS = {"envi": ".hdr", "geotiff": ".tif", "netcdf": ".nc", "npy": ".npy"}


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
    from ..ground.export.writers import cube_files
    from ..ground.files import decode_file, open_stream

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
