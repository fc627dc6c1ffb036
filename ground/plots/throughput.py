"""The speeds of a benchmark as bars: a row of panels for each cube."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...common.base.text import printable
from ..metrics.throughput import Throughput
from .axes import png_of

_JOBS = {"encode": "Encoding", "decode": "Decoding", "link": "From send's input to the station's disk"}
_PEER, _PEER_COLOUR = "JPEG-LS, or KLT + HTJ2K at equal SNR, 1 thread", "#9aa5b6"
_MOST_CUBES = 12


def plot_throughput(cubes: Sequence[Sequence[Throughput]], title: str) -> bytes:
    cubes = cubes[:_MOST_CUBES]
    series = sorted({_series(row) for rows in cubes for row in rows}, key=lambda name: name == _PEER)
    colours = {name: _PEER_COLOUR if name == _PEER else f"C{at}" for at, name in enumerate(series)}
    figure = Figure(figsize=(13, 0.8 + 3.6 * len(cubes)), dpi=100, layout="constrained")
    figure.suptitle(printable(title), parse_math=False)
    grid = figure.subplots(len(cubes), len(_JOBS), sharey="row", squeeze=False)
    for panels, rows in zip(grid, cubes, strict=True):
        for panel, job in zip(panels, _JOBS, strict=True):
            _draw(panel, job, rows, colours)
        panels[0].set_ylabel(printable(rows[0].cube), parse_math=False)
        panels[0].invert_yaxis()
    keys = [Patch(color=colour, label=name) for name, colour in colours.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return png_of(figure)


def _series(row: Throughput) -> str:
    return f"cubelink, {row.threads} thread{'s' * (row.threads > 1)}" if row.codec == "cubelink" else _PEER


def _draw(panel: Axes, job: str, rows: Sequence[Throughput], colours: dict[str, str]) -> None:
    settings, height = list(dict.fromkeys(row.setting for row in rows)), 0.84 / len(colours)
    for row in rows:
        if speed := getattr(row, job):
            place = settings.index(row.setting) + (list(colours).index(_series(row)) + 0.5) * height - 0.42
            bar = panel.barh(place, speed.samples_per_second / 1e6, height, color=colours[_series(row)])
            panel.bar_label(bar, fmt="{:,.0f}", padding=2, size=8)
    panel.set_yticks(range(len(settings)), settings)
    panel.set(title=_JOBS[job], xlabel="million samples a second")
    panel.margins(x=0.12)
