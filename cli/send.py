"""The command `send`."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ..common.base.units import parse_rate, parse_size
from ..common.errors import LinkError, OptionError
from ..common.zeromq.addresses import DEFAULT_ADDRESS, Address
from . import options
from .console import progress_bar, say, warn
from .frames import Camera, Frames, Linear, Srgb, attachments_of
from .link import FragmentSize, Key, LinkRate, Priority, SpoolSize
from .status import INCOMPLETE

if TYPE_CHECKING:
    from ..onboard.sender.sender import Arrival
    from ..onboard.service.zeromq import Destination


STDIN = Path("-")


def send(
    sources: Annotated[
        list[Path] | None,
        Argument(metavar="IN...", help="Cubes, folders to watch, or - for raw lines on standard input."),
    ] = None,
    to: Annotated[
        list[str] | None, Option(metavar="ADDRESS", help=f"Each station. The default is {DEFAULT_ADDRESS}.")
    ] = None,
    spool: Annotated[
        Path | None, Option(metavar="DIR", help="The default is one for this command, in your state folder.")
    ] = None,
    spool_size: SpoolSize = None,
    link_rate: LinkRate = None,
    fragment_size: FragmentSize = None,
    priority: Priority = None,
    header: Annotated[
        Path | None, Option(metavar="FILE", help="The ENVI header of the lines on standard input.")
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Their scene's name. The default is the header's.")
    ] = None,
    key: Key = None,
    station_key: Annotated[
        list[Path] | None, Option(metavar="FILE", help="The .key file of each --to, or one for all.")
    ] = None,
    frame: Frames = None,
    camera: Camera = None,
    linear: Linear = False,
    srgb: Srgb = False,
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
) -> None:
    """Compress cubes into a spool, and send them until the ground has them all.

    It is lossless unless an option says otherwise. After a crash, the same command resumes.
    """
    from ..common.files import Choice
    from ..onboard.ingest.ingest import Intake
    from ..onboard.ingest.instrument import Instrument
    from ..onboard.ingest.sources import FileOptions
    from ..onboard.ingest.watch import Watch
    from ..onboard.sender.pacing import LinkSettings
    from ..onboard.service import send as downlink
    from ..onboard.spool.spool import DEFAULT_LIMIT, Spool

    settings = options.settings_of(rate, snr, max_error, sampling_rate, effort, model, threads)
    link = LinkSettings(
        None if link_rate is None else parse_rate(link_rate, "--link-rate"),
        None if fragment_size is None else parse_size(fragment_size, "--fragment-size"),
    )
    limit = DEFAULT_LIMIT if spool_size is None else parse_size(spool_size, "--spool-size")
    destinations = _destinations(to or [DEFAULT_ADDRESS], key, station_key or [])
    files, folders = _sort_sources(sources or [], header, name, spool)
    if header and (variable or axes):
        raise OptionError("--variable and --axes do not apply to lines on standard input")
    frames = attachments_of(frame or [], camera, linear, srgb, files, watching=bool(folders))
    reading = FileOptions(nodata, Choice(variable, axes) if variable or axes else None, frames)
    # With other options a named file is another job. A folder's or an instrument's scenes must not be left.
    coding = files and (settings.fidelity, settings.effort, model, reading)
    folder = spool or _default_spool([*files, *folders, *filter(None, [header])], destinations, coding)
    broken = False

    def tell(arrival: "Arrival") -> None:
        nonlocal broken
        broken |= not arrival.is_whole
        _tell_arrival(arrival)

    with closing(Spool(folder, limit)) as store:
        try:
            intake = Intake(store, settings, reading)
            for file in files:
                intake.check(file)
            instrument = Instrument(0, header, name, intake) if header else None
            inputs = downlink.Inputs(files, [Watch(each, reading) for each in folders], instrument)
            patterns = priority_patterns(
                priority or [], files, exhaustive=not (inputs.is_live or store.scenes)
            )
            with _scene_progress(None if inputs.is_live else max(len(files), len(store.scenes))) as progress:
                downlink.send(intake, inputs, destinations, link, patterns, tell, progress)
        finally:
            if not spool and store.close_if_spent():
                shutil.rmtree(folder)
    if intake.failures or broken:
        raise LinkError("not everything could be sent. The causes are above.")
    if instrument and instrument.was_cut:
        raise Exit(INCOMPLETE)


def _destinations(addresses: list[str], key: Path | None, station_keys: list[Path]) -> list["Destination"]:
    from ..common.zeromq.keys import read_key_pair, read_public_key
    from ..onboard.service.zeromq import Destination

    parsed = [Address.parse(address) for address in addresses]
    if len(set(parsed)) < len(parsed):
        raise OptionError("--to names one station twice")
    if len(station_keys) not in (0, 1, len(parsed)):
        raise OptionError("give one --station-key for all stations, or one for each --to, in their order")
    pair = read_key_pair(key) if key else None
    publics = [read_public_key(path) for path in station_keys]
    return [
        Destination(address, pair, publics[at % len(publics)] if publics else None)
        for at, address in enumerate(parsed)
    ]


def _sort_sources(
    sources: list[Path], header: Path | None, name: str | None, spool: Path | None
) -> tuple[list[Path], list[Path]]:
    """The files and the folders."""
    folders = [source for source in sources if source != STDIN and source.is_dir()]
    if (STDIN in sources or name) and not header:
        raise OptionError("lines on standard input need their ENVI header: give - and --header FILE")
    if header and folders:
        raise OptionError("one sender cannot both read standard input and watch a folder. Start two.")
    if header and STDIN not in sources and sources:
        raise OptionError("--header describes the lines on standard input, so give - as an input")
    if not (sources or header or (spool and (spool / "spool.db").exists())):
        raise OptionError("name a cube or a folder to send, or with --spool a spool to empty")
    return [source for source in sources if source != STDIN and source not in folders], folders


def _default_spool(inputs: list[Path], destinations: list["Destination"], coding: object) -> Path:
    """One for each command, so that what a killed one leaves never goes to another command's station."""
    from platformdirs import user_state_path

    from ..common.link.messages import digest

    command = sorted(map(os.path.abspath, inputs)), sorted(str(each.address) for each in destinations), coding
    return user_state_path("cubelink") / "spools" / digest(ascii(command).encode()).hex()


