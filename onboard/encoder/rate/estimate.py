"""What observations would cost and lose at a step, without coding them."""

import math
from dataclasses import dataclass

import numpy as np

from ....common.kernels.projection import BLOCK
from ....common.kernels.quantisers import ROUNDING, tally
from ..klt import Klt
from ..transform import ForwardTransform, Observations

LOOKAHEAD = 2  # components that must be of little use before the search for more stops
COARSEST_STEP = 2.0**34  # at which every level is 0
_FINEST_STEP = 1 / 16  # under which a step adds nothing to whole numbers
_SIDE_BITS = 16  # of a component in a group
_MOST_PIXEL_BITS = 160  # beyond which a component's time is no longer priced higher
_TALLIED_GROUPS = 4  # whose worth of rows a tally looks at, at least
_MOST_STRIDE = 15


@dataclass(frozen=True)
class Estimate:
    """Curves are indexed by the number of components coded. Energies are weighted, on the grid."""

    step: float
    totals: np.ndarray  # (3, group, component): bits, energy and squared error
    missed: np.ndarray  # (group,): the energy outside all of them
    size: np.ndarray  # bytes, the basis included
    error: np.ndarray
    plain_error: np.ndarray  # without the weights and with the rounding, in the samples' units
    gains: np.ndarray  # the error removed, less what its bits and its time are worth

    @property
    def count(self) -> int:
        return int(self.gains.argmax())

    def group_sizes(self, count: int) -> np.ndarray:
        return np.asarray((self.totals[0, :, :count].sum(1) + _SIDE_BITS * count) / 8)

    def group_errors(self, count: int) -> np.ndarray:
        return np.asarray(self.totals[2, :, :count].sum(1) + self.totals[1, :, count:].sum(1) + self.missed)


class Estimator:
    """Of the clear groups, or of all if there are none."""

    def __init__(
        self, transform: ForwardTransform, klt: Klt, observations: Observations, basis_bits: np.ndarray
    ) -> None:
        self.segment, self.effort, self.klt = transform.segment, transform.segment.effort, klt
        self.pixels = self.segment.pixels or self.segment.present
        self.finest_step = max(_FINEST_STEP, math.sqrt(klt.variances.max(initial=0)) * 2.0**-23)
        # What an error of 1 in each component, and last outside them, comes to without the weights.
        self._unweighted = np.append(klt.scales**2 @ np.square(klt.vectors), np.square(klt.scales).mean())
        self._use(observations, basis_bits)

    def _use(self, observations: Observations, basis_bits: np.ndarray) -> None:
        self.observations, self._basis_bits = observations, basis_bits
        self._groups = observations.clear_groups or len(observations.blocks)
        self._stride = min(max(self._groups // _TALLIED_GROUPS, 1), _MOST_STRIDE)
        own, self._is_tried = slice(self._groups), False
        self._shares = observations.pixels[own] / (BLOCK * np.array(observations.blocks[own]))
        self._scale = self.pixels / observations.pixels[own].sum()

    def at(self, step: float, most: int | None = None, rounding: float = ROUNDING) -> Estimate:
        """Looks at the first `most` components, or at all."""
        totals = self._tally(step, self.observations.count if most is None else most, rounding)
        return self._estimate(
            step, totals, self.observations.missed_by_group[: self._groups] + self._rest(totals)
        )

    def _rest(self, totals: np.ndarray) -> np.ndarray | float:
        """Each group's energy in the components that were left out of a tally."""
        if totals.shape[2] == self.observations.count:
            self._energies = totals[1]
            return 0.0
        return np.asarray(self._energies[:, totals.shape[2] :].sum(1))

    def _tally(self, step: float, count: int, rounding: float) -> np.ndarray:
        totals = np.empty((3, self._groups, count))
        tally(self.observations.values, self._stride, step * self.effort.step_factor, rounding, totals)
        if self._stride > 1 and not self._is_tried:
            self._is_tried, sums = True, totals[::2].sum(2) + 1e-30
            groups = int((sums.sum(1) ** 2 / np.square(sums).sum(1)).min())  # that matter
            if 2 * groups < self._stride * _TALLIED_GROUPS:
                self._stride = max(groups // _TALLIED_GROUPS, 1)
                return self._tally(step, count, rounding)
        totals[1:] *= self._shares[:, None]
        return totals

    def _unseen(self, energies: np.ndarray, missed: float) -> tuple[np.ndarray, float, np.ndarray | float]:
        """The segment's energy in each component and outside them, and what coding each gains unseen."""
        return energies, missed, 0.0

    def _estimate(self, step: float, totals: np.ndarray, missed: np.ndarray) -> Estimate:
        bits, seen, errors = totals.sum(1) * self._scale
        count, klt, effort = len(bits), self.klt, self.effort
        bits += _SIDE_BITS * self._groups * self._scale + self._basis_bits[:count]
        energies, outside, unseen = self._unseen(seen, missed.sum())
        time = effort.component_share * min(bits.sum(), _MOST_PIXEL_BITS * self.pixels)
        price = effort.bit_price * (step * effort.step_factor) ** 2
        gains = _running(seen + unseen - errors - price * (bits + time))
        error = plain = outside + _running(energies[::-1])[::-1] + _running(errors)
        if klt.scale_codes is not None:
            later = np.append(klt.variances[count:], klt.rest[0].sum()) + 1e-30
            own = self._unweighted[:count]
            outside *= later @ self._unweighted[count:] / later.sum()
            plain = outside + _running((energies * own)[::-1])[::-1] + _running(errors * own)
        plain = (plain + np.minimum(self.pixels * self.segment.bands / 12, plain)) * self.segment.grid.step**2
        return Estimate(step, totals, missed, _running(bits) / 8, error, plain, gains)


def _running(values: np.ndarray) -> np.ndarray:
    sums = np.zeros(len(values) + 1)
    values.cumsum(out=sums[1:])
    return sums
