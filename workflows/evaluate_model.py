"""One model against another, in the real codec."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from ..common.cube.scene import Scene
from ..common.errors import OptionError
from ..common.fidelity import Fidelity
from ..ground import Stream
from ..onboard import Settings, encode_packets

RATES = (0.1, 0.25, 0.5, 1.0)
_EVEN_PERCENT, _EVEN_DB = 0.5, 0.05  # smaller differences come and go with the seed


@dataclass(frozen=True)
class Result:
    size: int  # bytes, without a model that travels along
    snr: float


def code(scene: Scene, fidelity: Fidelity, model: Path | None, effort: str = "fast") -> Result | None:
    """None if the scene is too small for a rate, or is left with no error to compare."""
    settings = Settings(fidelity, effort, model)
    try:
        summary = Stream(b"".join(map(bytes, encode_packets(scene, settings)))).summary()
    except OptionError:
        return None
    return None if summary.snr is None else Result(summary.size - summary.model_bytes, summary.snr)


def size_ratios(
    scene: Scene, model: Path | None, rival: Path | None, rates: Sequence[float] = RATES, effort: str = "fast"
) -> dict[float, float]:
    """By rate: the model's bytes over the rival's at equal SNR. None stands for the shipped model."""
    ratios = {}
    for rate in rates:
        ours = code(scene, Fidelity.of(rate), model, effort)
        low, same, high = (
            code(scene, Fidelity.of(rate * factor), rival, effort) for factor in (0.8, 1, 1.25)
        )
        if ours and low and same and high and low.snr < high.snr:
            # The rival's result at this rate is moved to our SNR along the slope of its own curve.
            share = (ours.snr - same.snr) / (high.snr - low.snr)
            ratios[rate] = ours.size / (same.size * (high.size / low.size) ** share)
    return ratios


def judge(scenes: Sequence[Scene], model: Path, sampling_rate: float | None) -> list[str]:
    """Lines that say how a model fares against the shipped one, the verdict last."""
    lines = _judge_sampling(scenes, model, sampling_rate) if sampling_rate else _judge_sizes(scenes, model)
    return lines or [
        "The new model was NOT compared with the shipped one: "
        "the data held out is too little to tell, or codes without any error."
    ]


def _judge_sizes(scenes: Sequence[Scene], model: Path) -> list[str]:
    ratios = [size_ratios(scene, model, None) for scene in scenes]
    by_rate = {rate: fmean(own) for rate in RATES if (own := [of[rate] for of in ratios if rate in of])}
    if not by_rate:
        return []
    saved = 100 * (1 - fmean(by_rate.values()))
    return [
        "Bytes for the same SNR on data held out, against the shipped model:",
        *(f"  at {rate:<4g} bits a sample  {ratio - 1:+.1%}" for rate, ratio in by_rate.items()),
        _verdict(saved, _EVEN_PERCENT, f"{abs(saved):.1f}% {'fewer' if saved > 0 else 'more'} bytes"),
    ]


def _judge_sampling(scenes: Sequence[Scene], model: Path, sampling_rate: float) -> list[str]:
    fidelity = Fidelity.of(sampling_rate=sampling_rate)
    results = ((code(scene, fidelity, model), code(scene, fidelity, None)) for scene in scenes)
    pairs = [(new, old) for new, old in results if new and old]
    if not pairs:
        return []
    gain = fmean(new.snr - old.snr for new, old in pairs)
    return [
        f"At sampling rate {sampling_rate:g} on data held out, against the shipped model:",
        f"  SNR    {gain:+.2f} dB",
        f"  bytes  {fmean(new.size / old.size for new, old in pairs) - 1:+.1%}",
        _verdict(gain, _EVEN_DB, f"{abs(gain):.2f} dB {'higher' if gain > 0 else 'lower'} SNR"),
    ]


def _verdict(gain: float, even: float, difference: str) -> str:
    if abs(gain) < even:
        return f"The new model is about as good as the shipped one: {difference}."
    if gain > 0:
        return f"The new model is better than the shipped one: {difference}."
    return f"The new model is WORSE than the shipped one: {difference}. Encode without --model."
