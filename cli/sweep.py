"""The command `sweep`."""

import math
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..common.errors import InputError, OptionError
from . import options
from .console import progress_bar, say, say_json, warn

if TYPE_CHECKING:
    from ..ground.metrics.rate_distortion import Point

_USUAL_VALUES = 1 << 26  # samples swept, unless --lines says otherwise
_HEADS = (
    "setting",
    "bytes",
    "bits",
    "ratio",
    "SNR, dB",
    "max error",
    "angle",
    "RX rank",
    "anomalies",
    "classes",
)


def sweep(
    source: Annotated[Path, Argument(metavar="SCENE", help="A cube in any format that `encode` takes.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE.png", help="The plot. The default is the scene's name with -sweep.png."),
    ] = None,
    rates: Annotated[str | None, Option(metavar="LIST", help="Bits a sample, such as 0.25,0.5,1.")] = None,
    max_errors: Annotated[
        str | None,
        Option(metavar="LIST", help="Error bounds. With neither list, both are chosen for the scene."),
    ] = None,
    classes: Annotated[int, Option(metavar="N", min=2, max=256, help="Spectral-angle classes to find.")] = 8,
    lines: Annotated[
        str | None, Option(metavar="START:STOP", help="The default is all, or the middle of a large scene.")
    ] = None,
    effort: options.Effort = "fast",
    model: options.Model = None,
    nodata: options.Nodata = None,
    variable: options.Variable = None,
    axes: options.Axes = None,
    threads: options.Threads = None,
    json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Code a scene at several rates and error bounds, and plot size against quality.

    It also shows what each does to RX anomaly scores and to spectral-angle classes.
    """
    from ..common.base.outputs import check_targets, write_file
    from ..common.fidelity import Fidelity
    from ..common.files import Choice, open_scene, scene_files
    from ..ground.decoder.selection import Selection
    from ..ground.metrics import rate_distortion as sweeping
    from ..ground.metrics.downstream import Analyses
    from ..onboard.encoder.pipeline import encode_packets

    settings = options.settings_of(effort=effort, model=model, threads=threads)
    asked = [Fidelity.of(rate=rate) for rate in _numbers(rates, "--rates")]
    asked += [Fidelity.of(max_error=bound) for bound in _numbers(max_errors, "--max-errors")]
    scene, files = open_scene(source, nodata, Choice(variable, axes)), scene_files(source)
    if scene.classes:
        raise InputError(f"{source} is a class image, which can only be coded losslessly")
    out = out or Path(f"{files[-1].stem}-sweep.png")
    if out.suffix.lower() != ".png":
        raise OptionError(f"the plot is a PNG file, so name it {out.stem}.png")
    check_targets([out], force=force, inputs=files)
    shape = scene.cube.shape
    run = Selection.of(shape, _lines(lines, shape), None, False).lines
    scene = replace(scene, cube=scene.cube[run.start : run.stop])
    title = source.name if len(run) == shape[0] else f"{source.name}, lines {run.start}:{run.stop}"
    if not lines and len(run) < shape[0]:
        warn(f"cubelink: sweeping lines {run.start}:{run.stop} of {shape[0]:,}. For all, give --lines 0:")
    if not asked:
        asked = [Fidelity.of(rate=rate) for rate in sweeping.RATES]
        asked += [Fidelity.of(max_error=bound) for bound in sweeping.usual_bounds(scene)]
    fidelities, analyses, points = dict.fromkeys([*asked, Fidelity()]), Analyses(scene, classes), []
    with progress_bar("sweeping", len(fidelities)) as advance:
        for fidelity in fidelities:
            try:
                stream = b"".join(map(bytes, encode_packets(scene, replace(settings, fidelity=fidelity))))
            except OptionError as error:  # a rate that is too low for this scene
                warn(f"cubelink: {fidelity} is left out: {error}")
            else:
                points.append(sweeping.measure(scene, analyses, fidelity, stream, threads))
            advance(1)
    write_file(out, sweeping.plot_sweep(points, title), force=force, inputs=files)
    if json:
        say_json({"plot": str(out), "lines": [run.start, run.stop], "points": list(map(asdict, points))})
        return
    rows = [_HEADS, *map(_cells, points)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *cells in rows:
        say("  ".join([first.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    say(out)


def _numbers(text: str | None, option: str) -> list[float]:
    try:
        return [float(word) for word in re.split(r"[,;\s]+", text.strip(",; "))] if text is not None else []
    except ValueError:
        raise OptionError(f"{option} takes numbers such as 0.5,1,2, and not {text!r}") from None


def _lines(text: str | None, shape: tuple[int, ...]) -> range:
    if text:
        return options.parse_lines(text, shape[0])
    count = min(shape[0], _USUAL_VALUES // (shape[1] * shape[2]))
    return range((shape[0] - count) // 2, (shape[0] + count) // 2)


def _cells(point: "Point") -> tuple[str, ...]:
    setting = "lossless" if point.mode == "lossless" else f"--{point.mode.replace('_', '-')} {point.value:g}"
    figures = (
        (point.bytes, ","),
        (point.rate, ".3f"),
        (point.ratio, ".1f"),
        (point.snr, ".1f"),
        (point.max_error, ".4g"),
        (math.degrees(point.mean_angle), ".3g"),
        (point.rx_correlation, ".3f"),
        (point.anomalies_kept, ".1%"),
        (point.classes_kept, ".1%"),
    )
    return setting, *(format(value, form) if math.isfinite(value) else "-" for value, form in figures)
