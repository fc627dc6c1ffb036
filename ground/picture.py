"""A picture of what coding did: the original, the rebuilt cube, the error, and a spectrum of each."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from ..common.base.outputs import write_file
from ..common.base.text import printable
from ..common.cube.nodata import holds_data
from ..common.cube.scene import Scene
from ..common.errors import InputError
from .compare import Cube, as_scene
from .plots.axes import SpectralAxis, rgb_bands

_MAX_SIDE = 512  # pixels drawn; a larger scene is thinned
ORIGINAL, REBUILT = "#222222", "#d95f02"


def draw_picture(
    original: Cube, rebuilt: Cube, target: str | Path, title: str = "", *, force: bool = False
) -> None:
    """Write the picture as a PNG file. The cubes are arrays, scenes or files."""
    first, second = as_scene(original), as_scene(rebuilt)
    if first.cube.shape != second.cube.shape:
        raise InputError(f"the cubes differ in shape: {first.cube.shape} against {second.cube.shape}")
    figure = Figure(figsize=(12, 7.6), dpi=110, layout="constrained")
    figure.suptitle(printable(title), parse_math=False)
    grid = figure.add_gridspec(2, 1, height_ratios=(3, 2))
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    line, sample = _draw_images(list(top.subplots(1, 3, sharex=True, sharey=True)), first, second)
    _draw_spectra(list(bottom.subplots(1, 2, width_ratios=(2, 1))), first, second, line, sample)
    write_file(Path(target), png_of(figure), force=force)


def png_of(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png")
    return png.getvalue()


def _draw_images(panels: list[Axes], first: Scene, second: Scene) -> tuple[int, int]:
    """Draw the three images, and return the line and sample of a pixel whose error is typical."""
    lines, samples, _ = first.cube.shape
    steps = -(-lines // _MAX_SIDE), -(-samples // _MAX_SIDE)
    cubes = [scene.cube[:: steps[0], :: steps[1]] for scene in (first, second)]
    bands = rgb_bands(first.fields, first.cube.shape[2])
    colours = [_masked(cube[:, :, bands], first.nodata) for cube in cubes]
    low, high = np.transpose([_limits(colours[0][:, :, band], 1, 99) for band in range(3)])
    errors = np.ma.stack(
        [_rms(_masked(a, first.nodata) - _masked(b, first.nodata)) for a, b in zip(*cubes, strict=True)]
    )
    placing = dict(
        extent=(-0.5, samples - 0.5, lines - 0.5, -0.5),
        aspect="equal" if 0.25 <= lines / samples <= 4 else "auto",
        interpolation="nearest",
    )
    for panel, colour, name in zip(panels, colours, ("Original", "Rebuilt"), strict=False):
        panel.imshow(np.clip((colour - low) / (high - low), 0, 1).filled(0), **placing)  # type: ignore[arg-type]
        panel.set(title=name, xlabel="sample")
    image = panels[2].imshow(errors, cmap="magma", vmin=0, vmax=_limits(errors, 0, 99.9)[1], **placing)  # type: ignore[arg-type]
    panels[2].set(title="RMS error over the bands", xlabel="sample")
    panels[2].figure.colorbar(image, ax=panels[2], shrink=0.85)
    panels[0].set(ylabel="line")
    typical = np.ma.argsort(errors.ravel())[errors.count() // 2]
    line, sample = np.multiply(np.unravel_index(typical, errors.shape), steps).tolist()
    for panel in panels:
        panel.plot(sample, line, "o", markersize=11, markerfacecolor="none", markeredgecolor="cyan")
    return line, sample


def _draw_spectra(panels: list[Axes], first: Scene, second: Scene, line: int, sample: int) -> None:
    original, rebuilt = (
        _masked(scene.cube[line, sample], first.nodata).filled(np.nan) for scene in (first, second)
    )
    axis = SpectralAxis.of(first.fields, first.cube.shape[2])
    axis.plot(panels[0], original, color=ORIGINAL, linewidth=2.2, label="original")
    axis.plot(panels[0], rebuilt, color=REBUILT, label="rebuilt")
    panels[0].set(title=f"Spectrum at line {line}, sample {sample} (circled; its error is the median)")
    panels[0].legend()
    axis.plot(panels[1], rebuilt - original, color=REBUILT)
    panels[1].set(title="Rebuilt less original")


def _masked(values: np.ndarray, nodata: float | None) -> np.ma.MaskedArray:
    valid = holds_data(values, nodata)
    return np.ma.array(np.where(valid, values, 0).astype(np.float64), mask=~valid)


def _rms(errors: np.ma.MaskedArray) -> np.ma.MaskedArray:
    return np.ma.sqrt((errors**2).mean(axis=-1))


def _limits(values: np.ma.MaskedArray, *percentiles: float) -> tuple[float, float]:
    low, high = np.percentile(values.compressed(), percentiles) if values.count() else (0, 0)
    return low, high if high > low else low + 1


def label_plainly(axis: Axis) -> None:
    """Ticks such as 0.2, 0.5 and 1 on a logarithmic axis."""
    low, high = axis.get_view_interval()
    steps = LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,))
    axis.set_major_locator(steps if high > 5 * low else MaxNLocator(5))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())
