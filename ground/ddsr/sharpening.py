"""A cube at its frame's resolution, a tile and a few bands at a time.

DDSR gives the frame's colours with the cube as a second measurement. Each band then gets the detail that
those colours predict for it, and is corrected until it averages back to the cube.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.ndimage import distance_transform_edt

from .guide import Guide, patches
from .imaging.correlation import smoothed
from .imaging.footprints import Footprints, Window, slices, window_under, within
from .imaging.jpeg import TO_YCC
from .imaging.regression import REACH, Regression, high_pass
from .reconstruction import Reconstruction

_BANDS = 32  # at a time
_PATCHES = 16  # with data, from which the bands' statistics are taken
_LUMA = TO_YCC[:1].T.astype(np.float32)
_LUMA_SHARE = 0.75  # of the colours' detail that follows luma, which JPEG keeps best; the rest is DDSR's own
_CAUTION = 0.25  # the power of the share that the colours explain of a band, with which their detail counts
_SMOOTH_RATIO = (
    0.7  # of squared differences at one pixel and at two, below which a band is smooth; noise has 1
)
_MISSED_GAIN = 1.5  # variance within footprints, over that of the cube's finest detail, for each octave
_MISSED_REACH = 2.0  # of the cube's pixels, over which that is averaged


@dataclass(frozen=True)
class Piece:
    window: Window  # of the frame
    bands: slice | None  # None for the spread
    values: np.ndarray  # (lines, samples, bands), NaN where the cube or the frame has no data


class Sharpening:
    def __init__(self, job: Reconstruction, guide: Guide) -> None:
        self._job, self._guide, self._cube = job, guide, guide.cube
        count = guide.cube.scene.cube.shape[2]
        self.shape = (*job.frame.shape, count)
        self._runs = [slice(first, min(first + _BANDS, count)) for first in range(0, count, _BANDS)]
        colours = guide.response @ guide.detail @ guide.response.T
        self._by_luma = Regression.of(_LUMA.T @ colours @ _LUMA, _LUMA.T @ colours)
        self._survey()

    def pieces(self, progress: Callable[[int], None] = lambda pixels: None) -> Iterator[Piece]:
        for row in self._job.tiles():
            for tile in row:
                yield from self._tile(tile)
                progress(len(tile[0]) * len(tile[1]))

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        """The whole cube, and its spread."""
        cube, spread = np.empty(self.shape, np.float32), np.empty((*self.shape[:2], 1), np.float32)
        for piece in self.pieces():
            (cube if piece.bands else spread)[*slices(piece.window), piece.bands or slice(None)] = (
                piece.values
            )
        return cube, spread[:, :, 0]

    def _colours(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """The finest detail of the cube's colours, and where they are known."""
        colours = self._cube.read(*slices(window)) @ self._guide.response.T.astype(np.float32)
        known = ~np.isnan(colours[:, :, 0])
        return high_pass(colours, known), known

    def _survey(self) -> None:
        """What holds for the whole scene, so that tiles agree."""
        windows = patches(self._guide.placement, self._job.frame, self._cube)
        seen = ((window, *self._colours(window)) for window in windows)
        own, shared = np.zeros((3, 3)), np.zeros((3, self.shape[2]))
        power, differences, count = np.zeros(self.shape[2]), np.zeros((2, self.shape[2])), 0
        for window, colours, known in islice((each for each in seen if each[2].any()), _PATCHES):
            rows = colours[known].astype(np.float64)
            own, count = own + rows.T @ rows, count + len(rows)
            for run in self._runs:
                bands = _filled(self._cube.bands(window, run))
                fine = high_pass(bands, known)[known].astype(np.float64)
                shared[:, run] += rows.T @ fine
                power[run] += np.square(fine).sum(axis=0)
                differences[:, run] += _differences(bands, known)
        self._by_colour = Regression.of(own / count, shared / count)
        explained = (self._by_colour.slopes * shared).sum(axis=0)
        share = (explained / np.maximum(power, 1e-300)).clip(0, 1).astype(np.float32)
        self._trust = share**_CAUTION
        # What the colours leave of a noisy band is best taken as flat within each footprint.
        ratio = (differences[0] / np.maximum(differences[1], 1e-300)).astype(np.float32)
        self._roughness = (1 - share) * ((ratio - _SMOOTH_RATIO) / (1 - _SMOOTH_RATIO)).clip(0, 1)
        # An error in the frame's colours reaches these bands so much more than it does DDSR's 31.
        visible = np.diag(self._guide.detail).mean()
        self._error_gain = (self._trust**2 * explained).mean() / count / visible if visible else 0

    def _tile(self, tile: Window) -> Iterator[Piece]:
        frame, placement = self._job.frame, self._guide.placement
        fine = self._job.around(tile)
        coarse = window_under(placement.to_cube, fine, self._cube.shape, REACH)
        present = self._cube.present(coarse)
        footprints = (
            Footprints(placement, fine, ~frame.blanks(*slices(fine)), coarse, present)
            if present.any()
            else None
        )
        core = within(tile, fine)
        if not (footprints and footprints.covered[core].any()):
            for run in (*self._runs, None):
                depth = run.stop - run.start if run else 1
                yield Piece(tile, run, np.full((*map(len, tile), depth), np.nan, np.float32))
            return
        estimate, (colours, known) = self._job.draw(tile), self._colours(coarse)
        detail = self._colour_detail(
            (estimate.cube @ self._guide.response.T).astype(np.float32), footprints, colours, known
        )
        missed = np.zeros(known.shape, np.float32)
        # Slivers of the frame, which fill no footprint and lie near none.
        beyond = footprints.covered & (
            np.abs(footprints.interpolate(1 + missed[:, :, None]) - 1)[:, :, 0] > 1e-3
        )
        for run in self._runs:
            measured = self._cube.bands(coarse, run)
            bands = _filled(measured)
            regression, finest = self._by_colour.of_bands(run), high_pass(bands, known)
            sharp = _predicted(
                footprints, detail, regression.local_slopes(colours, finest, known) * self._trust[run]
            )
            sharp += footprints.repeat((bands - footprints.average(sharp)) * self._roughness[run])
            sharp += footprints.back_project(bands - footprints.average(sharp))
            if beyond.any():
                sharp[beyond] = footprints.repeat(bands)[beyond]
            sharp[~footprints.covered] = np.nan
            if (gaps := np.isnan(measured) & present[:, :, None]).any():
                sharp[footprints.repeat(gaps.astype(np.float32)) > 0.5] = np.nan
            yield Piece(tile, run, sharp[core])
            missed += np.square(finest - colours @ regression.slopes).sum(axis=2) / self.shape[2]
        missed = footprints.repeat(smoothed(missed, known, _MISSED_REACH)[:, :, None])[:, :, 0]
        variance = (
            self._error_gain * estimate.spread**2 + _MISSED_GAIN * np.log2(max(placement.scale, 1)) * missed
        )
        spread = np.where(footprints.covered, np.sqrt(variance), np.nan)
        yield Piece(tile, None, spread[core][:, :, None].astype(np.float32))

    def _colour_detail(
        self, fine: np.ndarray, footprints: Footprints, colours: np.ndarray, known: np.ndarray
    ) -> np.ndarray:
        """What the frame's colours have within the footprints."""
        detail = fine - footprints.back_project(footprints.average(fine))
        slopes = self._by_luma.local_slopes(colours @ _LUMA, colours, known)
        detail += _LUMA_SHARE * (_predicted(footprints, detail @ _LUMA, slopes) - detail)
        return detail


