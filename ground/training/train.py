"""From scenes to a model."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from ...common.codec.blocks import SIDE
from ...common.codec.model import Model
from ...common.errors import InputError, OptionError
from ...common.fidelity import Fidelity
from ...common.kernels.projection import BLOCK, Stages
from .dataset import Region, band_examples, component_examples, vectors_of
from .entropy import ROUNDS, TRELLIS_ROUNDS, fit_model
from .tipml import IMPROVED, Learned, tipml
from .transform import by_energy, dense, descend, principal, separable

METHODS = ("tipml", "pca")
PATTERNS = ("auto", "only", "none")
IMITATION_ROUNDS = 50
DESCENT_ROUNDS = 7000

# Opens a step of the work, given its name and its rounds, and gives a function to tell of rounds done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


def unwatched(name: str, rounds: int) -> AbstractContextManager[Callable[[int], None]]:
    return nullcontext(lambda done: None)


@dataclass(frozen=True)
class TrainingOptions:
    """What the user asks of the training."""

    method: str = "tipml"
    sampling_rate: float | None = None  # trains on raw bands. None trains on decorrelated planes.
    seed: int = 0
    pattern: str = "auto"  # keeps the detector's where it pays. "only" also keeps the shipped U.

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise OptionError(f"the method must be {' or '.join(METHODS)}, and {self.method!r} was given")
        if self.pattern not in PATTERNS:
            raise OptionError(f"the pattern must be {' or '.join(PATTERNS)}, and {self.pattern!r} was given")
        if self.pattern == "only" and self.sampling_rate:
            raise OptionError("a sampling rate codes raw bands, and so uses no pattern")
        Fidelity.of(sampling_rate=self.sampling_rate)


def train(regions: Sequence[Region], options: TrainingOptions, progress: Progress = unwatched) -> Model:
    """The same regions and options give the same model on one kind of processor, whatever its cores."""
    random = np.random.default_rng(options.seed)
    with threadpool_limits(1):
        examples = (band_examples if options.sampling_rate else component_examples)(regions, random)
        if not examples:
            raise InputError(f"training needs {SIDE} x {SIDE} pixels that vary and hold data, and found none")
        stages = _fit_stages(vectors_of(examples), options, random, progress)
        with progress("fitting the entropy tables", ROUNDS + TRELLIS_ROUNDS) as advance:
            return fit_model(stages, examples, advance)


def _fit_stages(
    vectors: np.ndarray, options: TrainingOptions, random: np.random.Generator, progress: Progress
) -> Stages:
    if options.method == "pca":
        return dense(principal(vectors))
    kept = max(round((options.sampling_rate or 0.5) * BLOCK), 1)
    with progress("learning U with TIPML", IMPROVED.rounds) as advance:
        learned = tipml(vectors, kept, random, advance=advance)
    if options.sampling_rate:
        return dense(learned.rows)
    with progress("turning U towards fewer bytes", IMITATION_ROUNDS + DESCENT_ROUNDS) as advance:
        start = stages_like(learned, random, advance)
        return by_energy(descend(start, vectors, DESCENT_ROUNDS, random, advance), vectors)


def stages_like(learned: Learned, random: np.random.Generator, advance: Callable[[int], None]) -> Stages:
    """Stages fitted to TIPML's dense U, by descent on vectors whose independent sources are its rows."""
    sources = random.laplace(size=(BLOCK, 16384)) * (learned.values / np.median(learned.values))[:, None]
    vectors = (learned.rows.T @ sources).astype(np.float32)
    return descend(separable(), vectors, IMITATION_ROUNDS, random, advance)
