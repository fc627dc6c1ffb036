"""A few blocks of a segment, from which its basis is chosen before the rest is transformed."""

import numpy as np

from ....common.codec.basis import Basis, Quantiser
from ....common.codec.coefficients import Levels
from ....common.codec.workspace import Workspace, whole_panels
from ....common.kernels.observations import Coding
from ....common.kernels.projection import BLOCK
from ....common.kernels.quantisers import ROUNDING
from ....common.kernels.simd.vectors import LANES
from ....common.kernels.sparsity import sparsify
from ....common.kernels.spectral import Forward
from ..klt import Klt, bits_of_rows
from ..transform import ForwardTransform, Observations, Region
from .estimate import LOOKAHEAD, Estimate, Estimator

_USEFUL = 0.18  # squared steps of variance, from which a component is likely to be coded
_SPARE = 5  # components observed ahead of need, as loading the samples again costs more
_SEEN = 1.25  # times the probe's energy in a component, beyond which the rest lies in rare materials
_UNSEEN_GAIN = 0.7  # of that rest, which coding removes: rare materials are cheap
_ROUNDED_FOR = 0.8  # of the step, as it may yet become finer
_TURNED_REACH = 10  # places apart, up to which two components are turned together
_RARE = 0.2  # of a component's variance, under which the probe has missed what it stands for
_ACTIVE = 0.8  # steps. Where no component passes this, turning them changes nothing.
_TRIED_FIRST, _TRIED_EVERY = 6, 3  # at fast effort, the other components take a neighbour's context class


class Probe(Estimator):
    """It observes as many components as are of use, and trusts the KLT for what it does not see."""

    def __init__(self, transform: ForwardTransform, space: Workspace) -> None:
        segment, self.transform, self._space = transform.segment, transform, space
        blocks = segment.effort.probe_blocks // (1 if len(segment.strips) > 2 else 2)
        self._region = Region(
            transform.filled, segment.spread_blocks(blocks, transform.fold, transform.fit.anomalies), 0
        )
        super().__init__(
            transform, transform.fit.klt, Observations([self._region], [], 0, space, "probe"), np.zeros(0)
        )
        self.most = len(self.klt.variances)

    def _observe(self, count: int, step: float) -> None:
        if count > self.observations.count:
            klt, count = self.klt, min(whole_panels(count + _SPARE), self.most)
            observations = Observations([self._region], [], count, self._space, "probe")
            forward = Forward.of(klt.vectors[:, :count], klt.mean, klt.scales, self.segment.grid.bias)
            self.transform.observe(self._region, forward, self.transform.model.stages, observations)
            self._use(observations, bits_of_rows(klt.round(step, self.pixels, count)[2]))

    def at(self, step: float, most: int | None = None, rounding: float = ROUNDING) -> Estimate:
        """Without `most`, it looks at more components for as long as the last of them are of use."""
        plain = step * self.effort.step_factor
        count = int((self.klt.variances > _USEFUL * plain**2).sum()) + 2 * LOOKAHEAD if most is None else most
        while True:
            self._observe(count := min(count, self.most), plain)
            count = (
                self.observations.count
                if most is None and count + 2 * _SPARE >= self.observations.count
                else count
            )
            estimate = self._estimate(
                step, totals := self._tally(step, count, rounding), np.zeros(totals.shape[1])
            )
            last = estimate.gains[-1] - estimate.gains[-1 - min(LOOKAHEAD, count)]
            if (
                most is not None
                or count == self.most
                or last <= self.effort.indifference * estimate.error[-1]
            ):
                return estimate
            count += count // 4 + LOOKAHEAD

    def _unseen(self, energies: np.ndarray, missed: float) -> tuple[np.ndarray, float, np.ndarray]:
        expected, later = np.split(self.pixels * self.klt.all_variances, [len(energies)])
        return expected, later.sum(), _UNSEEN_GAIN * np.maximum(expected - _SEEN * energies, 0)

    def choose(self, step: float, count: int) -> tuple[Klt, Basis, np.ndarray]:
        """The KLT turned towards sparse observations, so many components of it rounded, and their classes."""
        self._observe(count, step)
        effort, values = self.effort, self.observations.values
        rotation = self._sparse_rotation(step * effort.step_factor, min(count, effort.turned))
        turned = self._space.array(
            "turned", (min(effort.class_groups, len(values)), count, *values.shape[2:])
        )
        turned[:] = values[: len(turned), :count]
        klt, first = self.klt.turned(rotation), turned[:, : len(rotation), :BLOCK]
        first[:] = (rotation @ first.reshape(len(turned), len(rotation), BLOCK * LANES)).reshape(first.shape)
        rounded = klt.round(_ROUNDED_FOR * step * effort.step_factor, self.pixels, count)
        basis = Basis(
            self.segment.grid, *rounded, (Quantiser(count),), effort.trellis, scale_codes=klt.scale_codes
        )
        return klt, basis, self._choose_classes(turned, step)

    def _sparse_rotation(self, step: float, count: int) -> np.ndarray:
        """A component of rare materials, which the probe hardly sees, stays as it is."""
        rotation, most = np.eye(count, dtype=np.float32), self.effort.turn_samples
        values = (
            self.observations.values[:, :count, :BLOCK]
            .swapaxes(0, 1)
            .reshape(count, self._groups * BLOCK * LANES)
        )
        expected = self.klt.variances[:count] * self.observations.pixels.sum()
        seen = np.flatnonzero(np.einsum("kn,kn->k", values, values) > _RARE * expected)
        if len(seen) < 2:
            return rotation
        active = np.flatnonzero(np.abs(values[1:]).max(0) > _ACTIVE * step)
        if len(active) > most:
            active = active[np.arange(most) * len(active) // most]
        chosen = np.zeros((len(seen), len(active) + -len(active) % LANES), np.float32)
        chosen[:, : len(active)] = (values.take(active, 1)[seen] * np.float32(1 / step)).clip(-(2**20), 2**20)
        turns = np.eye(len(seen), len(seen) + -len(seen) % LANES, dtype=np.float32)
        sparsify(chosen, turns, self.effort.sweeps, _TURNED_REACH)
        busiest = np.argsort(-np.log1p(np.square(chosen)).sum(1), kind="stable")
        rotation[np.ix_(seen, seen)] = turns[busiest, : len(seen)]
        return rotation

    def _choose_classes(self, values: np.ndarray, step: float) -> np.ndarray:
        """Each component's cheapest."""
        every, model = np.arange(values.shape[1]), self.transform.model
        tried = every[(every < _TRIED_FIRST) | (every % _TRIED_EVERY == 0) | self.effort.searches]
        bits, levels = (
            np.zeros((len(model.contexts.weights), len(tried))),
            Levels(every * 0, model, self._space),
        )
        for own, blocks in zip(values, self.observations.blocks, strict=False):
            coding = Coding(blocks, BLOCK, self.effort.trellis)
            levels.quantise(coding, step, own, True)
            bits += levels.bits_by_class(coding, tried)
        return np.asarray(bits.argmin(0)[np.searchsorted(tried, every, "right") - 1])
