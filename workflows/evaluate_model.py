"""One model against another, in the real codec."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median

from ..common.cube.scene import Scene
from ..common.errors import OptionError
from ..common.fidelity import Fidelity, Mode
from ..ground import Stream
from ..onboard import Settings, encode_packets

RATES = (0.1, 0.25, 0.5, 1.0)
_EVEN_PERCENT, _EVEN_DB = 0.5, 0.05  # smaller differences come and go with the seed


@dataclass(frozen=True)
class Result:
    size: int  # bytes, without a model that travels along
    snr: float


def _stream(scene: Scene, settings: Settings) -> Stream:
    return Stream(b"".join(map(bytes, encode_packets(scene, settings))))


def _size(stream: Stream) -> int:
    return (summary := stream.summary()).size - summary.model_bytes


def code(scene: Scene, fidelity: Fidelity, model: Path | None, effort: str = "fast") -> Result | None:
    """None if the scene is too small for a rate, or is left with no error to compare."""
    try:
        stream = _stream(scene, Settings(fidelity, effort, model))
    except OptionError:
        return None
    return None if (snr := stream.summary().snr) is None else Result(_size(stream), snr)


def size_ratios(
    scene: Scene, model: Path | None, rival: Path | None, rates: Sequence[float] = RATES, effort: str = "fast"
) -> dict[float, float]:
    """By rate: the model's bytes over the rival's at equal SNR. None stands for the shipped model."""
    ratios = {}
    for rate in rates:
        ours = code(scene, Fidelity.of(rate), model, effort)
        low, same, high = (code(scene, Fidelity.of(rate * own), rival, effort) for own in (0.8, 1, 1.25))
        if not (ours and low and same and high and low.snr < high.snr):
            continue
        if low.snr <= ours.snr <= high.snr:
            # The rival's result is moved to our SNR along the slope of its own curve.
            share = (ours.snr - same.snr) / (high.snr - low.snr)
            ratios[rate] = ours.size / (same.size * (high.size / low.size) ** share)
        elif ours.snr > 0 and (matched := code(scene, Fidelity.of(snr=ours.snr), rival, effort)):
            ratios[rate] = ours.size / matched.size
    return ratios


def _residual_ratios(scene: Scene, model: Path) -> dict[Mode, float]:
    """The model's bytes over the shipped one's: lossless, and with a bound of the median band's noise."""
    lossless = _stream(scene, Settings())
    noise = median(lossless.quality().noise() or [0])
    if not noise:
        return {}
    bounded = Fidelity.of(max_error=noise if scene.cube.dtype.kind == "f" else math.ceil(noise))
    return {
        shipped.header.fidelity.mode: _size(_stream(scene, Settings(shipped.header.fidelity, model=model)))
        / _size(shipped)
        for shipped in (lossless, _stream(scene, Settings(bounded)))
    }


@dataclass(frozen=True)
class Verdict:
    """A model against the shipped one."""

    ratios: dict[float | Mode, float]  # of their bytes: by the rate whose SNR both reach, or by the mode
    snr_gain: float | None = None  # in dB, which is what counts at a sampling rate

    @property
    def gain(self) -> float:
        """In dB, or else in percent of the bytes."""
        return 100 * (1 - fmean(self.ratios.values())) if self.snr_gain is None else self.snr_gain

    @property
    def is_even(self) -> bool:
        return abs(self.gain) < (_EVEN_PERCENT if self.snr_gain is None else _EVEN_DB)


def judge(scenes: Sequence[Scene], model: Path, sampling_rate: float | None) -> Verdict | None:
    """None if the scenes are too little to tell."""
    if sampling_rate:
        return _judge_sampling(scenes, model, Fidelity.of(sampling_rate=sampling_rate))
    found: dict[float | Mode, list[float]] = {key: [] for key in (*RATES, Mode.MAX_ERROR, Mode.LOSSLESS)}
    for scene in scenes:
        for rate, ratio in size_ratios(scene, model, None).items():
            found[rate].append(ratio)
        for mode, ratio in _residual_ratios(scene, model).items():
            found[mode].append(ratio)
    return Verdict(means) if (means := {key: fmean(own) for key, own in found.items() if own}) else None


def _judge_sampling(scenes: Sequence[Scene], model: Path, fidelity: Fidelity) -> Verdict | None:
    results = ((code(scene, fidelity, model), code(scene, fidelity, None)) for scene in scenes)
    pairs = [(new, old) for new, old in results if new and old]
    if not pairs:
        return None
    ratio = fmean(new.size / old.size for new, old in pairs)
    return Verdict({fidelity.mode: ratio}, fmean(new.snr - old.snr for new, old in pairs))
