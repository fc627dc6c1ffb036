"""One model against another, in the real codec."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import make_interp_spline

from ..common.errors import OptionError
from ..common.fidelity import Fidelity
from ..common.scene import Scene
from ..ground import Stream
from ..onboard import Settings, encode_packets

RATES = (0.1, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Result:
    size: int  # bytes, without a model that travels along
    snr: float


def code(scene: Scene, fidelity: Fidelity, model: Path | None, effort: str = "fast") -> Result | None:
    """None if the scene is too small for a rate, or leaves no error to compare."""
    try:
        packets = list(encode_packets(scene, Settings(fidelity, effort, model)))
    except OptionError:
        return None
    summary = Stream(b"".join(map(bytes, packets))).summary()
    return None if summary.snr is None else Result(summary.size - summary.model_bytes, summary.snr)


def size_ratios(
    scene: Scene, model: Path | None, rival: Path | None, rates: Sequence[float] = RATES, effort: str = "fast"
) -> dict[float, float]:
    """By rate: the model's bytes over the rival's at equal SNR. None stands for the shipped model."""
    ours, theirs = (
        {rate: result for rate in rates if (result := code(scene, Fidelity.of(rate), own, effort))}
        for own in (model, rival)
    )
    curve = {result.snr: math.log(result.size) for result in theirs.values()}
    if len(curve) < 2:
        return {}
    log_size = make_interp_spline(*np.transpose(sorted(curve.items())), k=min(len(curve) - 1, 2))
    return {rate: own.size / math.exp(log_size(own.snr)) for rate, own in ours.items() if rate in theirs}
