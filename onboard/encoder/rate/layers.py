"""Layers that end within their rates. Each is the next one's levels divided by a whole number."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ....common.codec.basis import Quantiser
from ....common.codec.workspace import workspace
from ....common.container.packets import Kind
from ....common.kernels.observations import MAX_RATIO
from ....common.kernels.quantisers import ROUNDING
from ..coded import CodedSegment, overheads
from ..progress import Ledger, Progress
from ..segment import spread
from ..strip import GroupCoder, StripEncoder
from ..transform import CachedTransform, ForwardTransform
from .estimate import Estimate, Estimator
from .guess import PREVIEW_RATE
from .search import Solution, solve
from .targets import size_target

_CUT_BYTES = 40  # of the packet that marks a stream as cut
_FILL = 0.99  # of its rate, that a layer aims at
_FIRST_FILL = 0.95  # a first layer is the hardest to estimate, and passing its rate means coding all again
_WORTH_A_PREVIEW = 1.25  # times its size, from which a stream gets one that was not asked for
_LEAST_PREVIEW = 0.5  # of its rate, that a preview gets beside a pattern and no-data
_PREVIEW_LOSS = 1.25  # times its least error, which is 1 dB
_TOLERANCE, _ASKED_TOLERANCE = 0.12, 0.04
_ROUNDING_SLOPE, _MOST_ROUNDING = 0.6, 0.5  # for each e-fold that a ratio is too large
_FEW_ROUNDINGS = 8  # ratio up to which both of the nearest roundings are tried
_TRIAL_GROUPS = 4
_STATE_BYTES = 100  # of the coder's final states, which hold no data
_RETREATS = 0.02, 0.07, 0.12  # beyond its excess, for each further coding of a layer that passed its rate


def budgets_of(transform: ForwardTransform | CachedTransform, progress: Progress) -> np.ndarray:
    """Bytes for clear levels and components, up to each layer that may come before the last."""
    segment = (transform.transform if isinstance(transform, CachedTransform) else transform).segment
    header, rates = segment.header, segment.header.rates
    fixed = overheads(transform, progress.segment, len(rates) + 1)
    if rates:
        ledgers = (own.after(fixed, layer) for layer, own in enumerate(progress.ledgers))
        room = _allowances(segment.lines.shape, header.rates, progress) - [
            next(ledgers).size(header) for _ in rates
        ]
        if (
            progress.lines + len(segment.lines) < header.shape[0]
        ):  # a short last segment may need more than it brings
            room -= [
                Ledger()
                .after(
                    {key: size for key, size in fixed.items() if key.kind != Kind.PATTERN and not key.strip},
                    layer,
                )
                .total
                for layer in range(len(rates))
            ]
        budgets = room.clip(1) * [_FIRST_FILL, *[_FILL] * (len(rates) - 1)]
    else:
        whole = PREVIEW_RATE / 8 * segment.present * segment.bands
        budgets = np.array(
            [max(whole - sum(size for key, size in fixed.items() if not key.layer), _LEAST_PREVIEW * whole)]
        )
    masked = budgets[0] * (1 - segment.pixels / segment.present) if segment.pixels else 0
    return np.asarray((budgets - masked).clip(1))


def _allowances(shape: tuple[int, ...], rates: tuple[float, ...], progress: Progress) -> np.ndarray:
    """The bytes of the scene so far, this segment included, if it were cut after each layer."""
    return np.floor(np.array(rates) * (progress.lines + shape[0]) * shape[1] * shape[2] / 8) - 2 * _CUT_BYTES


class Layering:
    def __init__(self, estimator: Estimator, observations: CachedTransform, progress: Progress) -> None:
        self._estimator, self._progress, self._header = estimator, progress, estimator.segment.header
        self._budgets = budgets_of(observations, progress)
        self._calibration = np.ones(len(self._budgets))  # real bytes over estimated ones
        self.last_calibration = 1.0

    @property
    def budgets(self) -> np.ndarray:
        """In estimated bytes."""
        return np.asarray(self._budgets / self._calibration)

    def code(
        self,
        plan: Callable[[], tuple[StripEncoder, Solution]],
        code: Callable[[StripEncoder, Solution], CodedSegment],
    ) -> CodedSegment:
        """`plan` gives the last layer. If a layer that was asked for passes its rate, all is coded again."""
        encoder, solution = self._layered(*plan())
        if self._header.rates and self._estimator.segment.pixels:
            self._calibrate(encoder, solution)
            encoder, solution = self._layered(*plan())
        for attempt in range(len(_RETREATS) + 1):
            excess = self._excess(coded := code(encoder, solution))
            if excess.max(initial=0) <= 1 or attempt == len(_RETREATS):
                break
            for at in np.flatnonzero(excess > 1):
                used = self._estimates[at].size[encoder.basis.layers[at].count] / self.budgets[at]
                self._calibration[at] *= excess[at] * (1 + _RETREATS[attempt]) / np.clip(used, 0.5, 1)
            encoder, solution = self._layered(*plan())
        return coded

    def _layered(self, encoder: StripEncoder, last: Solution) -> tuple[StripEncoder, Solution]:
        size, slack = last.estimate.size[last.count], 1 if self._header.rates else _WORTH_A_PREVIEW
        fits = np.flatnonzero(size <= slack * self.budgets)
        layers, self._estimates, rounding = [Quantiser(last.count)], [last.estimate], ROUNDING
        for budget in self.budgets[: fits[0] if len(fits) else None][::-1]:
            most = (
                MAX_RATIO
                if len(layers) == 1
                else min(MAX_RATIO, MAX_RATIO**2 // math.prod(own.ratio for own in layers))
            )
            layer, estimate = self._coarser(self._estimates[0], rounding, layers[0].count, budget, most)
            layers, self._estimates, rounding = (
                [layer, *layers],
                [estimate, *self._estimates],
                (rounding + layer.rounding) / layer.ratio,
            )
        return replace(encoder, basis=encoder.basis.with_layers(tuple(layers))), last

    def _coarser(
        self, finer: Estimate, rounding: float, count: int, budget: float, most: int
    ) -> tuple[Quantiser, Estimate]:
        """Of the two ratios nearest to the best step, the one that leaves less error within the budget."""
        estimator = self._estimator
        guess = finer.step * max(finer.size[count] / budget, 1)
        ideal = solve(
            estimator,
            size_target(self._header),
            budget,
            _ASKED_TOLERANCE if self._header.rates else _TOLERANCE,
            guess,
            count,
        )
        wanted = min(max(ideal.step / finer.step, 1), most)
        found: list[tuple[float, int, Quantiser, Estimate]] = []
        for ratio, added in self._candidates(wanted, rounding):
            estimate = estimator.at(finer.step * ratio, count, (rounding + added) / ratio)
            fitting = int(np.searchsorted(estimate.size, budget, "right")) - 1
            own = min(fitting, self._useful(estimate, budget))
            if not self._header.rates:  # no rate was promised, and a flat preview shows nothing
                own = max(own, min(count, 1))
            found.append((estimate.error[own], len(found), Quantiser(own, ratio, added), estimate))
        return min(found)[2:]

    def _candidates(self, wanted: float, rounding: float) -> list[tuple[int, int]]:
        """Ratios with their roundings. Rounding up more often makes up for a ratio that is too large."""
        found = set()
        for ratio in {math.floor(wanted), math.ceil(wanted)} if self._header.rates else {round(wanted)}:
            share = min(ROUNDING + _ROUNDING_SLOPE * math.log(ratio / wanted), _MOST_ROUNDING)
            added = share * ratio - rounding
            is_coarse = bool(self._header.rates) and ratio <= _FEW_ROUNDINGS
            for own in (math.floor(added), math.ceil(added)) if is_coarse else (round(added),):
                found.add((ratio, min(max(own, 0), ratio - 1)))
        return sorted(found)

    def _useful(self, estimate: Estimate, budget: float) -> int:
        """A preview's components are coded twice, so one that was not asked for has few."""
        if self._header.rates:
            return int(estimate.error.argmin())
        errors = estimate.error[: max(int(np.searchsorted(estimate.size, budget, "right")), 1)]
        return int(np.argmax(errors <= _PREVIEW_LOSS * errors.min()))

    def _calibrate(self, encoder: StripEncoder, solution: Solution) -> None:
        """Code a few groups, since estimates are only good to some percent."""
        observations, layers = encoder.observations, encoder.basis.layers
        numbers = spread(min(_TRIAL_GROUPS, observations.clear_groups), observations.clear_groups)
        with workspace() as space:
            coder = GroupCoder(encoder, 0, solution.step, space)
            for number in numbers:
                coder.quantise(number)
                coder.write(len(layers))
            sizes = np.cumsum([max(len(own.pack()) - _STATE_BYTES, 1) for own in coder.layers()])
        expected = [
            own.group_sizes(layer.count)[numbers].sum() + 1
            for own, layer in zip(self._estimates, layers, strict=True)
        ]
        ratios = (sizes / expected).clip(0.7, 1.5)
        self.last_calibration = float(ratios[-1])
        self._calibration = ratios[np.arange(len(self._budgets)).clip(0, len(ratios) - 1)]

    def _excess(self, coded: CodedSegment) -> np.ndarray:
        """For each layer that was asked for and could shrink: its bytes over those that it has room for."""
        header, layers = self._header, coded.encoder.basis.layers[: len(self._header.rates)]
        allowed = _allowances(self._estimator.segment.lines.shape, header.rates, self._progress)
        sizes = [
            own.after(coded.sizes, at).size(header)
            for at, own in enumerate(self._progress.ledgers[: len(layers)])
        ]
        over = (sizes - allowed[: len(layers)]) / self._budgets[: len(layers)]
        return np.asarray((1 + over) * [own.count > 0 for own in layers])
