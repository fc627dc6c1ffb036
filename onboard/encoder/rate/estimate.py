"""What a segment would cost and lose at a step, judged from a few of its blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ....common.codec.basis import Basis
from ....common.codec.coefficients import Levels
from ....common.codec.model import Model
from ....common.codec.workspace import Workspace, whole_panels
from ....common.kernels.observations import MAX_SHIFT, MEANS, Coding
from ....common.kernels.projection import BLOCK
from ...settings import Effort
from ..segment import Segment
from ..transform import CachedTransform

PREVIEW_RATE = 0.053  # bits a sample, at most
_BUSY = 2 * MEANS / (MEANS + 0.15)  # the slope of one observation, by its side byte
_SPARE = 5  # components observed ahead of need, as loading the samples again costs more
_LEAD = 3  # components tried again before further ones, to give them contexts
_LOOKAHEAD = 2  # components that must be of little use before the search stops


@dataclass(frozen=True)
class Estimate:
    """Arrays are indexed by the number of components coded. Energies are in squared steps of the grid."""

    step: float
    size: np.ndarray  # bytes, the basis included
    error: np.ndarray
    errors: np.ndarray  # each component's mean squared error
    count: int  # the one that gains most
    slope: np.ndarray  # about how many bits go when the logarithm of the step grows by 1
    price: float  # of a bit, in squared error


class Probe:
    """With `whole`, it takes all of the segment's only strip, which then need not be observed again."""

    def __init__(
        self, segment: Segment, model: Model, effort: Effort, space: Workspace, whole: bool = False
    ) -> None:
        self.segment, self.model, self.effort, self._space = segment, model, effort, space
        blocks = effort.probe_blocks if len(segment.strips) > 2 else effort.probe_blocks // 2
        self.whole = whole and len(segment.strips) == 1
        self.strip = segment.strips[0] if self.whole else segment.probe(blocks)
        self.scale = segment.pixels / self.strip.pixels
        self.recorder = CachedTransform(segment, self.strip, model.stages, True, space)
        self.restart()

    def restart(self) -> None:
        """For a spectrum that has changed."""
        self.most = len(self.segment.spectrum.variances)
        self.styles = np.minimum(np.arange(self.most), 1) * (len(self.model.contexts.weights) - 1)
        self.saving = 1.0  # what the styles last chosen take, as a share of the estimate before them
        self._rounding = math.inf  # the step that the basis is rounded for

    def basis(self, step: float, count: int) -> Basis:
        """The first components, observed. They are rounded afresh only if the step has moved far."""
        segment, step = self.segment, step * self.effort.step_factor
        if not 0.6 < step / self._rounding < 3:
            self._rounding, self.recorder.count = 0.8 * step, 0
        if count > self.recorder.count or not self.recorder.count:
            rounded = segment.spectrum.round(
                self._rounding, segment.pixels, min(whole_panels(count + _SPARE), self.most)
            )
            self._basis = Basis(segment.grid, *rounded, 0, 0, self.effort.trellis)
            self.recorder.extend(self._basis)
            self._basis_bits = segment.spectrum.bits_of(rounded[2])
        return self._basis

    def _quantised(
        self, step: float, start: int, count: int, shift: int
    ) -> Iterator[tuple[float, Coding, Levels]]:
        """Each group's levels in some components, with the share of them that stand for pixels."""
        self.basis(step, count)
        groups, styles = self.recorder.groups, self.styles[start:count]
        levels = Levels(styles, self.model, self._space)
        preview = Levels(styles, self.model, self._space, "preview") if shift else levels
        for blocks, pixels, recorded in zip(
            groups.blocks, groups.counts, self.recorder.observations, strict=True
        ):
            observations = recorded[start:]
            coding = Coding(blocks, BLOCK, self.effort.trellis and not shift)
            levels.quantise(coding, step, observations)
            if shift:
                preview.coarsen(coding, step, shift, observations, levels)
            yield pixels / (BLOCK * blocks), coding, preview

    def _totals(self, step: float, done: int, count: int, shift: int) -> np.ndarray:
        """The bits, slope, energy and error of each component after the first `done`, over the segment."""
        start = max(done - _LEAD, 0)
        bits, busy, *_ = totals = np.zeros((4, count - start))
        for share, coding, levels in self._quantised(step, start, count, shift):
            busy += coding.blocks * BLOCK * self.scale * _BUSY[levels.sides[:, 0]]
            bits += levels.bits(coding) * self.scale
            totals[2:] += levels.errors.T * (share * self.scale)
        bits += self._basis_bits[start:count]
        return totals[:, done - start :]

    def estimate(self, step: float, window: int, shift: int = 0, grows: bool = True) -> Estimate:
        """Looks at `window` components, and more while the last of them are of use.

        With a `shift` it is the preview's.
        """
        spectrum, pixels = self.segment.spectrum, self.segment.pixels
        trellis = self.effort.trellis and not shift
        price = self.effort.bit_price * (step * 2.0**shift * (self.effort.step_factor if trellis else 1)) ** 2
        most = self.most if grows else min(window, self.most)
        totals = np.zeros((4, 0))
        while True:
            window = min(max(window, _LOOKAHEAD), most)
            totals = np.hstack([totals, self._totals(step, totals.shape[1], window, shift)])
            bits, busy, energy, error = totals
            # Energy that the probe does not see is in rare materials, and those are cheap to code.
            unseen = np.maximum(pixels * spectrum.variances[:window] - 1.25 * energy, 0) * (not self.whole)
            gains = _running(
                energy + 0.7 * unseen - error - price * (bits + self.effort.component_bits * pixels)
            )
            count = int(gains.argmax())
            errors = pixels * (spectrum.variances.sum() - _running(spectrum.variances[:window])) + _running(
                error
            )
            if window == most or gains[-1] - gains[-1 - _LOOKAHEAD] <= self.effort.indifference * errors[-1]:
                break
            window += window // 4 + _LOOKAHEAD
        return Estimate(
            step, _running(bits) / 8, np.maximum(errors, 0), error / pixels, count, _running(busy), price
        )

    def choose_styles(self, step: float, count: int, shift: int = 0) -> tuple[np.ndarray, float]:
        """Each component's cheapest, and about what they take as a share of what the present ones do.

        In a hurry, two in three of the weaker components follow a neighbour.
        """
        every = np.arange(count)
        tried = every[(every < 6) | (every % 3 == 0) | self.effort.searches]
        bits = np.zeros((len(self.model.contexts.weights), len(tried)))
        for _, coding, levels in islice(self._quantised(step, 0, count, shift), self.effort.style_groups):
            bits += levels.bits_by_style(coding, tried)
        bits = bits[:, np.searchsorted(tried, every, "right") - 1]
        share = (bits.min(0).sum() + 1) / (bits[self.styles[:count], every].sum() + 1)
        return bits.argmin(0), share**0.65  # styles matter less where all components give contexts

    def choose_preview(self, estimate: Estimate, count: int) -> tuple[int, int]:
        """The components and the shift of the best preview that fits its share."""
        budget = PREVIEW_RATE / 8 * self.segment.pixels * len(self.segment.spectrum.mean)
        if estimate.size[count] <= 1.25 * budget:
            return count, 0
        guess = self.segment.spectrum.step_for(budget / self.segment.pixels, False) / (2.3 * estimate.step)
        shift, found = min(max(round(math.log2(guess)), 1), MAX_SHIFT), {}
        while 1 <= shift <= MAX_SHIFT and shift not in found:
            window = min(count, useful_components(self.segment, estimate.step * 2.0**shift))
            coarse = self.estimate(estimate.step, window, shift, grows=False)
            first = min(coarse.count, int(np.searchsorted(coarse.size, budget, "right")) - 1)
            found[shift] = coarse.error[first], first, shift
            if 0.7 * budget < coarse.size[coarse.count] < 1.25 * budget:
                break
            shift += 1 if first < coarse.count else -1
        return min(found.values())[1:]


def useful_components(segment: Segment, step: float) -> int:
    return int((segment.spectrum.variances > 0.18 * step**2).sum()) + 2 * _LOOKAHEAD


def _running(values: np.ndarray) -> np.ndarray:
    return np.concatenate([(0,), values]).cumsum()
