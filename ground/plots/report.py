"""The report of `compare`: one HTML file that needs no other."""

import base64
from collections.abc import Iterable, Mapping
from html import escape

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from ...common.base.text import printable
from ...common.cube.wavelengths import SpectralAxis
from ..metrics.error_map import ANGLE_EDGES, ErrorMap
from ..metrics.errors import Comparison
from .axes import LOST, ORIGINAL, REBUILT, circle, label_plainly, placing, plot_spectrum, png_of

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2330; max-width: 68rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { font-size: 1.4rem; overflow-wrap: anywhere; }
h2 { font-size: 1.1rem; margin-top: 2rem; }
.loss { font-size: 1.15rem; font-weight: 600; padding: .6rem .9rem; background: #fde8e8; color: #9b1c1c; }
img { max-width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: .2rem 1.5rem .2rem 0; border-bottom: 1px solid #dde1e8; }
"""


def comparison_report(
    title: str, summary: Mapping[str, object], result: Comparison, errors: ErrorMap, fields: dict[str, str]
) -> bytes:
    axis = SpectralAxis.of(fields, result.shape[2])
    pooled = (
        ""
        if errors.steps == (1, 1)
        else " A cell has the largest value of {} x {} pixels.".format(*errors.steps)
    )
    parts = [
        f"<h1>{_text(title)}</h1>",
        *([f'<p class="loss">{_text(summary["lost"])}</p>'] if "lost" in summary else []),
        _table([], (row for row in summary.items() if row[0] != "lost")),
        "<h2>Error by band</h2>",
        _image(_by_band(result, axis), "RMS error, maximum error and PSNR of each band"),
        f"<details><summary>As a table</summary>{_band_table(result, axis)}</details>",
        "<h2>Error map</h2>",
        f"<p>The worst pixels are circled, no-data is grey, and what B lacks is blue.{pooled}</p>",
        _image(_error_map(errors), "RMS error of each pixel"),
        "<h2>Spectral angles</h2>",
        _image(_angles(errors), "The spectral angle of each pixel, and a histogram of them"),
        "<h2>Worst pixels</h2>",
    ]
    if errors.worst:
        parts += [_worst_table(errors), _image(_worst_spectra(errors, axis), "Spectra of the worst pixels")]
    elif result.identical:
        parts.append("<p>No pixel has an error.</p>")
    else:
        parts.append("<p>The cubes differ only in samples that are lost, no-data or wild.</p>")
    head = f'<meta charset="utf-8"><title>{_text(title)}</title><style>{_STYLE}</style>'
    return "\n".join(
        [f'<!doctype html><html lang="en"><head>{head}</head><body>', *parts, "</body></html>\n"]
    ).encode()


def _text(value: object) -> str:
    return escape(printable(f"{value:.5g}" if isinstance(value, float) else str(value)))


def _table(names: list[str], rows: Iterable[Iterable[object]]) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(
        ["<table>", row("th", names) if names else "", *(row("td", each) for each in rows), "</table>"]
    )


def _band_table(result: Comparison, axis: SpectralAxis) -> str:
    columns = {
        "band": range(result.shape[2]),
        axis.label: axis.values.tolist(),
        "RMS error": result.rmse_by_band,
    }
    columns |= {"maximum error": result.max_error_by_band, "PSNR, dB": result.psnr_by_band}
    return _table(list(columns), zip(*columns.values(), strict=True))


def _worst_table(errors: ErrorMap) -> str:
    names = ["line", "sample", "RMS error", "maximum error", "in band", "spectral angle, degrees"]
    rows = []
    for pixel in errors.worst:
        band = int(np.nanargmax(np.abs(pixel.error)))
        rows.append((pixel.line, pixel.sample, pixel.rmse, abs(pixel.error[band]), band, pixel.angle))
    return _table(names, rows)


def _image(figure: Figure, description: str) -> str:
    png = base64.b64encode(png_of(figure)).decode()
    return f'<p><img alt="{description}" src="data:image/png;base64,{png}"></p>'


def _figure(height: float) -> Figure:
    return Figure(figsize=(11, height), dpi=100, layout="constrained")


def _by_band(result: Comparison, axis: SpectralAxis) -> Figure:
    figure = _figure(3.4)
    error, psnr = figure.subplots(1, 2)
    plot_spectrum(error, axis, result.max_error_by_band, color=REBUILT, label="maximum")
    plot_spectrum(error, axis, result.rmse_by_band, color=ORIGINAL, label="RMS")
    error.set(title="Error, in the samples' units", ylim=(0, None))
    error.legend()
    plot_spectrum(psnr, axis, result.psnr_by_band, color=ORIGINAL)
    psnr.set(title=f"PSNR, dB (peak {result.peak:g})")
    return figure


def _draw_map(panel: Axes, cells: np.ndarray, errors: ErrorMap, title: str) -> None:
    (lines, samples), known = np.multiply(cells.shape, errors.steps), cells[np.isfinite(cells)]
    image = panel.imshow(
        cells, cmap="magma", vmin=0, vmax=known.max(initial=0) or 1, **placing(lines, samples)
    )
    lost = np.where(errors.lost[..., None], to_rgba(LOST), 0)
    panel.imshow(lost, interpolation="nearest", **placing(lines, samples))
    panel.set(title=title, xlabel="sample", ylabel="line", facecolor="#b8bec8")
    panel.locator_params(integer=True)
    panel.figure.colorbar(image, ax=panel)


def _error_map(errors: ErrorMap) -> Figure:
    figure = Figure(figsize=(8, 6.4), dpi=100, layout="constrained")
    panel = figure.subplots()
    _draw_map(panel, errors.rmse, errors, "RMS error over the bands")
    for pixel in errors.worst:
        circle(panel, pixel.line, pixel.sample)
    return figure


def _angles(errors: ErrorMap) -> Figure:
    figure = _figure(4.4)
    image, histogram = figure.subplots(1, 2)
    _draw_map(image, errors.angles, errors, "Spectral angle, degrees")
    if len(used := np.flatnonzero(errors.angle_counts)):
        first, last = used[0], used[-1] + 1
        histogram.stairs(
            errors.angle_counts[first:last], ANGLE_EDGES[first : last + 1], fill=True, color=REBUILT
        )
        histogram.set(xscale="log")
        label_plainly(histogram.xaxis)
    histogram.set(title="Pixels whose angle is not 0", xlabel="degrees")
    return figure


def _worst_spectra(errors: ErrorMap, axis: SpectralAxis) -> Figure:
    pixels = errors.worst[:3]
    figure = _figure(5)
    panels = figure.subplots(2, len(pixels), sharex=True, squeeze=False, height_ratios=(2, 1))
    for pixel, top, bottom in zip(pixels, *panels, strict=True):
        plot_spectrum(top, axis, pixel.original, color=ORIGINAL, linewidth=2, label="A")
        plot_spectrum(top, axis, pixel.original + pixel.error, color=REBUILT, label="B")
        top.set(title=f"line {pixel.line}, sample {pixel.sample}", xlabel="")
        plot_spectrum(bottom, axis, pixel.error, color=REBUILT)
    panels[0, 0].legend()
    panels[1, 0].set(ylabel="B less A")
    return figure
