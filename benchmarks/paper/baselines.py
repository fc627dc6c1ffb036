"""The iterative methods that the TIPML paper is measured against. Each rebuilds one band's blocks."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.ndimage
import scipy.stats
from sklearn.linear_model import orthogonal_mp_gram

from benchmarks.paper.split import blocks, cube_of
from cubelink.ground.training.sparse import pursue, update_atoms
from cubelink.ground.training.transform import dct, levelled


class Method(NamedTuple):
    rows: np.ndarray  # what is observed of each block
    rebuild: Callable[[np.ndarray], np.ndarray]  # from (block, observation) to (block, pixel)


class Coupled(NamedTuple):
    rows: np.ndarray
    low: np.ndarray  # the dictionary of the observations
    high: np.ndarray  # and that of the blocks, for the same codes


def linear(rows: np.ndarray) -> Method:
    rows = np.ascontiguousarray(rows, np.float32)
    return Method(rows, lambda observed: observed @ rows)


def gaussian_rows(kept: int) -> np.ndarray:
    return scipy.stats.ortho_group.rvs(256, random_state=0)[:kept]


def learn_dictionary(vectors: np.ndarray) -> np.ndarray:
    """K-SVD from the DCT: 30 sweeps, each over 4,096 shifted blocks with 12 atoms each."""
    data, dictionary, random = levelled(vectors).T, dct(16).T, np.random.default_rng(0)
    for _ in range(30):
        batch = data[random.integers(len(data), size=4096)]
        dictionary, _ = update_atoms(dictionary, pursue(dictionary, batch, 12), batch, 2)
    dictionary[:, 0] = 1 / 16  # exactly flat, as raw blocks are mostly their mean
    return dictionary


def _observed_atoms(rows: np.ndarray, dictionary: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The atoms as they are observed, at unit length, and the atoms that those stand for."""
    lengths = np.linalg.norm(rows @ dictionary, axis=0)
    return rows @ dictionary / lengths, dictionary / lengths


def couple(rows: np.ndarray, dictionary: np.ndarray, vectors: np.ndarray) -> Coupled:
    """CDL: in turns, the low dictionary codes what is observed, and the high one is fitted to those codes."""
    data = vectors[:, np.random.default_rng(0).integers(vectors.shape[1], size=8192)].T.astype(float)
    for _ in range(4):
        low, high = _observed_atoms(rows, dictionary)
        codes = pursue(low, data @ rows.T, len(rows) // 2)
        gram = codes.T @ codes
        damped = gram + np.median(gram.diagonal()) * 1e-2 * np.eye(len(gram))  # for the atoms of few users
        dictionary = high + np.linalg.solve(damped, codes.T @ (data - codes @ high.T)).T
    return Coupled(rows, low, dictionary)


def coupled_omp(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> Method:
    """CDL-OMP: scikit-learn's OMP on the low dictionary, and its codes on the high one."""
    gram, sparsity = low.T @ low, len(rows) // 2
    return Method(
        rows,
        lambda observed: (high @ orthogonal_mp_gram(gram, low.T @ observed.T, n_nonzero_coefs=sparsity)).T,
    )


def compiled_omp(rows: np.ndarray, low: np.ndarray, high: np.ndarray) -> Method:
    """The same on the numba kernel that training uses."""
    return Method(rows, lambda observed: pursue(low, observed, len(rows) // 2) @ high.T)


def stagewise_omp(rows: np.ndarray, dictionary: np.ndarray) -> Method:
    """StOMP: each of 10 stages takes the atoms that stand 2.5 times above the residual's noise."""
    low, high = _observed_atoms(rows, dictionary)

    def rebuild(observed: np.ndarray) -> np.ndarray:
        chosen = np.array([0])
        for _ in range(10):
            atoms, taken = low[:, chosen], chosen
            code = scipy.linalg.lstsq(atoms, observed, lapack_driver="gelsy", check_finite=False)[0]
            rest = observed - atoms @ code
            matches = np.abs(rest @ low)
            count = min((matches > 2.5 * np.sqrt(np.mean(rest**2))).sum(), len(rows) // 2 - len(chosen))
            if not count:
                break
            chosen = np.append(chosen, np.argsort(-matches)[:count])
        return high[:, taken] @ code

    return Method(rows, lambda observed: np.array([rebuild(own) for own in observed.astype(float)]))


def smoothed_landweber(rows: np.ndarray) -> Method:
    """DCT-SPL: smooth the band, and drop small DCT coefficients, each time keeping to what was observed."""
    rows, basis = rows.astype(np.float32), dct(16).astype(np.float32)
    flat = rows.sum(1)

    def wiener(band: np.ndarray) -> np.ndarray:
        # scipy's own pads with zeros, which would darken the edges of a band.
        mean = scipy.ndimage.uniform_filter(band, 3)
        variance = scipy.ndimage.uniform_filter(band * band, 3) - mean * mean
        return band - (band - mean) * (variance.mean() / np.maximum(variance, variance.mean()))

    def rebuild(observed: np.ndarray) -> np.ndarray:
        level = np.mean(observed @ flat) / (flat @ flat)
        observed = observed - level * flat
        vectors, change = observed @ rows, np.inf
        for _ in range(200):
            smooth = blocks(wiener(cube_of(vectors[None])[..., 0])[..., None])[0]
            sparse = (smooth + (observed - smooth @ rows.T) @ rows) @ basis.T
            sparse[np.abs(sparse) < np.median(np.abs(sparse)) / 0.6745] = 0
            fitted = sparse @ basis
            fitted += (observed - fitted @ rows.T) @ rows
            vectors, before, change = fitted, change, np.std(fitted - vectors)
            if change < 1e-3 * vectors.std() or abs(change - before) < 1e-3 * change:
                break
        return vectors + level

    return Method(rows, rebuild)
