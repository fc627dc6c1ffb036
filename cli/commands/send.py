"""The command `send`."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from ...common.base.units import parse_rate, parse_size
from ...common.errors import OptionError
from ...common.oneway.endpoints import is_one_way
from ...common.zeromq.addresses import DEFAULT_ADDRESS
from .. import options
from ..batch import holds_cubes
from ..console import progress_bar, say, warn
from ..frames import Camera, Frames, Linear, Srgb, attachments_of
from ..link import FragmentSize, Key, LinkRate, Priority, Repair, SpoolSize, WhenFull, when_full_of
from ..status import INCOMPLETE

if TYPE_CHECKING:
    from ...onboard.sender.pacing import LinkSettings
    from ...onboard.service.send import Downlink
    from ...onboard.spool.records import Arrival


STDIN = Path("-")


def send(
    sources: Annotated[
        list[Path] | None,
        Argument(
            metavar="IN...", help="Cubes, streams, folders to watch, or - for raw lines on standard input."
        ),
    ] = None,
    to: Annotated[
        list[str] | None,
        Option(
            metavar="ADDRESS",
            help=f"Each station: {DEFAULT_ADDRESS} by default. udp://HOST:PORT and file:PATH are one way.",
        ),
    ] = None,
    spool: Annotated[
        Path | None, Option(metavar="DIR", help="The default is one for this command, in your state folder.")
    ] = None,
    spool_size: SpoolSize = None,
    when_full: WhenFull = "wait",
    link_rate: LinkRate = None,
    fragment_size: FragmentSize = None,
    repair: Repair = None,
    budget: Annotated[
        str | None, Option(metavar="BYTES", help="One way: the most that this pass may take.")
    ] = None,
    apid: Annotated[
        int | None, Option(metavar="N", help="One way: the packets' APID. The default is 100.")
    ] = None,
    receipt: Annotated[
        Path | None,
        Option(metavar="FILE", help="What the ground holds of one-way passes, which is then freed."),
    ] = None,
    free_sent: Annotated[
        bool, Option("--free-sent", help="One way: free what has been sent, though it may not have arrived.")
    ] = False,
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
) -> None:
    """Compress cubes into a spool, and send them until the ground has them all.

    It is lossless unless an option says otherwise, with --layers 0.05,0.25,1. After a crash, the same
    command resumes.
    """
    from ...common.files import Choice
    from ...onboard.ingest.sources import FileOptions
    from ...onboard.sender.pacing import LinkSettings
    from ...onboard.service import send as service
    from ...onboard.settings import LINK_LAYERS, Settings
    from ...onboard.spool.spool import DEFAULT_LIMIT
    from ...workflows.transcode import open_input

    more: dict[str, Any] = dict(within_noise=within_noise, weights=weights, layers=layers)
    more |= dict(mask_above=mask_above, saturation=saturation)
    settings = options.settings_of(rate, snr, max_error, sampling_rate, effort, model, threads, **more)
    pace = LinkSettings(
        None if link_rate is None else parse_rate(link_rate, "--link-rate"),
        None if fragment_size is None else parse_size(fragment_size, "--fragment-size"),
    )
    limit = DEFAULT_LIMIT if spool_size is None else parse_size(spool_size, "--spool-size")
    one_way = dict(repair=repair, apid=apid, receipt=receipt, free_sent=free_sent or None)
    one_way["budget"] = None if budget is None else parse_size(budget, "--budget")
    link = _downlink(to or [DEFAULT_ADDRESS], key, station_key or [], pace, one_way)
    files, folders = _sort_sources(sources or [], header, name, spool)
    if header and (variable or axes):
        raise OptionError("--variable and --axes do not apply to lines on standard input")
    frames = attachments_of(frame or [], camera, linear, srgb, files, watching=bool(folders))
    is_plain = settings == Settings(threads=threads) and nodata is None and not (frames or mask)
    if layers is None:
        settings = replace(settings, layers=LINK_LAYERS)
    choice = Choice(variable, axes) if variable or axes else None
    reading = FileOptions(nodata, choice, frames, open_input, keeps_streams=is_plain, mask=mask)
    request = service.Request(
        files, folders, header, name, settings, reading, spool, limit, priority or [], when_full_of(when_full)
    )
    is_whole = service.send(request, link, _tell_arrival, _scene_progress)
    # A one-way pass has done its job once it is sent, whatever became of the scenes of earlier ones.
    if not is_whole and (header or not is_one_way((to or [""])[0])):
        raise Exit(INCOMPLETE)


def _downlink(
    addresses: list[str],
    key: Path | None,
    station_keys: list[Path],
    pace: "LinkSettings",
    one_way: dict[str, Any],
) -> "Downlink":
    one_way = {name: value for name, value in one_way.items() if value is not None}
    if all(map(is_one_way, addresses)):
        from ...onboard.service.oneway import OneWayDownlink, PassOptions

        one_way |= {"packet_size": pace.fragment_size} if pace.fragment_size else {}
        return OneWayDownlink(addresses, key, station_keys, PassOptions(pace.rate, **one_way))
    from ...onboard.service.zeromq import ZeromqDownlink, destinations_of

    if any(map(is_one_way, addresses)):
        raise OptionError(
            "one run sends either one way or over ZeroMQ. Run them in turn, with the same --spool."
        )
    receipt = one_way.pop("receipt", None)
    for name in one_way:
        raise OptionError(f"--{name.replace('_', '-')} is for --to udp://HOST:PORT and --to file:PATH")
    return ZeromqDownlink(destinations_of(addresses, key, station_keys), pace, receipt)


def _sort_sources(
    sources: list[Path], header: Path | None, name: str | None, spool: Path | None
) -> tuple[list[Path], list[Path]]:
    """The files and the folders."""
    folders = [source for source in sources if source != STDIN and holds_cubes(source)]
    if (STDIN in sources or name) and not header:
        raise OptionError("lines on standard input need their ENVI header: give - and --header FILE")
    if header and folders:
        raise OptionError("one sender cannot both read standard input and watch a folder. Start two.")
    if header and STDIN not in sources and sources:
        raise OptionError("--header describes the lines on standard input, so give - as an input")
    if not (sources or header or (spool and (spool / "spool.db").exists())):
        raise OptionError("name a cube or a folder to send, or with --spool a spool to empty")
    return [source for source in sources if source != STDIN and source not in folders], folders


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
    if arrival.shortfall:
        held = f"The ground has {arrival.size:,} bytes{shared}"
        warn(f"{arrival.name} is incomplete: {arrival.shortfall}. {held}.")
    elif not arrival.is_confirmed:
        tell(f"{arrival.name}: {arrival.size:,} bytes were sent, and freed without a receipt")
    else:
        tell(f"{arrival.name}: {arrival.size:,} bytes have arrived{shared}")