def priority_patterns(given: list[str], files: list[Path], *, exhaustive: bool) -> list[str]:
    """A file stands for its scene's name. If `files` are all the scenes there will be, each must match."""
    from ..onboard.ingest.sources import name_of
    from ..onboard.sender.sender import matches

    names = {file: name_of(file) for file in files if given and file.exists()}
    patterns = [names.get(Path(pattern), pattern) for pattern in given]
    for pattern in patterns:
        if (
            exhaustive
            and len(names) == len(set(files))
            and not any(matches(n, pattern) for n in names.values())
        ):
            raise OptionError(f"--priority {pattern} matches none of the scenes")
    return patterns


@contextmanager
def _scene_progress(scenes: int | None) -> Iterator[Callable[[float], None]]:
    shown = 0

    def show(arrived: float) -> None:
        nonlocal shown
        advance(round(1000 * arrived) - shown)
        shown = round(1000 * arrived)

    with progress_bar("sending", scenes and 1000 * scenes) as advance:
        yield show


def _tell_arrival(arrival: "Arrival") -> None:
    tell = warn if os.isatty(1) and os.isatty(2) else say  # the progress bar steps aside only for stderr
    shared = f", shared among {arrival.stations} stations" if arrival.stations > 1 else ""
    if arrival.is_whole:
        tell(f"{arrival.name}: {arrival.size:,} bytes have arrived{shared}")
    else:
        warn(f"{arrival.name}: only the part that could be spooled has arrived")
