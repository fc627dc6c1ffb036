"""The command `simulate`."""

import math
import time
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from ...common.base.units import with_prefix
from ...common.errors import OptionError
from .. import link, options
from ..console import describe_size, progress_bar, say, say_columns, say_json, say_table, warn
from ..status import INCOMPLETE
from ..web import Web, WebPort, live_page, port_of, wait_for_interrupt

if TYPE_CHECKING:
    from ...workflows.simulate import Outcome

_DEMO_RATE = 0.5
_LISTED_SCENES = 10
_LISTED_DAYS = 14


def _number(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help)


def simulate(
    sources: Annotated[
        list[Path] | None, Argument(metavar="[IN...]", help="Cubes. The default is the shipped Indian Pines.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the results. The default is a new folder, downlink.")
    ] = None,
    scenario: Annotated[
        str | None,
        Option(metavar="NAME", help="cubesat, cubesat-oneway, xband or a TOML file. Options override it."),
    ] = None,
    clock: Annotated[
        str | None, Option(metavar="real|simulated", help="Real processes, or one that skips idle time.")
    ] = None,
    link_rate: link.LinkRate = None,
    uplink_rate: Annotated[str | None, _number("BITS", "Bits a second from each station.")] = None,
    no_uplink: Annotated[bool, Option("--no-uplink", help="Send space packets one way.")] = False,
    repair: link.Repair = None,
    delay: Annotated[float | None, _number("SECONDS", "One way.")] = None,
    jitter: Annotated[float | None, _number("SECONDS", "A further delay of up to this.")] = None,
    loss: Annotated[float | None, _number("SHARE", "Of messages, lost at random, each way.")] = None,
    burst_loss: Annotated[float | None, _number("SHARE", "Of messages, lost in bursts.")] = None,
    burst_length: Annotated[float | None, _number("MESSAGES", "Of a burst, on average.")] = None,
    bit_error_rate: Annotated[float | None, _number("SHARE", "Of bits, flipped.")] = None,
    duplicates: Annotated[float | None, _number("SHARE", "Of messages, which arrive twice.")] = None,
    passes: Annotated[
        list[str] | None,
        Option("--pass", metavar="START:END", help="Seconds in which the station is in view. Repeat it."),
    ] = None,
    period: Annotated[float | None, _number("SECONDS", "After which the passes repeat.")] = None,
    seed: Annotated[int | None, _number("N", "Of the channel's faults.")] = None,
    spool_size: link.SpoolSize = None,
    when_full: Annotated[str | None, link.WHEN_FULL] = None,
    fragment_size: link.FragmentSize = None,
    priority: link.Priority = None,
    upsample: Annotated[
        bool, Option("--upsample", help="Send an RGB frame of each cube too, and score its estimates.")
    ] = False,
    camera: Annotated[
        str | None, Option(metavar="CSV|cie1931", help="That takes those frames. The default is cie1931.")
    ] = None,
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
    web: Web = False,
    web_port: WebPort = None,
    json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Send cubes through a simulated link, and report on it.

    With no cube and no scenario it sends Indian Pines at 0.5 bits a sample. Otherwise it is lossless
    unless an option says otherwise, with --layers 0.05,0.25,1.
    """
    from ...common.files import Choice
    from ...common.sample import sample_path
    from ...ground.ddsr import require_extra
    from ...ground.simulator.loading import load_scenario
    from ...onboard.ingest.sources import FileOptions
    from ...onboard.settings import LINK_LAYERS
    from ...workflows.simulate import Payload, Trial

    began = time.monotonic()
    if upsample:
        require_extra("--upsample")
    elif camera:
        raise OptionError("--camera takes the frames of --upsample, so give that too")
    if not sources and scenario is None and {rate, snr, max_error, sampling_rate, within_noise} == {None}:
        rate = _DEMO_RATE
    coding: dict[str, Any] = dict(rate=rate, snr=snr, max_error=max_error, sampling_rate=sampling_rate)
    coding |= dict(within_noise=within_noise, weights=weights, mask_above=mask_above, saturation=saturation)
    coding |= dict(effort=effort, model=model, threads=threads)
    coding["layers"] = ",".join(map(str, LINK_LAYERS)) if layers is None else layers
    flags: dict[str, Any] = dict(clock=clock, seed=seed, link_rate=link_rate, uplink_rate=uplink_rate)
    flags |= dict(delay=delay, jitter=jitter, loss=loss, burst_loss=burst_loss, burst_length=burst_length)
    flags |= dict(bit_error_rate=bit_error_rate, duplicates=duplicates, period=period, priority=priority)
    flags |= dict(spool_size=spool_size, fragment_size=fragment_size, when_full=when_full)
    flags |= dict(repair=repair, uplink=False if no_uplink else None)
    flags |= dict(passes={"station": list(map(_parse_pass, passes))} if passes else None)
    out = out or next(
        path for n in count(1) if not (path := Path(f"downlink-{n}".removesuffix("-1"))).exists()
    )
    reading = FileOptions(nodata, Choice(variable, axes) if variable or axes else None, mask=mask)
    camera = (camera or "cie1931") if upsample else None
    payload = Payload(sources or [sample_path()], options.settings_of(**coding), coding, reading, camera)
    trial = Trial(load_scenario(scenario, flags), payload, out, force)
    port = port_of(web, web_port)
    with live_page(port, out, trial.folders) as (_, figures):
        with progress_bar("simulating", trial.scenes) as advance:
            outcome = trial.run(figures, advance)
        report = outcome.report
        if json:
            say_json(report)
        else:
            _tell(outcome, time.monotonic() - began)
        if not report["complete"]:
            warn("cubelink: the link ended before everything had arrived")
        if port is not None:
            wait_for_interrupt()
    if not report["complete"]:
        raise Exit(INCOMPLETE)


def _parse_pass(text: str) -> list[float]:
    try:
        start, end = map(float, text.split(":"))
    except ValueError:
        raise OptionError(f"--pass takes seconds as START:END, such as 0:480, and not {text!r}") from None
    return [start, end]


def _tell(outcome: "Outcome", seconds: float) -> None:
    report, scenes = outcome.report, outcome.scenes
    for scene in scenes[:_LISTED_SCENES]:
        quality = "lossless" if scene.snr == math.inf else f"SNR {scene.snr:.2f} dB"
        if scene.complete:
            size = describe_size(scene.bytes, scene.samples, scene.raw_bytes // scene.samples)
            say(f"{scene.name}: {size}, {quality}")
        else:
            say(f"{scene.name}: incomplete, {scene.bytes:,} bytes, {quality}")
        if frame := scene.frame:
            scores = (
                f"{frame[key]['psnr']:.2f} dB {key}"
                for key in ("alone", "guided", "sharpened")
                if key in frame
            )
            say(f"{frame['frame']}: {frame['bytes']:,} bytes, PSNR {', '.join(scores)}")
    if len(scenes) > _LISTED_SCENES:
        say(f"and {len(scenes) - _LISTED_SCENES} more; {sum(s.complete for s in scenes)} in all are complete")
    if any(scene.acquired for scene in scenes):
        _tell_days(report["days"])
    sent = max(report["downlink_bytes"], 1)
    rows: dict[str, object] = {
        "throughput": f"{with_prefix(outcome.throughput, 'B/s')} of cube, in {outcome.end_to_end:,.2f} s"
        " of coding, link and decoding",
        "goodput": with_prefix(report["goodput"], "bit/s"),
        "resent": f"{report['resent_bytes'] / sent:.1%} of the downlink",
        "uplink": f"{report['uplink_bytes'] / sent:.2%} of the downlink",
        "took": f"{seconds:.1f} s",
    }
    say_table(rows | outcome.paths)


def _tell_days(days: list[dict[str, Any]]) -> None:
    def sizes(layers: list[int]) -> str:
        return " + ".join(f"{size / 1e6:.2f}" for size in layers)

    def hours(seconds: float | None) -> str:
        return "-" if seconds is None else f"{seconds / 3600:.1f}"

    rows = [("day", "scenes", "MB acquired, by layer", "MB delivered", "previews", "mean wait, h", "longest")]
    for day in days[:_LISTED_DAYS]:
        amounts = sizes(day["acquired_bytes"]), sizes(day["delivered_bytes"])
        waits = hours(day["mean_preview_wait"]), hours(day["longest_preview_wait"])
        rows.append((str(day["day"]), str(day["acquired_scenes"]), *amounts, str(day["previews"]), *waits))
    say_columns(rows)
    if len(days) > _LISTED_DAYS:
        say(f"and {len(days) - _LISTED_DAYS} more days")
