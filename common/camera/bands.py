"""The 31 bands from 400 to 700 nm, in which responses and estimates are given."""

from itertools import pairwise

import numpy as np

from ..errors import InputError

SPACING = 10.0
WAVELENGTHS = np.arange(400.0, 701.0, SPACING)
BANDS = len(WAVELENGTHS)
_WIDEST_GAP = 40.0  # nm: across more, a straight line is a guess


def resampling(wavelengths: np.ndarray) -> np.ndarray:
    """Weights (given, 31): each band is the mean over its 10 nm, or interpolated if the grid is coarser."""
    known, place, counts = np.unique(wavelengths, return_inverse=True, return_counts=True)
    inside = known[(known > WAVELENGTHS[0] - SPACING) & (known < WAVELENGTHS[-1] + SPACING)]
    step = np.median(np.diff(inside)) if len(inside) > 1 else SPACING
    # A given value already stands for its own step, so only the rest of the 10 nm is averaged over.
    offsets = np.linspace(-0.5, 0.5, 21) * max(SPACING - step, 0)
    at = np.interp(WAVELENGTHS[:, None] + offsets, known, np.arange(len(known)))
    below = np.floor(at).astype(int)
    band = np.broadcast_to(np.arange(BANDS)[:, None], at.shape)
    weights = np.zeros((len(known) + 1, BANDS))
    np.add.at(weights, (below, band), 1 - (at - below))
    np.add.at(weights, (below + 1, band), at - below)
    return weights[place] / counts[place, None] / len(offsets)


def check_cover(wavelengths: np.ndarray, slack: float = SPACING) -> None:
    """`slack` is what they may lack at either end, in nm."""
    known = np.unique(wavelengths)
    if known[0] > WAVELENGTHS[0] + slack or known[-1] < WAVELENGTHS[-1] - slack:
        first, last = WAVELENGTHS[0] + slack - SPACING, WAVELENGTHS[-1] - slack + SPACING
        raise InputError(
            f"its wavelengths run from {known[0]:g} to {known[-1]:g} nm, and {first:g} to {last:g} are needed"
        )
    for low, high in pairwise(known):
        if high - low > _WIDEST_GAP and high > WAVELENGTHS[0] + SPACING and low < WAVELENGTHS[-1] - SPACING:
            raise InputError(f"it has no wavelengths between {low:g} and {high:g} nm")
