"""Whether a segment uses a pattern, which one, and how finely it travels."""

import math
from dataclasses import dataclass

import numpy as np

from ....common.codec.entropy import code_of
from ....common.codec.model import Model
from ....common.codec.pattern import GAIN_UNIT, MAX_ELEMENTS, Pattern, Stage, patterns_of
from ....common.container.segment_header import MODEL_PATTERN
from ....common.fidelity import Mode
from ....common.kernels.observations import MEANS
from ..klt import WATER_LEVEL, step_for
from ..rate.guess import PREVIEW_RATE, expected_step
from ..segment import Segment, spread
from .correction import Correction
from .estimate import Estimate, estimate_pattern
from .lines import read_lines
from .survey import SURVEY_LINES, Stripes

_FEWEST_BANDS = 8
_FEWEST_LINES = 16  # to estimate a pattern from
# A pattern pays from this share of the noise or error on: about 0.5 dB, or 0.04 bits a sample.
_LOSSY_SHARE, _RESIDUAL_SHARE = 0.13, 0.06
_COST_LINES = 8  # whose noise a new pattern has to outweigh, for its own bytes and errors
_GLANCE = 0.7  # of the share that pays, under which two lines are enough to say that there is no pattern
_BETTER = 0.4  # of what the known pattern leaves, that a new one may leave to be worth its bytes
_LOSSY_LINES, _RESIDUAL_LINES, _SEARCHED_LINES = 64, 128, 512  # that it is estimated from
_MOST_SHARED_LINES = 2048  # beyond which a finer pattern gains nothing
_STEP_SHARE = 1.4  # of the observations' step over the root of the lines: the best step for a pattern
_NOISE_SHARE = 2.5  # of the estimate's own error, under which a finer step only codes that
_WORTH_A_STAGE = 2.5  # times the step, from which the preview gets a coarser pattern
_MOST_OF_A_RATE = 0.45  # that a pattern may take of its layer
_COARSEST_GAIN = 0.25  # step, so that dead elements still show
_ROUNDING = 0.42
_MOST_LEVEL = 2**24
_ATTEMPTS = 5


@dataclass(frozen=True)
class Detector:
    """A pattern as the ground will have it."""

    origin: int  # the segment whose packets carry it, or MODEL_PATTERN
    bodies: list[bytes]  # by layer
    patterns: list[Pattern]  # after each

    @classmethod
    def unpack(cls, origin: int, bodies: list[bytes], shape: tuple[int, ...], model: Model) -> "Detector":
        return cls(
            origin,
            bodies,
            patterns_of([Stage.unpack(own, shape[1], shape[2], model.tables) for own in bodies]),
        )

    @classmethod
    def of_model(cls, model: Model, shape: tuple[int, ...]) -> "Detector | None":
        if model.pattern is None or model.pattern[:2] != shape[1:]:
            return None
        return cls.unpack(MODEL_PATTERN, [model.pattern.body], shape, model)

    @property
    def layers(self) -> int:
        """That have its packets."""
        return 0 if self.origin == MODEL_PATTERN else len(self.bodies)


def choose_detector(
    segment: Segment, index: int, model: Model, known: Detector | None
) -> tuple[Detector, Correction] | None:
    """The known pattern if it still fits, or a new one if that pays, or else the better of it and none."""
    (lines, samples, bands), mode = segment.lines.shape, segment.header.fidelity.mode
    if mode == Mode.SAMPLING_RATE or bands < _FEWEST_BANDS or samples * bands > MAX_ELEMENTS:
        return None
    if not known and lines < _FEWEST_LINES:
        return None
    pixels, whole = read_lines(segment, spread(min(SURVEY_LINES, lines), lines), slice(None))
    if whole.sum() < _FEWEST_BANDS:
        return None
    kept, left = None, math.inf
    worth = _RESIDUAL_SHARE if mode.has_residual else _LOSSY_SHARE
    if known:
        kept = known, Correction(known.patterns[-1], segment.grid, pixels, whole)
        if lines < SURVEY_LINES or (left := _left_by(kept[1], segment, pixels, whole)) < worth:
            return kept
    needed = worth + _COST_LINES / lines
    if not known and whole[::2].all() and _survey(segment, pixels[::2], whole[::2])[0] < _GLANCE * needed:
        return None
    share, mean = _survey(segment, pixels, whole)
    if min(share, left) >= needed and lines >= _FEWEST_LINES:
        count = (
            _SEARCHED_LINES
            if segment.effort.searches
            else _RESIDUAL_LINES
            if mode.has_residual
            else _LOSSY_LINES
        )
        estimate = estimate_pattern(segment, count)
        if estimate and (new := _quantise(segment, index, model, estimate, mean)):
            correction = Correction(new.patterns[-1], segment.grid, pixels, whole)
            if not known or _left_by(correction, segment, pixels, whole) < _BETTER * min(share, left):
                return new, correction
    return kept if left < share else None


