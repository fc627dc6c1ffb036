"""A picture of what coding did: the original, the rebuilt cube, the error, and a spectrum of each."""

import io
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..common.errors import InputError
from ..common.fields import lookup, wavelengths_of
from ..common.outputs import write_file
from ..common.scene import Scene
from .compare import Cube, as_scene, holds_data

_MAX_SIDE = 512  # pixels drawn; a larger scene is thinned
_RGB_NANOMETRES = (650, 550, 460)
_ORIGINAL, _REBUILT = "#222222", "#d95f02"


def draw_picture(
    original: Cube, rebuilt: Cube, target: str | Path, title: str = "", *, force: bool = False
) -> None:
    """Write the picture as a PNG file. The cubes are arrays, scenes or files."""
    first, second = as_scene(original), as_scene(rebuilt)
    if first.cube.shape != second.cube.shape:
        raise InputError(f"the cubes differ in shape: {first.cube.shape} against {second.cube.shape}")
    figure = Figure(figsize=(12, 7.6), dpi=110, layout="constrained")
    figure.suptitle(_printable(title), parse_math=False)
    grid = figure.add_gridspec(2, 1, height_ratios=(3, 2))
    top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
    line, sample = _draw_images(list(top.subplots(1, 3, sharex=True, sharey=True)), first, second)
    _draw_spectra(list(bottom.subplots(1, 2, width_ratios=(2, 1))), first, second, line, sample)
    png = io.BytesIO()
    figure.savefig(png, format="png")
    write_file(Path(target), png.getvalue(), force=force)


def _draw_images(panels: list[Axes], first: Scene, second: Scene) -> tuple[int, int]:
    """Draw the three images, and return the line and sample of a pixel whose error is typical."""
    lines, samples, _ = first.cube.shape
    steps = -(-lines // _MAX_SIDE), -(-samples // _MAX_SIDE)
    cubes = [scene.cube[:: steps[0], :: steps[1]] for scene in (first, second)]
    bands = _rgb_bands(first)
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
    spectra = [_masked(scene.cube[line, sample], first.nodata) for scene in (first, second)]
    bands = first.cube.shape[2]
    axis, label = np.arange(bands, dtype=float), "band"
    if wavelengths := wavelengths_of(first.fields, bands):
        units = lookup(first.fields, "wavelength units")
        axis, label = np.array(wavelengths), f"wavelength ({units})" if units else "wavelength"
    # No line is drawn across bands that were left out.
    spacing = np.abs(np.diff(axis))
    breaks = np.flatnonzero(spacing > 3 * np.median(spacing)) + 1 if len(spacing) else np.array([], int)
    axis, original, rebuilt = (
        np.insert(np.ma.filled(values, np.nan), breaks, np.nan) for values in (axis, *spectra)
    )
    marker = "o" if len(axis) < 16 else ""
    panels[0].plot(axis, original, color=_ORIGINAL, linewidth=2.2, marker=marker, label="original")
    panels[0].plot(axis, rebuilt, color=_REBUILT, linewidth=1, marker=marker, label="rebuilt")
    panels[0].set(title=f"Spectrum at line {line}, sample {sample} (circled; its error is the median)")
    panels[0].legend()
    panels[1].plot(axis, rebuilt - original, color=_REBUILT, linewidth=1, marker=marker)
    panels[1].set(title="Rebuilt less original")
    for panel in panels:
        panel.set_xlabel(_printable(label), parse_math=False)
        panel.grid(alpha=0.3)


def _rgb_bands(scene: Scene) -> list[int]:
    bands = scene.cube.shape[2]
    nanometres = np.array(wavelengths_of(scene.fields, bands) or [0.0])
    nanometres *= 1000 if nanometres.max() < 30 else 1  # micrometres
    if nanometres.min() < 500 and nanometres.max() > 600:
        return [int(np.abs(nanometres - wanted).argmin()) for wanted in _RGB_NANOMETRES]
    return [0, 1, 2] if bands == 3 else [bands * share // 4 for share in (3, 2, 1)]


def _masked(values: np.ndarray, nodata: float | None) -> np.ma.MaskedArray:
    valid = holds_data(values, nodata)
    return np.ma.array(np.where(valid, values, 0).astype(np.float64), mask=~valid)


def _rms(errors: np.ma.MaskedArray) -> np.ma.MaskedArray:
    return np.ma.sqrt((errors**2).mean(axis=-1))


def _limits(values: np.ma.MaskedArray, *percentiles: float) -> tuple[float, float]:
    low, high = np.percentile(values.compressed(), percentiles) if values.count() else (0, 0)
    return low, high if high > low else low + 1


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
