"""TIPML, which learns U through a dictionary: Algorithm 1 of its paper, and our departures from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...common.codec.blocks import SIDE
from ...common.kernels.projection import BLOCK
from .sparse import pursue, update_atoms
from .transform import dct, levelled

_MEMORY = 0.85  # the weight that a round's codes keep in the next
_PATIENCE = 10  # rounds over which the energy share has to stand still
_PIXELS = np.arange(BLOCK).reshape(SIDE, SIDE)
_FLIPS = [_PIXELS[::down, ::across].ravel() for down in (1, -1) for across in (1, -1)]


@dataclass(frozen=True)
class Recipe:
    sparsity: int = 64  # K
    rounds: int = 60  # T
    t: int = BLOCK - 1
    r: float = 0.3
    threshold: float = 1.0  # the energy share that is enough
    # The rest are departures. docs/training.md has what each is worth.
    tolerance: float = 0.004  # a smaller change of the share also ends the training
    weighted: bool = True  # the SVD weighs the atoms by their codes
    undoes: bool = True  # the codes go back through Θ, so that it does not compound
    margin: int = 128  # rows of P beyond h
    levels: bool = True  # each vector counts alike
    flips: bool = True  # the codes stand for the flipped blocks too
    powers: int = 1  # steps towards each rank-1 SVD of K-SVD
    batch: int | None = 1536  # vectors drawn anew in each round; None is all of them


IMPROVED = Recipe()
PRINTED = Recipe(
    8,
    20,
    threshold=0.99,
    tolerance=0,
    weighted=False,
    undoes=False,
    margin=0,
    levels=False,
    flips=False,
    powers=8,
    batch=None,
)


class Learned(NamedTuple):
    rows: np.ndarray  # M transposed: U for any h is its first h rows
    values: np.ndarray  # singular values, one for each row
    shares: list[float]  # of the first h values in their sum, after each round


def theta(size: int, t: int, r: float) -> np.ndarray:
    """Equation 11: each of the last t atoms gives up a share r of itself for the first atom."""
    matrix, last = np.eye(size), np.arange(size - t, size)
    matrix[last, last] -= r
    matrix[0, last] += r
    return matrix


def tipml(
    vectors: np.ndarray,
    kept: int,
    random: np.random.Generator,
    recipe: Recipe = IMPROVED,
    start: np.ndarray | None = None,
    advance: Callable[[int], None] = lambda rounds: None,
) -> Learned:
    """From vectors of (pixel, vector), for h = `kept`. `start` is a dictionary in place of the DCT."""
    data = np.ascontiguousarray((levelled(vectors) if recipe.levels else vectors).T, np.float32)
    dictionary, transform = dct(SIDE).T if start is None else start, theta(BLOCK, recipe.t, recipe.r)

    def draw() -> np.ndarray:
        return data[random.integers(len(data), size=recipe.batch)] if recipe.batch else data

    def moments_of(factor: np.ndarray) -> np.ndarray:
        moments = factor @ factor.T
        return np.sum([moments[np.ix_(flip, flip)] for flip in _FLIPS], 0) if recipe.flips else moments

    moments, shares = moments_of(dictionary * np.linalg.norm(draw() @ dictionary, axis=0)), []
    while True:
        leaning = dictionary @ transform
        # The left singular vectors of D A are those of its moments, which add up over the rounds.
        left, values, _ = np.linalg.svd(moments if recipe.weighted else leaning)
        values = np.sqrt(values) if recipe.weighted else values
        shares.append(float(values[:kept].sum() / values.sum()))
        settled = len(shares) > _PATIENCE and np.ptp(shares[-_PATIENCE:]) < recipe.tolerance
        if shares[-1] > recipe.threshold or settled or len(shares) > recipe.rounds:
            return Learned(left.T, values, shares)
        rows, batch = left.T[: kept + recipe.margin], draw()
        codes = pursue(rows @ leaning, batch @ rows.T, recipe.sparsity)
        atoms, codes = (dictionary, codes @ transform.T) if recipe.undoes else (leaning, codes)
        dictionary, codes = update_atoms(atoms, codes, batch, recipe.powers)
        moments = _MEMORY * moments + moments_of(dictionary @ codes.T)
        advance(1)
