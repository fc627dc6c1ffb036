"""The commands `send`, `receive` and `keygen`."""

import os
import shutil
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ..common.addresses import DEFAULT_ADDRESS, Address
from ..common.errors import LinkError, OptionError
from ..common.units import parse_rate, parse_size
from ..ground.ddsr import require_extra
from . import options
from .console import progress_bar, say, warn
from .frames import Frames, Upsample, attachments_of, estimating
from .status import INCOMPLETE
from .upsample import Camera, Linear, Srgb
from .web import FiguresFile, Web, WebPort, live_page, port_of

if TYPE_CHECKING:
    from ..ground.publisher import Publication
    from ..onboard.connection import Destination
    from ..onboard.sender import Arrival

STDIN = Path("-")
LISTENING = "listening on "
LinkRate = Annotated[
    str | None, Option("--link-rate", metavar="BITS", help="Bits a second to each station, such as 10M.")
]
FragmentSize = Annotated[
    str | None,
    Option("--fragment-size", metavar="BYTES", help="The largest message. Damage makes them smaller."),
]
SpoolSize = Annotated[
    str | None, Option("--spool-size", metavar="BYTES", help="What the spool may hold. The default is 4G.")
]
Priority = Annotated[
    list[str] | None,
    Option("--priority", metavar="NAME", help="A scene that goes first, or a pattern such as 'fire*'."),
]
Key = Annotated[Path | None, Option("--key", metavar="FILE", help="This side's .key_secret file.")]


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
    from ..onboard import downlink
    from ..onboard.instrument import Instrument
    from ..onboard.intake import Intake
    from ..onboard.pacing import LinkSettings
    from ..onboard.sources import FileOptions
    from ..onboard.spool import DEFAULT_LIMIT, Spool
    from ..onboard.watch import Watch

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
    from ..common.keys import read_key_pair, read_public_key
    from ..onboard.connection import Destination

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

    from ..common.messages import digest

    command = sorted(map(os.path.abspath, inputs)), sorted(str(each.address) for each in destinations), coding
    return user_state_path("cubelink") / "spools" / digest(ascii(command).encode()).hex()


def priority_patterns(given: list[str], files: list[Path], *, exhaustive: bool) -> list[str]:
    """A file stands for its scene's name. If `files` are all the scenes there will be, each must match."""
    from ..onboard.sender import matches
    from ..onboard.sources import name_of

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


def receive(
    out: Annotated[Path, Option(metavar="DIR", help="Where the streams and the cubes go.")],
    bind: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = DEFAULT_ADDRESS,
    scenes: Annotated[int | None, Option(metavar="N", min=1, help="Stop when N scenes are complete.")] = None,
    store: Annotated[
        Path | None, Option(metavar="DIR", help="For unfinished scenes. The default is .cubelink in --out.")
    ] = None,
    key: Key = None,
    allow: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="A sender's .key file, a folder of them, or a list of keys."),
    ] = None,
    upsample: Upsample = False,
    threads: options.Threads = None,
    web: Web = False,
    web_port: WebPort = None,
    figures: FiguresFile = None,
) -> None:
    """Run a ground station, which keeps DIR/NAME.clk and writes DIR/NAME.hdr for each scene.

    A scene is NAME.partial.hdr until it is whole. After a crash, the same command resumes.
    """
    from ..common.keys import read_key_pair, read_public_keys
    from ..ground import reception
    from ..ground.listener import Gate, listening
    from ..ground.records import State
    from ..ground.store import Store

    gate = Gate(
        Address.parse(bind, bind=True),
        read_key_pair(key) if key else None,
        frozenset(read_public_keys(allow or [])),
    )
    if upsample:
        require_extra("--upsample")
    stop = _stop_on_signal()

    def tell(publication: "Publication") -> None:
        _tell_publication(publication)
        estimate(publication.name)

    with (
        listening(gate) as listener,
        live_page(port_of(web, web_port), out, [out]) as (shown,),
        closing(Store(out, store)) as opened,
        estimating(out, stop) if upsample else nullcontext(lambda name: None) as estimate,
    ):
        warn(LISTENING + listener.address)
        ended = reception.receive(
            opened,
            listener,
            scenes=scenes,
            threads=threads,
            on_publication=tell,
            stop=stop,
            figures=shown or figures,
        )
    if scenes and (not ended or State.INCOMPLETE in ended):
        raise Exit(INCOMPLETE)


def _stop_on_signal() -> threading.Event:
    """The first signal lets the station bring its files up to date. A second ends it at once."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop


def _tell_publication(publication: "Publication") -> None:
    if publication.final:
        say(f"{publication.path}: {publication.remark}" if publication.remark else publication.path)
    else:
        warn(f"{publication.path} so far: {publication.remark}")


def keygen(
    name: Annotated[Path, Argument(metavar="NAME", help="Writes NAME.key and NAME.key_secret.")] = Path(
        "cubelink"
    ),
) -> None:
    """Make a CURVE key pair for one side of a link that leaves this machine."""
    from ..common.keys import PUBLIC_SUFFIX, SECRET_SUFFIX, write_key_pair

    public, secret = write_key_pair(
        name.with_suffix("") if name.suffix in (PUBLIC_SUFFIX, SECRET_SUFFIX) else name
    )
    say(f"{public}: the public key. Give it to the other side.")
    say(f"{secret}: the secret key. Keep it here, and name it with --key.")
