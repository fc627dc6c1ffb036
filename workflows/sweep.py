"""Coding a scene at several settings, and measuring each."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import numpy as np

from ..common.base.log import log
from ..common.cube.scene import Scene
from ..common.cube.validity import masked
from ..common.errors import InputError, OptionError
from ..common.fidelity import Fidelity, Mode
from ..ground.compare import compare
from ..ground.decoder.selection import Selection
from ..ground.decoder.stream import Stream
from ..ground.metrics.downstream import Analyses
from ..ground.metrics.rate_distortion import Point, usual_bounds
from ..onboard.encoder.pipeline import encode_packets
from ..onboard.settings import Settings

USUAL_RATES = 0.1, 0.25, 0.5, 1.0, 2.0, 4.0
USUAL_NOISE_SHARES = 0.25, 0.5, 1.0, 2.0
USUAL_VALUES = 1 << 26  # samples that are taken of a large scene


def excerpt(scene: Scene, lines: range | None) -> tuple[Scene, range]:
    """These lines in memory, and which they are. The default is all, or the middle of a large scene."""
    length, samples, bands = scene.cube.shape
    if scene.classes:
        raise InputError("this is a class image, which can only be coded losslessly")
    count = min(length, USUAL_VALUES // (samples * bands))
    middle = range((length - count) // 2, (length + count) // 2)
    run = Selection.of(scene.cube.shape, middle if lines is None else lines, None, False).lines
    scene = masked(scene)
    return replace(scene, cube=np.array(scene.cube[run.start : run.stop])), run


def settings_to_sweep(scene: Scene, base: Settings, asked: Sequence[Fidelity]) -> list[Settings]:
    """Those that are asked for or else the usual ones, and lossless. Rates go with and without weights."""
    if not asked:
        asked = [Fidelity.of(rate=rate) for rate in USUAL_RATES]
        asked += [Fidelity.of(max_error=bound) for bound in usual_bounds(scene)]
        asked += [Fidelity.of(within_noise=share) for share in USUAL_NOISE_SHARES]
        base = replace(base, weights=base.weights or "noise")
    rates = [replace(base, fidelity=fidelity) for fidelity in asked if fidelity.mode == Mode.RATE]
    others = [
        replace(base, fidelity=fidelity, weights=None)
        for fidelity in (*asked, Fidelity())
        if fidelity.mode != Mode.RATE
    ]
    return list(dict.fromkeys([*(replace(each, weights=None) for each in rates), *rates, *others]))


def sweep(scene: Scene, tried: Sequence[Settings], analyses: Analyses) -> Iterator[Point | None]:
    """A point for each setting, or None for a rate that is too low for the scene."""
    for settings in tried:
        try:
            stream = Stream(b"".join(map(bytes, encode_packets(scene, settings))))
        except OptionError as error:
            log.warning(f"cubelink: {settings.fidelity} is left out: {error}")
            yield None
            continue
        rebuilt, summary = stream.read(threads=settings.threads), stream.summary()
        result, size = compare(scene, rebuilt), summary.size - summary.model_bytes
        yield Point(
            mode=settings.fidelity.mode,
            value=settings.fidelity.value,
            weighted=settings.weights is not None,
            bytes=size,
            rate=8 * size / scene.cube.size,
            ratio=scene.cube.nbytes / size,
            snr=result.snr,
            max_error=result.max_error,
            mean_angle=result.mean_angle,
            **asdict(analyses.effect_on(rebuilt)),
        )
