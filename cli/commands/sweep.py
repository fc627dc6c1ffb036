"""The command `sweep`."""

import math
import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ...common.errors import OptionError
from .. import options
from ..console import figure_text, progress_bar, say, say_columns, say_json, warn

if TYPE_CHECKING:
    from ...ground.metrics.rate_distortion import Point

_COLUMNS = {
    "bytes": ("bytes", ","),
    "rate": ("bits", ".3f"),
    "ratio": ("ratio", ".1f"),
    "snr": ("SNR, dB", ".1f"),
    "max_error": ("max error", ".4g"),
    "mean_angle": ("angle", ".3g"),
    "rx_correlation": ("RX rank", ".3f"),
    "anomalies_kept": ("anomalies", ".1%"),
    "classes_kept": ("classes", ".1%"),
}
_TARGET_COLUMNS = {"target_correlation": ("filter", ".3f"), "targets_kept": ("detections", ".1%")}


def sweep(
    source: Annotated[Path, Argument(metavar="SCENE", help="A cube in any format that `encode` takes.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE.png", help="The plot. The default is the scene's name with -sweep.png."),
    ] = None,
    rates: Annotated[str | None, Option(metavar="LIST", help="Bits a sample, such as 0.25,0.5,1.")] = None,
    max_errors: Annotated[
        str | None,
        Option(metavar="LIST", help="Error bounds. With no list, all are chosen for the scene."),
    ] = None,
    within_noise: Annotated[
        str | None, Option(metavar="LIST", help="Shares of each band's noise, such as 0.5,1.")
    ] = None,
    weights: Annotated[
        str | None, Option(metavar="noise|FILE", help="Try each rate with these weights too.")
    ] = None,
    target: Annotated[
        Path | None, Option(metavar="FILE", help="A spectrum in the cube's units, for a matched filter.")
    ] = None,
    absorption: Annotated[
        bool, Option("--absorption", help="The target is a gas's absorption, in any units.")
    ] = False,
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
    """Code a scene in several modes and at several sizes, and plot size against quality.

    It also shows what each does to RX anomaly scores, spectral-angle classes and a matched filter.
    """
    from ...common.base.outputs import write_file
    from ...common.fidelity import Fidelity
    from ...common.files import Choice, open_scene, scene_files
    from ...ground.metrics.downstream import Analyses
    from ...ground.metrics.target import read_target
    from ...ground.plots.sweep import plot_sweep
    from ...workflows import sweep as sweeping

    settings = options.settings_of(effort=effort, model=model, threads=threads, weights=weights)
    asked = [Fidelity.of(rate=rate) for rate in _numbers(rates, "--rates")]
    asked += [Fidelity.of(max_error=bound) for bound in _numbers(max_errors, "--max-errors")]
    asked += [Fidelity.of(within_noise=share) for share in _numbers(within_noise, "--within-noise")]
    if weights and asked and not rates:
        raise OptionError("--weights applies to --rates, and none were given")
    scene, files = open_scene(source, nodata, Choice(variable, axes)), scene_files(source)
    if absorption and not target:
        raise OptionError("--absorption says what the --target is, and none was given")
    out = checked_plot(out or Path(f"{files[-1].stem}-sweep.png"), force, files)
    length = len(scene.cube)
    scene, run = sweeping.excerpt(scene, options.parse_lines(lines, length) if lines else None)
    title = source.name if len(run) == length else f"{source.name}, lines {run.start}:{run.stop}"
    if not lines and len(run) < length:
        warn(f"cubelink: sweeping lines {run.start}:{run.stop} of {length:,}. For all, give --lines 0:")
    analyses = Analyses(scene, classes, read_target(target, scene, absorption) if target else None)
    tried, points = sweeping.settings_to_sweep(scene, settings, asked), list["Point"]()
    with progress_bar("sweeping", len(tried)) as advance:
        for point in sweeping.sweep(scene, tried, analyses):
            points += [point] if point else []
            advance(1)
    write_file(out, plot_sweep(points, title), force=force, inputs=files)
    if json:
        say_json({"plot": str(out), "lines": [run.start, run.stop], "points": points})
        return
    columns = _COLUMNS | (_TARGET_COLUMNS if target else {})
    heads = ["setting", *(head for head, _ in columns.values())]
    say_columns([heads, *(_cells(point, columns) for point in points)])
    say(out)


def checked_plot(out: Path, force: bool, inputs: list[Path]) -> Path:
    from ...common.base.outputs import check_targets

    if out.suffix.lower() != ".png":
        raise OptionError(f"the plot is a PNG file, so name it {out.stem}.png")
    check_targets([out], force=force, inputs=inputs)
    return out


def _numbers(text: str | None, option: str) -> list[float]:
    try:
        return [float(word) for word in re.split(r"[,;\s]+", text.strip(",; "))] if text is not None else []
    except ValueError:
        raise OptionError(f"{option} takes numbers such as 0.5,1,2, and not {text!r}") from None


def _cells(point: "Point", columns: dict[str, tuple[str, str]]) -> list[str]:
    figures = asdict(point) | {"mean_angle": math.degrees(point.mean_angle)}
    setting = point.option if point.mode == "lossless" else f"{point.option} {point.value:g}"
    return [setting, *(figure_text(figures[name], form) for name, (_, form) in columns.items())]
