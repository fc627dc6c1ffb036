"""What a segment would cost and lose at a step, judged from a few of its blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ..common.kernels.observations import MAX_SHIFT, MAX_STYLES, Coding
from ..common.kernels.projection import BLOCK
from ..common.kernels.spectral import COMPONENT_PITCH, panels
from ..common.kernels.vectors import LANES
from ..common.levels import Levels
from ..common.model import Model
from ..common.workspace import Workspace, whole_panels
from .segments import Segment
from .settings import Effort
from .strips import Observer

PREVIEW_RATE = 0.053  # bits a sample, at most
_BIT_PRICE = 0.1  # squared steps of error that a bit has to remove
_LOOKAHEAD = 4  # components that must be of no use before the search stops


@dataclass(frozen=True)
class Estimate:
    """Arrays are indexed by the number of components coded. Energies are in squared steps of the grid."""

    step: float
    size: np.ndarray  # bytes, the basis included
    error: np.ndarray
    errors: np.ndarray  # each component's mean squared error
    count: int  # the one that gains most


class Probe:
    def __init__(
        self, segment: Segment, model: Model, effort: Effort, space: Workspace, kept: int = BLOCK
    ) -> None:
        self.segment, self.model, self.effort, self.kept = segment, model, effort, kept
        self.strip, self._space = (
            segment.probe(effort.probe_blocks if len(segment.strips) > 2 else effort.probe_blocks // 2),
            space,
        )
        self.scale = segment.pixels / self.strip.pixels
        self.most = len(segment.spectrum.variances)
        self.styles = np.minimum(np.arange(self.most), 1) * (len(model.contexts.weights) // 2)
        self._observer = Observer(segment, self.strip, True, space)
        self._groups = self._observer.groups
        shape = (len(self._groups.blocks), whole_panels(self.most), COMPONENT_PITCH, LANES)
        self._observations, self._ready = space.array("probe", shape), 0

    def restart(self) -> None:
        """For a spectrum that has changed."""
        self._ready = 0

    def _observe(self, count: int) -> None:
        first, spectrum = self._ready, self.segment.spectrum
        if count <= first:
            return
        self._ready = min(whole_panels(count), self.most)
        centre, basis = spectrum.mean.astype(np.float32), panels(spectrum.vectors[:, first : self._ready].T)
        stages = self.model.projections(self.kept)[0]
        for group, target in enumerate(self._observations[:, first:]):
            self._observer.observe(group, centre, basis, stages, target, self._ready - first)

    def _quantised(
        self, step: float, styles: np.ndarray, shift: int
    ) -> Iterator[tuple[float, Coding, Levels]]:
        """Each group's levels, with the share of its observations that stand for pixels."""
        self._observe(len(styles))
        levels = Levels(styles, self.model, self._space)
        preview = Levels(styles, self.model, self._space, "preview") if shift else levels
        for blocks, pixels, observations in zip(
            self._groups.blocks, self._groups.counts, self._observations, strict=True
        ):
            coding = Coding(blocks, self.kept, self.effort.trellis and not shift)
            levels.quantise(coding, step, observations)
            if shift:
                preview.coarsen(coding, step, shift, observations, levels)
            yield pixels / (BLOCK * blocks), coding, preview

    def estimate(self, step: float, window: int, shift: int = 0, grows: bool = True) -> Estimate:
        """Looks at `window` components, and more while the last of them are of use.

        With a `shift` it is the preview's.
        """
        spectrum, pixels = self.segment.spectrum, self.segment.pixels
        trellis = self.effort.trellis and not shift
        price = _BIT_PRICE * (step * 2.0**shift * (self.effort.step_factor if trellis else 1)) ** 2
        most = self.most if grows else min(window, self.most)
        while True:
            window = min(window, most)
            bits, energy, error = totals = np.zeros((3, window))
            for share, coding, levels in self._quantised(step, self.styles[:window], shift):
                bits += levels.bits(coding) * self.scale
                totals[1:] += levels.errors.T * (share * self.scale)
            bits += spectrum.basis_bits(step * self.effort.step_factor, pixels, window)
            # Energy that the probe does not see is in rare materials, and those are cheap to code.
            unseen = np.maximum(pixels * spectrum.variances[:window] - 1.25 * energy, 0)
            gains = _running(
                energy + 0.7 * unseen - error - price * (bits + self.effort.component_bits * pixels)
            )
            count = int(gains.argmax())
            if count + _LOOKAHEAD <= window or window == most:
                break
            window += window // 2 + _LOOKAHEAD
        errors = pixels * (spectrum.variances.sum() - _running(spectrum.variances[:window])) + _running(error)
        return Estimate(step, _running(bits) / 8, np.maximum(errors, 0), error / pixels, count)

    def choose_styles(self, step: float, count: int, shift: int = 0) -> np.ndarray:
        bits = np.zeros((len(self.model.contexts.weights), count))
        for _, coding, levels in islice(
            self._quantised(step, self.styles[:count], shift), self.effort.style_groups
        ):
            biases = levels.sides[:, 1] // MAX_STYLES * MAX_STYLES
            for style, own in enumerate(bits):
                levels.sides[:, 1] = biases + style
                own += levels.bits(coding)
        return bits.argmin(0)

    def choose_preview(self, estimate: Estimate, count: int) -> tuple[int, int]:
        """The components and the shift of the best preview that fits its share."""
        budget = PREVIEW_RATE / 8 * self.segment.pixels * len(self.segment.spectrum.mean)
        if estimate.size[count] <= 1.25 * budget:
            return count, 0
        guess = self.segment.spectrum.step_for(budget / self.segment.pixels, False) / (2 * estimate.step)
        shift, found = min(max(round(math.log2(guess)), 1), MAX_SHIFT), {}
        while 1 <= shift <= MAX_SHIFT and shift not in found:
            window = min(count, useful_components(self.segment, estimate.step * 2.0**shift))
            coarse = self.estimate(estimate.step, window, shift, grows=False)
            first = min(coarse.count, int(np.searchsorted(coarse.size, budget, "right")) - 1)
            found[shift] = coarse.error[first], first, shift
            shift += 1 if first < coarse.count else -1
        return min(found.values())[1:]


def useful_components(segment: Segment, step: float) -> int:
    return int((segment.spectrum.variances > 0.25 * step**2).sum()) + _LOOKAHEAD + 2


def _running(values: np.ndarray) -> np.ndarray:
    return np.append(0, values.cumsum())
