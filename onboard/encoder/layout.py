"""A scene's header: whether it can be coded as asked, and how it is cut into strips and segments."""

from numbers import Real

import numpy as np

from ...common.container.header import MAX_STRIPS, Header, Weighting
from ...common.cube.scene import MAX_MARGIN_BYTES, Scene, check_dtype, check_shape
from ...common.cube.wavelengths import nanometres_of
from ...common.errors import InputError, OptionError
from ...common.fidelity import Mode
from ..settings import Settings

STRIP_PIXELS = 20480  # five groups
SEGMENT_PIXELS = 16 * STRIP_PIXELS
SEGMENT_BYTES = 64 << 20  # which bounds memory, with samples counted as 16 bits at least
_WHOLE_STRIPS = 1.6  # up to which a scene is one strip
_PIXELS_PER_BAND = 128  # that a segment may have all the same, or its basis would cost too much
_MOST_SEGMENT_BYTES = 256 << 20
_BLOCK_LINES = 16
_MOST_BLOCK_ROWS = 4  # of a strip, unless it is narrower than a group
_FARTHEST_BAND = 50  # nanometres from a threshold of the mask


def check_scene(scene: Scene, settings: Settings) -> None:
    cube, fidelity = scene.cube, settings.fidelity
    if len(cube.shape) != 3:
        raise InputError(
            f"a cube has the axes (lines, samples, bands), and this array has the shape {cube.shape}"
        )
    check_shape(*cube.shape)
    check_dtype(cube.dtype)
    is_masked = scene.mask is not None or settings.mask_above
    if scene.classes and (fidelity.mode != Mode.LOSSLESS or is_masked):
        raise InputError("this is a class image, whose labels any error would change: code it losslessly")
    if len(fidelity.values) not in (0, 1, cube.shape[2]):
        raise OptionError(
            f"{len(fidelity.values)} maximum errors were given, and the cube has {cube.shape[2]} bands"
        )
    if isinstance(settings.weights, tuple) and len(settings.weights) != cube.shape[2]:
        raise OptionError(
            f"{len(settings.weights)} weights were given, and the cube has {cube.shape[2]} bands"
        )
    if scene.mask is not None and scene.mask.shape != cube.shape[:2]:
        raise OptionError(
            f"the mask has the shape {scene.mask.shape}, and the cube has {cube.shape[:2]} lines and samples"
        )
    if scene.nodata is not None and not isinstance(scene.nodata, Real):
        raise OptionError(f"the no-data value must be a number, and {scene.nodata!r} was given")
    if fidelity.mode == Mode.LOSSLESS and len(scene.before) + len(scene.after) > MAX_MARGIN_BYTES:
        raise InputError(f"more than {MAX_MARGIN_BYTES:,} bytes stand before and after the samples")
    mask_thresholds(scene.fields, cube.shape[2], settings)


def mask_thresholds(fields: dict[str, str], bands: int, settings: Settings) -> list[tuple[int, float]]:
    """The band that is nearest to each of `mask_above`, with its value."""
    if not settings.mask_above:
        return []
    if (wavelengths := nanometres_of(fields, bands)) is None:
        raise OptionError(
            "--mask-above needs the cube's wavelengths, and it has none. Give a --mask instead."
        )
    thresholds = []
    for wanted, value in settings.mask_above:
        band = int(np.abs(wavelengths - wanted).argmin())
        if abs(wavelengths[band] - wanted) > _FARTHEST_BAND:
            raise OptionError(
                f"--mask-above names {wanted:g} nm, and the nearest band is at {wavelengths[band]:g} nm"
            )
        thresholds.append((band, value))
    return thresholds


def header_of(
    scene: Scene, settings: Settings, model: bytes, most_lines: int | None, is_live: bool
) -> Header:
    lines, samples, bands = map(int, scene.cube.shape)
    pixel_bytes, mode = bands * max(scene.cube.dtype.itemsize, 2), settings.fidelity.mode
    room = min(max(SEGMENT_BYTES, _PIXELS_PER_BAND * bands * pixel_bytes), _MOST_SEGMENT_BYTES)
    room //= (
        2 if mode.has_residual and scene.cube.dtype.itemsize > 2 else 1
    )  # their packets are as large as they
    most = min(min(SEGMENT_PIXELS, room // pixel_bytes) // samples, most_lines or lines)
    if lines * samples <= _WHOLE_STRIPS * STRIP_PIXELS and lines <= most:
        strip_lines = lines
    else:
        rows = round(STRIP_PIXELS / samples / _BLOCK_LINES)
        widest = max(_BLOCK_LINES**2 // samples, _MOST_BLOCK_ROWS)
        strip_lines = _BLOCK_LINES * max(min(rows, widest, most // _BLOCK_LINES), 1)
    strips = -(-lines // strip_lines)
    segments = -(
        -strips
        // (
            strips if lines <= most and strips <= MAX_STRIPS else min(max(most // strip_lines, 1), MAX_STRIPS)
        )
    )
    weights: Weighting = "given" if isinstance(settings.weights, tuple) else settings.weights or ""
    has_mask = scene.mask is not None or bool(settings.mask_above)
    return Header(
        shape=(lines, samples, bands),
        dtype=scene.cube.dtype,
        interleave=scene.interleave,
        strip_lines=strip_lines,
        segment_strips=-(-strips // segments),
        fidelity=settings.fidelity,
        model=model,
        nodata=None if scene.nodata is None else float(scene.nodata),
        has_margins=mode == Mode.LOSSLESS and bool(scene.before or scene.after),
        fields=scene.fields,
        rates=_rates(settings),
        weights=weights,
        has_mask=has_mask,
        is_live=is_live,
    )


def _rates(settings: Settings) -> tuple[float, ...]:
    """Of the layers asked for, those that can come before the last."""
    fidelity = settings.fidelity
    most = {Mode.RATE: fidelity.value, Mode.SAMPLING_RATE: 0}.get(fidelity.mode, np.inf)
    return tuple(rate for rate in settings.layers if rate < most)
