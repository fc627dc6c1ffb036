"""Sparse codes on a dictionary: OMP finds them, and K-SVD fits the atoms to them.

A dictionary has an atom in each column, vectors are rows, and codes are (vector, atom).
"""

import numpy as np

from ...common.kernels.simd.jit import inline, kernel
from ...common.kernels.simd.memory import load, store
from ...common.kernels.simd.vectors import LANES, cast, fma, total

_DEPENDENT = 1e-9  # of an atom's squared length: with less left, the chosen atoms already span it


def pursue(dictionary: np.ndarray, vectors: np.ndarray, sparsity: int) -> np.ndarray:
    """Batch OMP: codes of at most `sparsity` atoms each. The atoms are a multiple of 16."""
    lengths = np.maximum(np.linalg.norm(dictionary, axis=0), 1e-6).astype(np.float64)
    atoms, sparsity = dictionary / lengths, min(sparsity, *dictionary.shape)
    codes, axes = vectors @ atoms, np.empty((sparsity, len(lengths)))
    _pursue(_lanes(atoms.T @ atoms), _lanes(codes), _lanes(axes), np.empty(sparsity, int), np.empty(sparsity))
    return codes / lengths


def update_atoms(
    dictionary: np.ndarray, codes: np.ndarray, vectors: np.ndarray, powers: int
) -> tuple[np.ndarray, np.ndarray]:
    """The dictionary and the codes after a sweep of K-SVD. Each rank-1 SVD takes `powers` power steps."""
    atoms, weights = (np.array(array.T, np.float32, order="C") for array in (dictionary, codes))
    rest = _lanes(np.ascontiguousarray(vectors - weights.T @ atoms, np.float32))
    _update_atoms(_lanes(atoms), weights, rest, np.empty_like(rest[0]), np.empty(len(rest), int), powers)
    return atoms.T.astype(np.float64), weights.T


def _lanes(rows: np.ndarray) -> np.ndarray:
    return rows.reshape(len(rows), -1, LANES)


@inline
def _add(target: np.ndarray, weight: float, source: np.ndarray) -> None:
    for row in range(len(target)):
        store(fma(load(source, row), weight, load(target, row)), target, row)


@inline
def _dot(one: np.ndarray, other: np.ndarray) -> float:
    summed = cast(0, np.float32)
    for row in range(len(one)):
        summed = fma(load(one, row), load(other, row), summed)
    return total(summed)


@inline
def _largest(values: np.ndarray) -> int:
    pick, best = 0, 0.0
    for at, value in enumerate(values.flat):
        if abs(value) > best:
            pick, best = at, abs(value)
    return pick


@kernel
def _pursue(
    gram: np.ndarray, codes: np.ndarray, axes: np.ndarray, picks: np.ndarray, parts: np.ndarray
) -> None:
    """Turn correlations into codes. `axes` holds every atom along each orthogonalised chosen one."""
    for vector in range(len(codes)):
        code, count = codes[vector], 0
        while count < len(picks):
            pick, axis = _largest(code), axes[count]
            axis[:] = 0
            _add(axis, 1.0, gram[pick])
            for i in range(count):
                _add(axis, -axes[i].flat[pick] / axes[i].flat[picks[i]], axes[i])
            if code.flat[pick] == 0 or axis.flat[pick] < _DEPENDENT:
                break
            picks[count], parts[count] = pick, code.flat[pick]
            _add(code, -parts[count] / axis.flat[pick], axis)
            count += 1
        code[:] = 0
        for i in range(count - 1, -1, -1):
            for later in picks[i + 1 : count]:
                parts[i] -= axes[i].flat[later] * code.flat[later]
            code.flat[picks[i]] = parts[i] / axes[i].flat[picks[i]]


@kernel
def _update_atoms(
    atoms: np.ndarray,
    weights: np.ndarray,
    rest: np.ndarray,
    spare: np.ndarray,
    users: np.ndarray,
    powers: int,
) -> None:
    for j in range(len(atoms)):
        atom, own, count = atoms[j], weights[j], 0
        for vector in range(len(own)):
            if own[vector] != 0:
                _add(rest[vector], own[vector], atom)
                users[count], count = vector, count + 1
        for _ in range(powers):
            spare[:] = 0
            for vector in users[:count]:
                _add(spare, own[vector], rest[vector])
            length = np.sqrt(_dot(spare, spare))
            if length > 0:
                atom[:] = 0
                _add(atom, np.float32(1) / length, spare)
            for vector in users[:count]:
                own[vector] = _dot(rest[vector], atom)
        for vector in users[:count]:
            _add(rest[vector], -own[vector], atom)
