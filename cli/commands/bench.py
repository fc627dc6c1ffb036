"""The command `bench`."""

import os
from itertools import count
from pathlib import Path
from tempfile import gettempdir
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...common.errors import OptionError
from .. import options
from ..console import figure_text, progress_bar, say, say_columns, say_json, warn
from .sweep import checked_plot

if TYPE_CHECKING:
    from ...common.fidelity import Fidelity
    from ...ground.metrics.throughput import Throughput

_JOBS = {"encode": ["encode"], "decode": ["decode"], "link": ["send", "receive"]}  # and their commands
_HEADS = [
    ["", "", "", "", "max", *(word for job in _JOBS for word in (job, "", ""))],
    ["setting", "threads", "bytes", "SNR, dB", "error", *["MS/s", "lines/s", "MB"] * len(_JOBS)],
]


def bench(
    sources: Annotated[
        list[Path] | None, Argument(metavar="[CUBE]...", help="The default is the sample, Indian Pines.")
    ] = None,
    modes: Annotated[
        str | None,
        Option(metavar="LIST", help="Such as lossless,rate=1,max-error=4. The default is one of each mode."),
    ] = None,
    threads: Annotated[
        list[int] | None,
        Option(metavar="N", min=1, help="Once for each count. The default is 1 and all cores."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.png", help="The plot. The default is bench.png, or a free name.")
    ] = None,
    scratch: Annotated[
        Path | None,
        Option(metavar="DIR", exists=True, file_okay=False, help="On the disk that the link is to use."),
    ] = None,
    effort: options.Effort = "fast",
    nodata: options.Nodata = None,
    variable: options.Variable = None,
    axes: options.Axes = None,
    json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Time encoding, decoding and the link on this machine, in each mode and on one and all cores.

    With the extra `bench` it runs JPEG-LS and KLT + HTJ2K too.
    """
    from ...common.base.outputs import write_file
    from ...common.base.threads import count_threads
    from ...common.files import Choice, open_scene
    from ...common.sample import sample_path
    from ...ground.plots.throughput import plot_throughput
    from ...workflows.bench import measure
    from ...workflows.sweep import excerpt

    effort = options.settings_of(effort=effort).effort
    asked = [_fidelity(word) for word in (modes or "").replace(",", " ").split()]
    counts = sorted(set(map(count_threads, threads or (1, None))))
    out = checked_plot(out or _free_name(force), force, sources or [])
    scenes = {path: open_scene(path, nodata, Choice(variable, axes)) for path in sources or [sample_path()]}
    if not measure.has_peers():
        warn('cubelink: to run the peers too: pip install "cubelink[bench]"')
    machine, cubes = measure.describe_machine(), list[list["Throughput"]]()
    title = "cubelink {cubelink} on {system}, {processor}, cores: {cores}, BLAS: {blas}".format_map(machine)
    if not json:
        say(title)
    for path, whole in scenes.items():
        scene, run = excerpt(whole, None)
        name = path.name if len(run) == len(whole.cube) else f"{path.name}, lines {run.start}:{run.stop}"
        fidelities, rows = list(dict.fromkeys(asked)) or measure.usual_fidelities(scene), list["Throughput"]()
        with progress_bar(f"timing {name}", len(fidelities) * len(counts)) as advance:
            for figures in measure.bench(name, scene, fidelities, counts, effort, scratch):
                rows += figures
                advance(1)
        if not rows:
            raise OptionError(f"no mode that was asked for suits {path}")
        cubes.append(rows)
        if not json:
            say()
            say(f"{name}: {' x '.join(map(str, scene.cube.shape))}, {scene.cube.dtype.name}")
            say_columns([*_HEADS, *map(_cells, rows)])
    if json:
        say_json({"machine": machine, "plot": str(out), "results": [row for rows in cubes for row in rows]})
    write_file(out, plot_throughput(cubes, title), force=force)
    if not json:
        say()
        say("MS/s is millions of samples a second. MB is peak memory: for the link, of send and receive.")
        say(out)


def _free_name(force: bool) -> Path:
    folder = Path() if os.access(".", os.W_OK) else Path(gettempdir())
    names = (folder / ("bench.png" if number == 1 else f"bench-{number}.png") for number in count(1))
    return next(name for name in names if force or not name.exists())


def _fidelity(word: str) -> "Fidelity":
    from ...common.fidelity import Fidelity

    name, _, value = word.lower().lstrip("-").partition("=")
    try:
        mode: dict[str, Any] = (
            {} if (name, value) == ("lossless", "") else {name.replace("-", "_"): float(value)}
        )
        return Fidelity.of(**mode)
    except OptionError:
        raise
    except (TypeError, ValueError):
        raise OptionError(f"--modes takes a list such as lossless,rate=1,snr=45, and not {word!r}") from None


def _cells(row: "Throughput") -> list[str]:
    setting = row.setting if row.codec == "cubelink" else f"  {row.codec}"
    cells = [setting, str(row.threads), f"{row.bytes:,}", figure_text(row.snr, ".1f"), f"{row.max_error:.4g}"]
    for job, commands in _JOBS.items():
        speed = getattr(row, job)
        cells += (
            [f"{speed.samples_per_second / 1e6:,.1f}", f"{speed.lines_per_second:,.0f}"] if speed else "--"
        )
        cells.append(
            ", ".join(f"{row.peak_bytes[name] / 1e6:.0f}" for name in commands if row.peak_bytes) or "-"
        )
    return cells
