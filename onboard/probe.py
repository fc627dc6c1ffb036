"""What a segment would cost and lose at a step, judged from a few of its blocks."""

import math
from dataclasses import dataclass

import numpy as np

from ..common.kernels.observations import MAX_SHIFT, Coding
from ..common.kernels.projection import BLOCK
from ..common.kernels.spectral import COMPONENT_PITCH, panels
from ..common.kernels.vectors import LANES
from ..common.levels import Levels
from ..common.model import Model
from ..common.workspace import Workspace, whole_panels
from .segments import Segment
from .settings import Effort
from .strips import Observer

PREVIEW_RATE = 0.055  # bits a sample, at most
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
        self.strip, self._space = segment.probe(effort.probe_blocks), space
        self.scale = segment.pixels / self.strip.pixels
        self.most = len(segment.spectrum.variances)
        self.styles = np.minimum(np.arange(self.most), 1) * (len(model.contexts.weights) // 2)
        self._observer = Observer(segment, self.strip, True, space)
        self._groups = self._observer.groups
        shape = (len(self._groups.blocks), whole_panels(self.most), COMPONENT_PITCH, LANES)
        self._observations, self._ready = space.array("probe", shape), 0
        self._energies = np.zeros(shape[1])
        self._missed = 0.0  # energy outside the components that are ready

    def _observe(self, count: int) -> None:
        first, spectrum = self._ready, self.segment.spectrum
        if count <= first:
            return
        self._ready = min(whole_panels(count), self.most)
        centre, basis = spectrum.mean.astype(np.float32), panels(spectrum.vectors[:, first : self._ready].T)
        stages = self.model.projections(self.kept)[0]
        centred, kept = 0.0, self._energies[first:]
        for group, target in enumerate(self._observations[:, first:]):
            centred += self._observer.observe(
                group, centre, basis, stages, target, self._ready - first, kept
            )[1]
        self._missed = centred - self._energies.sum()

    def _code(self, step: float, styles: np.ndarray, shift: int, groups: int, trellis: bool) -> np.ndarray:
        """Each component's bits, energy and squared error in the first groups."""
        self._observe(len(styles))
        levels = coded = Levels(styles, self.model, self._space)
        totals = np.zeros((3, len(styles)))
        for blocks, pixels, observations in zip(
            self._groups.blocks[:groups], self._groups.counts, self._observations, strict=False
        ):
            coding = Coding(blocks, self.kept, trellis)
            levels.quantise(coding, step, observations)
            if shift:
                coded = Levels(styles, self.model, self._space, "preview")
                coded.coarsen(coding, step, shift, observations, levels)
            totals += coded.bits(coding), *(coded.errors.T * (pixels / (BLOCK * blocks)))
        return totals

    def estimate(
        self, step: float, window: int, shift: int = 0, floor: float = 0.0, grows: bool = True
    ) -> Estimate:
        """Looks at `window` components, and more while the last of them are of use.

        With a `shift` it is the preview's, and looks no further. No component weaker than `floor` is of use.
        """
        spectrum, pixels = self.segment.spectrum, self.segment.pixels
        trellis = self.effort.trellis and not shift
        price = (TRELLIS_PRICE[0] if trellis else PRICE[0]) * (step * 2.0**shift) ** 2
        most = min(self.most if grows else window, self.most, int((spectrum.variances >= floor).sum()))
        while True:
            window = min(window, most)
            bits, energy, error = (
                self._code(step, self.styles[:window], shift, len(self._observations), trellis) * self.scale
            )
            bits += spectrum.basis_bits(step * self.effort.step_factor, pixels, window)
            gains = _running(energy - error - price * (bits + self.effort.component_bits * pixels))
            count = int(gains.argmax())
            if count + _LOOKAHEAD <= window or window == most:
                break
            window += window // 2 + _LOOKAHEAD
        beyond = self._missed + self._energies[window:].sum()
        errors = max(beyond, 0) * self.scale + energy.sum() - _running(energy - error)
        return Estimate(step, _running(bits) / 8, np.maximum(errors, 0), error / pixels, count)

    def choose_styles(self, step: float, count: int, shift: int = 0) -> np.ndarray:
        styles, groups = range(len(self.model.contexts.weights)), self.effort.style_groups
        trellis = self.effort.trellis and not shift
        return np.argmin(
            [self._code(step, np.full(count, style), shift, groups, trellis)[0] for style in styles], 0
        )

    def choose_preview(self, estimate: Estimate, count: int, side_bytes: float) -> tuple[int, int]:
        """The components and the shift of the best preview that fits its share."""
        budget = PREVIEW_RATE / 8 * self.segment.pixels * len(self.segment.spectrum.mean)
        budget = max(budget - side_bytes, budget / 2)
        if estimate.size[count] <= 1.15 * budget:
            return count, 0
        guess = model_step(self.segment, budget, False) / (2 * estimate.step)
        shift, found = min(max(round(math.log2(guess)), 1), MAX_SHIFT), {}
        while 1 <= shift <= MAX_SHIFT and shift not in found:
            window = min(count, useful_components(self.segment, estimate.step * 2.0**shift))
            coarse = self.estimate(estimate.step, window, shift, grows=False)
            first = min(coarse.count, int(np.searchsorted(coarse.size, budget, "right")) - 1)
            found[shift] = coarse.error[first], first, shift
            shift += 1 if first < coarse.count else -1
        return min(found.values())[1:]


PRICE = [0.15]
TRELLIS_PRICE = [0.06]


def useful_components(segment: Segment, step: float) -> int:
    return int((segment.spectrum.variances > 0.25 * step**2).sum()) + _LOOKAHEAD + 2


def model_step(segment: Segment, amount: float, is_error: bool) -> float:
    """The step at which independent Gaussian components would have this size or error: a first guess."""
    variances = segment.spectrum.variances
    steps = np.sqrt(variances[0] + 1) * 2.0 ** np.arange(-24, 6, 0.25)
    levels = 0.16 * steps[:, None] ** 2
    if is_error:
        return float(np.interp(amount / segment.pixels, np.minimum(variances, levels).sum(1), steps))
    sizes = np.log2(np.maximum(variances / levels, 1)).sum(1) / 16
    return float(np.interp(amount / segment.pixels, sizes[::-1], steps[::-1]))


def _running(values: np.ndarray) -> np.ndarray:
    return np.append(0, values.cumsum())
