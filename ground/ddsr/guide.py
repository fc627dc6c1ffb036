"""A measured cube that steers the estimate: where the frame lies on it, its spectra, and the exposure."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.ndimage import uniform_filter

from ...common.camera.bands import BANDS
from ...common.camera.placement import Placement
from ...common.errors import InputError
from .diffusion.scenery import Moments
from .encodings import Encoding
from .frames import Frame
from .imaging.footprints import Footprints, Window, slices, window_under
from .imaging.regression import high_pass
from .imaging.visible import Visible
from .registration import MIN_OVERLAP, register

FINER = 1.2  # the scale from which a frame has detail that its cube lacks
_REACH = 256  # of the cube's pixels around the frame, whose spectra count too
_KEPT = 1 << 15  # pixels, and up to twice as many
_PATCH = 64  # of the cube's pixels, along a side
_PATCHES = 24  # with data, from which the exposure is fitted
_JPEG_CELL = 8  # of the frame's pixels, over which its errors of colour even out
_MIXING_GAIN = 2.0  # in variance, by which mixing the channels must beat an exposure for each
_MIXING_RIDGE = 1e-3  # of the colours' variance: a colour that varies less keeps its plain exposure
_WORST_MIXING = 30.0  # condition number, beyond which the frame has hardly any colour


class GuideError(InputError):
    """A cube cannot guide this frame."""


@dataclass(frozen=True)
class Guide:
    """The frame's light is response @ spectrum + dark, for a spectrum in the cube's units."""

    cube: Visible
    placement: Placement
    spectra: np.ndarray  # (n, 31), under and around the frame
    detail: np.ndarray  # (31, 31), the covariance of how they differ from their neighbours
    response: np.ndarray  # (3, 31)
    dark: np.ndarray  # (3,)
    misfit: np.ndarray  # (3, 3), the covariance of what that misses, over areas too large for JPEG's errors

    @property
    def is_coarser(self) -> bool:
        return self.placement.scale >= FINER

    @classmethod
    def find(
        cls, cube: Visible, guess: Placement, frame: Frame, response: np.ndarray, encoding: Encoding
    ) -> "Guide":
        return cls.at(cube, register(cube, frame, response, encoding, guess), frame, response, encoding)

    @classmethod
    def at(
        cls, cube: Visible, placement: Placement, frame: Frame, response: np.ndarray, encoding: Encoding
    ) -> "Guide":
        """For a placement that is known."""
        pairs, details = [np.empty((0, 6))], [np.zeros((1, BANDS))]
        for window in patches(placement, frame, cube):
            spectra = cube.read(*slices(window))
            if len(rows := _pairs(spectra @ response.T, window, placement, frame, encoding)):
                known = ~np.isnan(spectra[:, :, 0])
                pairs.append(rows)
                details.append(high_pass(spectra, known)[known])
            if len(pairs) > _PATCHES:
                break
        expected, seen = np.hsplit(np.concatenate(pairs), 2)
        if len(seen) < MIN_OVERLAP:
            raise InputError(
                f"it and the frame overlap in {len(seen)} pixels that have data and are not clipped."
                f" Its exposure takes {MIN_OVERLAP}."
            )
        mixing, dark = _exposure(expected, seen)
        around = window_under(placement.to_cube, frame.window, cube.shape, _REACH)
        misfit = Moments.of(seen - expected @ mixing.T).covariance
        detail = Moments.of(np.concatenate(details)).covariance
        return cls(
            cube, placement, _thinned(cube.spectra_in(around)), detail, mixing @ response, dark, misfit
        )


def patches(placement: Placement, frame: Frame, cube: Visible) -> Iterator[Window]:
    """Squares of the cube under the frame, in random order, so that any first few are a fair sample."""
    lines, samples = window_under(placement.to_cube, frame.window, cube.shape)
    corners = [*product(range(0, len(lines), _PATCH), range(0, len(samples), _PATCH))]
    for top, left in np.random.default_rng(0).permutation(corners):
        yield lines[top : top + _PATCH], samples[left : left + _PATCH]


def _pairs(
    colours: np.ndarray, window: Window, placement: Placement, frame: Frame, encoding: Encoding
) -> np.ndarray:
    """(n, 6): the cube's colour and the frame's, around each pixel that both have seen well."""
    fine = window_under(placement.to_frame, window, frame.shape)
    known = ~np.isnan(colours[:, :, 0])
    if not (all(fine) and known.any()):
        return np.empty((0, 6))
    values = frame.values(*slices(fine))
    clipped = (values == 1).any(axis=2) | (values == 0).all(axis=2)
    footprints = Footprints(placement, fine, ~(clipped | frame.blanks(*slices(fine))), window, known)
    both = np.dstack([colours, footprints.average(encoding.decode(values)), np.ones(known.shape)])
    both[~footprints.whole] = 0
    both = uniform_filter(both, max(round(_JPEG_CELL / placement.scale), 1), axes=(0, 1))[footprints.whole]
    return both[:, :6] / both[:, 6:]


def _exposure(expected: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The matrix and the dark level that take the one to the other.

    Each channel gets its own exposure, since the white balance is unknown too. A response that is not quite
    the camera's, raw counts or reflectance call for more, which is taken only where it clearly fits better.
    """
    both = Moments.of(np.hstack([expected, seen]))
    (before, after), (own, shared) = np.split(both.mean, 2), np.hsplit(both.covariance[:3], 2)
    if not (np.trace(own) > 0 and (np.diag(shared) > 0).all()):
        raise InputError("a channel of the frame does not follow its light, so no exposure fits")
    ridge = _MIXING_RIDGE * np.trace(own) * np.eye(3)
    mixing = np.linalg.solve(own + ridge, shared + ridge * np.diag(shared) / np.diag(own)).T
    if np.linalg.cond(mixing / np.linalg.norm(mixing, axis=1, keepdims=True)) > _WORST_MIXING:
        mixing = np.diag(np.diag(shared) / np.diag(own))
    dark = after - mixing @ before
    if (both.mean > 0).all():
        plain = np.square(seen - expected * after / before).mean()
        if plain < _MIXING_GAIN * np.square(seen - expected @ mixing.T - dark).mean():
            return np.diag(after / before), np.zeros(3)
    return mixing, dark


def _thinned(pieces: Iterator[np.ndarray]) -> np.ndarray:
    """A bounded random share of the rows."""
    random, kept, share, count = np.random.default_rng(0), [np.empty((0, BANDS))], 1.0, 0
    for rows in pieces:
        kept.append(rows[random.random(len(rows)) < share])
        count += len(rows)
        while share * count > 2 * _KEPT:
            kept, share = [each[random.random(len(each)) < 0.5] for each in kept], share / 2
    return np.concatenate(kept)
