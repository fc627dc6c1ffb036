"""A picture of what coding did: the original, the rebuilt cube, the error, and a spectrum of each."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...common.base.text import printable
from ...common.cube.scene import Scene
from ...common.cube.wavelengths import SpectralAxis, rgb_bands
from ..metrics.errors import DataRule, SceneRule
from .axes import ORIGINAL, REBUILT, circle, placing, plot_spectrum, png_of

_MAX_SIDE = 512  # pixels drawn; a larger scene is thinned
_Read = Callable[[Any], np.ma.MaskedArray]  # both cubes at an index, without what holds no data


def picture_of(first: Scene, second: Scene, title: str) -> bytes:
    nodata = first.nodata if second.nodata is None else second.nodata
    rule, other = SceneRule(first), DataRule(second.fields, nodata, second.cube.dtype)

    def read(index: Any) -> np.ma.MaskedArray:
        original, rebuilt = first.cube[index], second.cube[index]
        measured = rule.measured(original)
        valid = np.stack([measured, measured & other.holds(rebuilt)])
        return np.ma.array(np.where(valid, [original, rebuilt], 0).astype(np.float64), mask=~valid)

    figure = Figure(figsize=(12, 7.6), dpi=110, layout="constrained")
    figure.suptitle(printable(title), parse_math=False)
    grid = figure.add_gridspec(2, 1, height_ratios=(3, 2))
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    line, sample = _draw_images(list(top.subplots(1, 3, sharex=True, sharey=True)), first, read)
    spectra, errors = bottom.subplots(1, 2, width_ratios=(2, 1))
    axis, (original, rebuilt) = SpectralAxis.of(first.fields, first.cube.shape[2]), read((line, sample))
    plot_spectrum(spectra, axis, original.filled(np.nan), color=ORIGINAL, linewidth=2.2, label="original")
    plot_spectrum(spectra, axis, rebuilt.filled(np.nan), color=REBUILT, label="rebuilt")
    spectra.set(title=f"Spectrum at line {line}, sample {sample} (circled; its error is the median)")
    spectra.legend()
    plot_spectrum(errors, axis, (rebuilt - original).filled(np.nan), color=REBUILT)
    errors.set(title="Rebuilt less original")
    return png_of(figure)


def _draw_images(panels: list[Axes], scene: Scene, read: _Read) -> tuple[int, int]:
    """Draw the three images, and return the line and sample of a pixel whose error is typical."""
    lines, samples, bands = scene.cube.shape
    steps, rgb = (-(-lines // _MAX_SIDE), -(-samples // _MAX_SIDE)), rgb_bands(scene.fields, bands)
    rows = (read(np.s_[line, :: steps[1]]) for line in range(0, lines, steps[0]))
    drawn = [(row[..., rgb], np.ma.sqrt(((row[1] - row[0]) ** 2).mean(axis=1))) for row in rows]
    colours, errors = (np.ma.stack(each) for each in zip(*drawn, strict=True))
    low, high = np.transpose([_limits(colours[:, 0, :, band], 1, 99) for band in range(3)])
    options: dict[str, Any] = placing(lines, samples) | {"interpolation": "nearest"}
    for side, name in enumerate(("Original", "Rebuilt")):
        panels[side].imshow(np.ma.clip((colours[:, side] - low) / (high - low), 0, 1).filled(0), **options)
        panels[side].set(title=name, xlabel="sample")
    image = panels[2].imshow(errors, cmap="magma", vmin=0, vmax=_limits(errors, 0, 99.9)[1], **options)
    panels[2].set(title="RMS error over the bands", xlabel="sample")
    panels[2].figure.colorbar(image, ax=panels[2], shrink=0.85)
    panels[0].set(ylabel="line")
    typical = np.ma.argsort(errors.ravel())[errors.count() // 2]
    line, sample = np.multiply(np.unravel_index(typical, errors.shape), steps).tolist()
    for panel in panels:
        circle(panel, line, sample)
    return line, sample


def _limits(values: np.ma.MaskedArray, *percentiles: float) -> tuple[float, float]:
    low, high = np.percentile(values.compressed(), percentiles) if values.count() else (0, 0)
    return low, high if high > low else low + 1
