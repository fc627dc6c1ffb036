"""Quantising and writing a group's observations, which encoding and training both do."""

import numpy as np

from ..kernels.observations import Coding, code_levels
from ..kernels.quantisers import coarsen, quantise, search_trellis
from ..kernels.rans import MAX_STEPS, Writer, count_bits
from ..kernels.rebuild import VALUE_UNIT, WEIGHT_UNIT, Components, unproject
from .model import Model
from .workspace import Workspace

_SEARCHES = 2  # of the trellis: the second has the contexts of the first


def rebuild_components(
    model: Model, coding: Coding, step: float, sides: np.ndarray, levels: np.ndarray, space: Workspace
) -> Components:
    floats = space.components(len(sides), "strong")
    pairs = space.array("weak", (len(floats) // 2, *floats.shape[1:]), np.int32)
    strong = unproject(
        model.projections(coding.rows)[1], coding, step, sides, levels, floats, pairs, space.spare
    )
    return Components(floats, pairs, strong, step * VALUE_UNIT * WEIGHT_UNIT)


class Levels:
    """A group's quantised observations in one layer."""

    def __init__(
        self, classes: np.ndarray, model: Model, space: Workspace, name: str = "observations"
    ) -> None:
        self.values = space.levels(len(classes), name)
        self.sides = classes.astype(np.uint8).repeat(2).reshape(-1, 2)
        self.errors = np.zeros((len(classes), 2))  # each component's energy and squared error
        self.ends = np.zeros(len(classes), np.int64)
        self._model, self._space = model, space

    def quantise(self, coding: Coding, step: float, observations: np.ndarray, thrifty: bool = False) -> None:
        state, model, space = (self.values, self.sides, self.errors), self._model, self._space
        quantise(
            coding._replace(trellis=False) if coding.trellis else coding,
            step,
            thrifty and not coding.trellis,
            observations,
            *state,
        )
        for _ in range(_SEARCHES if coding.trellis else 0):
            search_trellis(
                model.tables, model.contexts, coding, step, observations, *state, space.history, space.choices
            )

    def coarsen(
        self, coding: Coding, step: float, observations: np.ndarray, finer: Coding, levels: "Levels"
    ) -> None:
        coarsen(coding, step, finer, observations, levels.values, self.values, self.sides, self.errors)

    def write(self, coding: Coding, earlier: "Levels") -> Writer:
        model, space = self._model, self._space
        writer = space.writer(len(self.sides) * coding.rows * MAX_STEPS)
        code_levels(
            writer,
            *model.tables_for(coding),
            model.contexts,
            coding,
            self.sides,
            self.values,
            earlier.values,
            space.history,
            self.ends,
        )
        return writer

    def bits(self, coding: Coding) -> np.ndarray:
        """What each component takes, coded alone in one layer."""
        bits = np.empty(len(self.sides))
        count_bits(self.write(coding, self), self.ends, bits)
        return bits + 8 * self.sides.shape[1]

    def bits_by_class(self, coding: Coding, components: np.ndarray) -> np.ndarray:
        """(context class, component): what these components take, without the others."""
        some, bits = Levels(components, self._model, self._space, "some"), []
        self.values.take(components, 0, some.values, "clip")
        some.sides = self.sides[components]
        for context_class in range(len(self._model.contexts.weights)):
            some.sides[:, 1] = context_class
            bits.append(some.bits(coding))
        return np.array(bits)
