"""A measured cube that steers the estimate: its spectra, and the frame's exposure against it."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ...common.camera.bands import BANDS
from ...common.errors import InputError
from .diffusion.scenery import Moments, gain_of
from .encodings import Encoding
from .frames import Frame
from .imaging.visible import Visible

Offset = tuple[int, int]  # the cube's line and sample at the frame's first pixel
MIN_OVERLAP = 64
_REACH = 256  # pixels around the frame, whose spectra count too
_KEPT = 1 << 15  # pixels, and up to twice as many
_STRIP_VALUES = 1 << 22
_LEAST_LIKENESS = 0.5
_CENTRES = 64
_log = logging.getLogger(__name__)


class GuideError(InputError):
    """A cube cannot guide this frame."""


@dataclass(frozen=True)
class Guide:
    spectra: np.ndarray  # (n, 31), in the cube's units
    response: np.ndarray  # (3, 31), from those units to the frame's light
    overlap: int  # pixels

    @classmethod
    def fit(
        cls, cube: Visible, offset: Offset, frame: Frame, response: np.ndarray, encoding: Encoding
    ) -> "Guide":
        """Each channel gets its own exposure, since the frame's white balance is unknown too."""
        pairs, overlap = _thinned(_pairs(cube, offset, frame), BANDS + 3)
        if overlap < MIN_OVERLAP:
            raise InputError(
                f"the guide ({cube.shape[0]:,} lines of {cube.shape[1]:,} samples) and the frame"
                f" ({frame.shape[0]:,} of {frame.shape[1]:,}, at offset {offset[0]},{offset[1]}) overlap in"
                f" {overlap} pixels that have data and are not clipped. Its exposure takes {MIN_OVERLAP}."
            )
        expected, seen = pairs[:, :BANDS] @ response.T, encoding.decode(pairs[:, BANDS:])
        if not ((expected.mean(axis=0) > 0).all() and (seen.mean(axis=0) > 0).all()):
            raise InputError("the guide or the frame is black where they overlap, so no exposure fits")
        both = Moments.of(np.stack([expected.sum(axis=1), seen.sum(axis=1)], axis=1)).covariance
        if both[0, 1] < _LEAST_LIKENESS * np.sqrt(both[0, 0] * both[1, 1]):
            _log.warning("the frame does not look like the guide where they overlap. Is the offset right?")
        around = (
            spectra[~np.isnan(spectra[:, :, 0])] for _, _, spectra in _strips(cube, offset, frame, _REACH)
        )
        exposures = seen.mean(axis=0) / expected.mean(axis=0)
        return cls(_thinned(around, BANDS)[0], exposures[:, None] * response, overlap)


def _strips(
    cube: Visible, offset: Offset, frame: Frame, reach: int
) -> Iterator[tuple[slice, slice, np.ndarray]]:
    """The cube under the frame and `reach` beyond, with the frame's lines and samples there."""
    lines, samples = (
        range(max(at - reach, 0), min(at + size + reach, limit))
        for at, size, limit in zip(offset, frame.shape, cube.shape, strict=True)
    )
    height = max(_STRIP_VALUES // (cube.shape[1] * cube.scene.cube.shape[2]), 1)
    for top in lines[::height] if samples else ():
        bottom = min(top + height, lines.stop)
        yield (
            slice(top - offset[0], bottom - offset[0]),
            slice(samples.start - offset[1], samples.stop - offset[1]),
            cube.read(slice(top, bottom), slice(samples.start, samples.stop)),
        )


def _pairs(cube: Visible, offset: Offset, frame: Frame) -> Iterator[np.ndarray]:
    for lines, samples, spectra in _strips(cube, offset, frame, 0):
        values = frame.values(lines, samples)
        clipped = (values == 1).any(axis=2) | (values == 0).all(axis=2)
        usable = ~(np.isnan(spectra[:, :, 0]) | clipped | frame.blanks(lines, samples))
        yield np.concatenate([spectra[usable], values[usable]], axis=1)


def _thinned(pieces: Iterator[np.ndarray], width: int) -> tuple[np.ndarray, int]:
    """A bounded random share of the rows, and how many there were."""
    random, kept, share, count = np.random.default_rng(0), [np.empty((0, width))], 1.0, 0
    for rows in pieces:
        kept.append(rows[random.random(len(rows)) < share])
        count += len(rows)
        while share * count > 2 * _KEPT:
            kept, share = [each[random.random(len(each)) < 0.5] for each in kept], share / 2
    return np.concatenate(kept), count


class Bend:
    """What a Gaussian misses of the guide's spectra, such as the red edge of only the green pixels.

    It is a function of the colour that the camera cannot see, so adding it keeps the frame explained.
    """

    def __init__(self, guide: Guide, spectra: Moments, noise: float) -> None:
        self._response = guide.response
        colours, random = guide.spectra @ guide.response.T, np.random.default_rng(0)
        missed = guide.spectra - spectra.mean
        missed -= missed @ guide.response.T @ gain_of(spectra, guide.response).T
        spread = guide.response @ spectra.covariance @ guide.response.T + noise**2 * np.eye(3)
        self._whitening = np.linalg.cholesky(np.linalg.inv(spread))
        self._centres = _far_apart(colours @ self._whitening, random)
        nearness = self._nearness(colours + noise / 2 * random.normal(size=colours.shape))
        ridge = (0.01 * len(colours) / _CENTRES + 1) * np.eye(len(self._centres))
        self._shifts = np.linalg.solve(nearness.T @ nearness + ridge, nearness.T @ missed)

    def __call__(self, spectra: np.ndarray) -> np.ndarray:
        shifts = self._nearness(spectra.reshape(-1, BANDS) @ self._response.T) @ self._shifts
        return spectra + shifts.reshape(spectra.shape)

    def _nearness(self, colours: np.ndarray) -> np.ndarray:
        """It fades far from the guide's colours, where the Gaussian is all that is known."""
        weights = np.exp(-2 * cdist(colours @ self._whitening, self._centres, "sqeuclidean"))
        return weights / (weights.sum(axis=1, keepdims=True) + 0.01)


def _far_apart(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The seeding of k-means++, which stops early if the points have few values."""
    chosen: list[np.ndarray] = []
    distances = np.full(len(points), 1e6)
    while len(chosen) < _CENTRES and distances.any():
        chosen.append(random.choice(points, p=distances / distances.sum()))
        distances = np.minimum(distances, np.square(points - chosen[-1]).sum(axis=1))
    return np.array(chosen)
