"""From a strip's samples to its observations."""

import numpy as np

from ...common.codec.basis import Basis
from ...common.codec.workspace import Workspace, whole_panels
from ...common.kernels.products import COMPONENT_PITCH
from ...common.kernels.projection import BLOCK, Stages, fill_holes, project
from ...common.kernels.simd.vectors import LANES
from ...common.kernels.spectral import Forward, analyse
from .segment import Segment, Strip


class ForwardTransform:
    """y = Ux of a strip's components, a group at a time."""

    def __init__(self, segment: Segment, strip: Strip, stages: Stages, fold: bool, space: Workspace) -> None:
        self.filled, self.groups = segment.filled(strip), strip.groups(fold)
        self.samples, self.places = segment.grid.samples(self.filled, False), self.groups.places(self.filled)
        self._stages, self._space = stages, space

    def _fill(self, group: int, forward: Forward, target: np.ndarray, count: int) -> np.ndarray:
        """Gives the group's energy about 0, about the centre, and in the components."""
        places, space = self.places[group], self._space
        energies = analyse(self.samples, places, forward, *space.for_analysis(len(forward.centre)), target)
        if self.groups.counts[group] < BLOCK * self.groups.blocks[group]:
            fill_holes(places, target[:count], space.spare)
        project(self._stages, target[:count], space.spare)
        return np.array(energies)

    def observe(self, group: int, basis: Basis) -> tuple[np.ndarray, float, float]:
        """Gives the observations, the group's energy, and how much of it the basis misses."""
        target = self._space.components(basis.count)
        power, centred, kept = self._fill(group, basis.forward, target, basis.count)
        return target[: basis.count], power, centred - kept


class CachedTransform(ForwardTransform):
    """An observer that keeps every group, and can be asked for more components or fewer."""

    def __init__(self, segment: Segment, strip: Strip, stages: Stages, fold: bool, space: Workspace) -> None:
        super().__init__(segment, strip, stages, fold, space)
        shape = (len(self.groups.blocks), whole_panels(self.filled.shape[2]), COMPONENT_PITCH, LANES)
        self.observations = space.array("recorded", shape)
        self._energies = np.zeros((len(self.observations), 3))
        self.count = 0

    def extend(self, basis: Basis) -> None:
        """The basis has to start with the components so far, which fill whole panels."""
        first, forward = self.count, Forward.of(basis.vectors[:, self.count :], basis.centre, basis.grid.bias)
        for group, (target, energies) in enumerate(zip(self.observations, self._energies, strict=True)):
            before = energies[2] if first else 0
            energies[:] = self._fill(group, forward, target[first:], basis.count - first)
            energies[2] += before
        self.count = basis.count

    def observe(self, group: int, basis: Basis) -> tuple[np.ndarray, float, float]:
        power, centred, kept = self._energies[group]
        unused = self.observations[group, basis.count : self.count, :BLOCK].reshape(-1, BLOCK * LANES)
        missed = centred - kept + np.einsum("ij,ij->i", unused, unused).sum(dtype=np.float64)
        return self.observations[group, : basis.count], power, missed
