"""Orthogonal matching pursuit, for many vectors on one dictionary."""

import numpy as np

from ..common.kernels.jit import kernel

_DEPENDENT = 1e-9  # of an atom's squared length: with less left, the chosen atoms already span it


def pursue(dictionary: np.ndarray, vectors: np.ndarray, sparsity: int) -> np.ndarray:
    """(vector, atom): at most `sparsity` coefficients for each row of `vectors`. Atoms are columns."""
    lengths = np.maximum(np.linalg.norm(dictionary, axis=0), 1e-6).astype(np.float64)
    atoms, sparsity = dictionary / lengths, min(sparsity, *dictionary.shape)
    codes = vectors @ atoms
    scratch = np.empty((sparsity, len(lengths))), np.empty(sparsity, np.int64), np.empty(sparsity)
    _pursue(atoms.T @ atoms, codes, *scratch)
    return codes / lengths


@kernel
def _pursue(
    gram: np.ndarray, codes: np.ndarray, axes: np.ndarray, picks: np.ndarray, parts: np.ndarray
) -> None:
    """Turn correlations into codes. `axes` holds all atoms along the orthonormalised chosen ones."""
    for code in codes:
        count = 0
        while count < len(picks):
            pick, best = 0, 0.0
            for atom in range(len(code)):
                if abs(code[atom]) > best:
                    pick, best = atom, abs(code[atom])
            axis = axes[count]
            for atom in range(len(code)):
                axis[atom] = gram[pick, atom]
            for earlier in axes[:count]:
                share = earlier[pick]
                for atom in range(len(code)):
                    axis[atom] -= share * earlier[atom]
            if best == 0 or axis[pick] < _DEPENDENT:
                break
            scale = 1 / np.sqrt(axis[pick])
            picks[count], part = pick, code[pick] * scale
            for atom in range(len(code)):
                axis[atom] *= scale
                code[atom] -= part * axis[atom]
            parts[count] = part
            count += 1
        code[:] = 0
        for i in range(count - 1, -1, -1):
            for later in range(i + 1, count):
                parts[i] -= axes[i, picks[later]] * code[picks[later]]
            code[picks[i]] = parts[i] / axes[i, picks[i]]