def _left_by(correction: Correction, segment: Segment, pixels: np.ndarray, whole: np.ndarray) -> float:
    light = pixels.copy()
    correction.apply(light.reshape(-1, segment.bands), np.tile(np.arange(light.shape[1]), len(light)))
    return _survey(segment, light, whole)[0]


def _survey(segment: Segment, pixels: np.ndarray, whole: np.ndarray) -> tuple[float, np.ndarray]:
    """A pattern's variance over the noise, or the error if that is more. Also the mean pixel."""
    header, stripes = segment.header, Stripes.of(pixels, whole)
    lasting, noise = stripes.energies(header.fidelity.mode.has_residual or header.weights == "noise")
    variances = np.append(stripes.variances, np.full(segment.bands - len(stripes.variances), noise))
    if header.fidelity.mode.has_residual:
        error = (
            noise + np.sort(segment.grid.steps(header.fidelity, segment.bands))[segment.bands // 2] ** 2 / 12
        )
    else:
        level = WATER_LEVEL * expected_step(segment, variances, stripes.mean) ** 2
        error = max(np.minimum(variances, level).mean(), noise)
    return lasting / (error + 1 / 12), stripes.mean


def _quantise(
    segment: Segment, index: int, model: Model, estimate: Estimate, mean: np.ndarray
) -> Detector | None:
    header, bands, variances = segment.header, segment.bands, estimate.variances
    mode, lines = header.fidelity.mode, len(segment.lines)
    step = 0 if mode.has_residual or header.weights else expected_step(segment, variances, mean)
    step = max(step, np.median(segment.grid.steps(header.fidelity, bands)))
    unit = _STEP_SHARE * segment.grid.step
    fine = np.maximum(
        unit * step / math.sqrt(min(header.shape[0], _MOST_SHARED_LINES)),
        _NOISE_SHARE * estimate.noise / math.sqrt(estimate.lines),
    )
    rates = [*(header.rates or [PREVIEW_RATE]), header.fidelity.value if mode == Mode.RATE else math.inf]
    coarse = np.maximum(unit * step_for(variances, rates[0] * bands / 8) / math.sqrt(lines), fine)
    is_layered = rates[0] < rates[-1] and np.median(coarse / fine) >= _WORTH_A_STAGE
    plan = [(coarse, rates[0]), (fine, rates[1])] if is_layered else [(fine, min(rates[0], rates[-1]))]
    bodies: list[bytes] = []
    stages, rest = [], estimate.pattern
    for steps, rate in plan:
        room = (
            _MOST_OF_A_RATE * rate * segment.lines.size / 8 if header.rates or rate == rates[-1] else math.inf
        )
        for attempt in range(_ATTEMPTS):
            stage = quantise_stage(rest, steps * 2**attempt, estimate.spreads)
            if len(body := stage.pack(model.tables)) <= room - sum(map(len, bodies)):
                break
        else:
            break
        stages.append(stage)
        bodies.append(body)
        rest = rest.plus(stage.pattern, -1) if len(stages) < len(plan) else rest
    return Detector(index, bodies, patterns_of(stages)) if stages else None


def quantise_stage(pattern: Pattern, steps: np.ndarray, spreads: np.ndarray) -> Stage:
    """With each band's offsets in about its step, and its gains so that the light's spread errs as much."""
    unit = float(np.float32(steps.min() / 2.0 ** (exponent := math.frexp(steps.min())[1]))) * 2.0**exponent
    pivots = np.rint(pattern.pivots[:, 0] / unit).clip(-(2**38), 2**38)
    pattern = pattern.at(pivots[:, None] * unit)
    codes = code_of(np.array([np.minimum(steps / spreads, _COARSEST_GAIN) / GAIN_UNIT, steps / unit]))
    offsets = pattern.offsets / unit
    most = 4 * np.abs(offsets).mean()
    columns = np.rint(offsets.clip(-most, most).mean(0))
    values = np.array([pattern.changes / GAIN_UNIT, offsets - columns], np.float32) / MEANS[codes][..., None]
    levels = (
        (values + np.copysign(np.float32(_ROUNDING), values)).clip(-_MOST_LEVEL, _MOST_LEVEL).astype(np.int32)
    )
    return Stage(unit, pivots.astype(np.int64), columns.astype(np.int64), codes, levels)
