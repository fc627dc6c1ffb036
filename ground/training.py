"""From scenes to a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from ..common.errors import OptionError
from ..common.fidelity import Fidelity
from ..common.kernels.projection import BLOCK, Stages
from ..common.model import Model
from ..common.scene import Scene
from .contexts import fit_model
from .examples import band_examples, component_examples, vectors_of
from .projections import by_energy, dense, descend, imitate, local, principal
from .tipml import tipml

METHODS = ("tipml", "pca")


@dataclass(frozen=True)
class Course:
    """What the user asks of the training."""

    method: str = "tipml"
    sampling_rate: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise OptionError(f"the method must be {' or '.join(METHODS)}, and {self.method!r} was given")
        Fidelity.of(sampling_rate=self.sampling_rate)


def train(scenes: Sequence[Scene], course: Course, tick: Callable[[], None] = lambda: None) -> Model:
    random = np.random.default_rng(course.seed)
    with threadpool_limits(1):
        examples = (band_examples if course.sampling_rate else component_examples)(scenes, random)
        return fit_model(_fit_stages(vectors_of(examples), course, random, tick), examples, tick)


def _fit_stages(
    vectors: np.ndarray, course: Course, random: np.random.Generator, tick: Callable[[], None]
) -> Stages:
    if course.method == "pca":
        return dense(principal(vectors))
    learned = tipml(vectors, max(round((course.sampling_rate or 0.5) * BLOCK), 1), random, tick=tick)
    if course.sampling_rate:
        return dense(learned.rows)
    start = descend(local(), imitate(learned.rows, learned.values, random), 200, random, tick)
    return by_energy(descend(start, vectors, 4000, random, tick), vectors)
