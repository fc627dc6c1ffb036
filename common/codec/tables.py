"""A model's frequencies as the coder's tables. Frequencies are (..., token), and 0 after the escape."""

import numpy as np

from ..kernels.observations import bounded_contexts, inner_shift
from ..kernels.rans import CELL_STARTS, CELLS, CONTEXTS, PRECISION, TOKENS, TOTAL, Tables

_TOKENS = np.arange(TOKENS)


def tables_of(frequencies: np.ndarray) -> Tables:
    frequencies = frequencies.reshape(-1, TOKENS).astype(np.int64)
    ends = frequencies.cumsum(1)
    entries = ends - frequencies | frequencies - 1 << PRECISION | _TOKENS << 24
    tokens = np.minimum(_TOKENS, (frequencies > 0).sum(1, keepdims=True) - 1)
    by_token = np.take_along_axis(entries, tokens, 1).astype(np.int32).ravel()
    return Tables(by_token, np.repeat(by_token, np.diff(_cell_of(ends), prepend=0).ravel()))


def _cell_of(slot: np.ndarray) -> np.ndarray:
    return np.maximum(slot + 8 >> 4, slot - (TOTAL - CELLS))


def fits_cells(frequencies: np.ndarray) -> bool:
    ends = frequencies.cumsum(-1)
    return bool((ends[..., -1] == TOTAL).all() and np.isin(ends, CELL_STARTS).all())


def frequencies_of(weights: np.ndarray, escapes: np.ndarray) -> np.ndarray:
    """In proportion to whole-numbered weights, as far as the cells allow. Each token gets at least one."""
    escapes = escapes[..., None]
    ends = np.where(escapes >= _TOKENS, weights, 0).cumsum(-1)
    cells = _cell_of((2 * TOTAL * ends // ends[..., -1:] + 1) // 2)
    cells = np.maximum.accumulate(np.maximum(cells - _TOKENS, 1), -1) + _TOKENS
    return np.diff(CELL_STARTS[np.minimum(cells, CELLS - np.maximum(escapes - _TOKENS, 0))], prepend=0)


def bounded_frequencies(families: np.ndarray, ratio: int, rounding: int) -> np.ndarray:
    """For levels that the layer before made 0: each table cut off after the tokens that can occur.

    One more table in each family is for the places of the other levels, of which lower are likelier.
    """
    contexts, inner = np.arange(bounded_contexts(ratio)), (ratio - 1 >> inner_shift(ratio)) + 1
    shifts = np.maximum(contexts - (CONTEXTS - 4) >> 2, 0)
    tables = families.reshape(-1, CONTEXTS, TOKENS)[:, contexts - 4 * shifts].astype(np.int64)
    tables = np.hstack([tables, np.tile(np.maximum(3 * inner - _TOKENS, 1), (len(tables), 1, 1))])
    counts = np.append((2 * (ratio - rounding - 1) >> shifts) + 1, inner)
    return frequencies_of(
        np.where(counts[:, None] > _TOKENS, tables, 0), np.minimum(counts, (tables > 0).sum(2) - 1)
    )
