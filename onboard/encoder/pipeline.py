"""A scene in, packets out. numba is not loaded until one is coded."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...common.container.packets import Packet
from ...common.container.trailer import file_bytes
from ...common.cube.interleave import interleave_of
from ...common.cube.scene import Scene
from ...common.errors import InputError, OptionError
from ...common.fidelity import Fidelity
from ..settings import Settings

Numbers = Sequence[float] | np.ndarray


def encode_packets(
    scene: Scene, settings: Settings, progress: Callable[[int], None] | None = None
) -> Iterator[Packet]:
    """The scene's packets, a segment at a time. `progress` is told of each batch of lines done."""
    from .scene import SceneEncoder

    encoder = SceneEncoder(scene, settings, is_live=False)
    encoder.survey()
    for index in range(encoder.header.tiling.segments):
        yield from encoder.code(encoder.lines_of(index))
        if progress:
            progress(len(encoder.header.tiling.segment_lines(index)))


def encode(
    cube: np.ndarray,
    *,
    rate: float | None = None,
    snr: float | None = None,
    max_error: float | Numbers | None = None,
    sampling_rate: float | None = None,
    within_noise: float | None = None,
    weights: str | Numbers | None = None,
    layers: Numbers = (),
    mask: np.ndarray | None = None,
    saturation: float | None = None,
    effort: str = "fast",
    nodata: float | None = None,
    model: str | Path | None = None,
    threads: int | None = None,
) -> bytes:
    """A cube of (lines, samples, bands) as a stream. It is lossless unless a fidelity is given."""
    given: dict[str, Any] = dict(model=model, weights=weights, layers=layers)  # Settings makes them plain
    fidelity = Fidelity.of(rate, snr, max_error, sampling_rate, within_noise)
    settings = Settings(fidelity, effort, threads=threads, saturation=saturation, **given)
    if np.ma.is_masked(cube):
        raise InputError("a mask would be lost: fill the masked samples, and name their value with `nodata`")
    cube, mask = np.asarray(cube), None if mask is None else np.asarray(mask)
    if mask is not None and mask.dtype.kind not in "biu":
        raise OptionError(
            "the mask must be of bool: True where a pixel gets only the preview, and False elsewhere"
        )
    scene = Scene(cube, interleave=interleave_of(cube) if cube.ndim == 3 else "bip", nodata=nodata, mask=mask)
    return file_bytes(encode_packets(scene, settings))