def _predicted(footprints: Footprints, detail: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    total = np.zeros((*detail.shape[:2], slopes.shape[3]), np.float32)
    for feature in range(detail.shape[2]):
        total += detail[:, :, feature, None] * footprints.interpolate(slopes[:, :, feature])
    return total


def _filled(bands: np.ndarray) -> np.ndarray:
    """Each gap takes the nearest sample of its band."""
    filled, gaps, last = np.nan_to_num(bands), np.isnan(bands), None
    for band in np.flatnonzero(gaps.any(axis=(0, 1)) & ~gaps.all(axis=(0, 1))):
        if last is None or (gaps[:, :, band] != last).any():
            nearest = distance_transform_edt(
                last := gaps[:, :, band], return_distances=False, return_indices=True
            )
        filled[:, :, band] = filled[*nearest, band]
    return filled


def _differences(bands: np.ndarray, known: np.ndarray) -> np.ndarray:
    """(2, bands): the summed squares of differences between pixels that are one apart, and two."""
    sums = np.zeros((2, bands.shape[2]))
    for image, mask in ((bands, known), (bands.swapaxes(0, 1), known.T)):
        both = mask[:-2] & mask[1:-1] & mask[2:]
        for lag, others in enumerate((image[1:-1], image[2:])):
            sums[lag] += np.square((image[:-2] - others)[both], dtype=np.float64).sum(axis=0)
    return sums
