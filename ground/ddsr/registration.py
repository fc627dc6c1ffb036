"""Finding where a frame lies on its cube: its scale, rotation and shift, from the brightness of both.

The frame is averaged over footprints of the cube's pixels, so the two are compared as the cube saw the scene.
A search by cross-correlation gives candidates, and least squares refines them.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.optimize import approx_fprime, least_squares

from ...common.camera.curves import Array
from ...common.camera.placement import LEAST_SCALE, MOST_ROTATION, MOST_SCALE, Placement
from ...common.errors import InputError
from .encodings import Encoding
from .frames import Frame
from .imaging.correlation import Likeness, best_shift, detail, normalised
from .imaging.summed_areas import SummedAreas
from .imaging.visible import Visible

MIN_OVERLAP = 64  # of the cube's pixels
REACH = 512  # of the cube's pixels around the first guess, beyond which nothing is read
_SEARCH_CELLS = 32  # across the smaller image: few, so that the steps below move its edge by half a cell
_SCALES = np.geomspace(LEAST_SCALE, MOST_SCALE, 37)
_ROTATIONS = np.linspace(-MOST_ROTATION, MOST_ROTATION, 13)[1::2]
_PATTERN_CELLS = 48  # of the smaller image, at most
_SPANS = (160, 640)  # cells of the larger: near the guess, and only then farther
_CANDIDATES = 6  # one for each run of scales, since chance scores highest where there are most shifts
_FIT_CELLS = 80  # along a side, in least squares
_WIDENING = 4  # of the part that is fitted, at a time: a fit to a small part is too rough for the whole
# A footprint's side is fitted too, or a blurred cube would be drawn to half pixels, where the frame is too.
_BLURS = (0.5, 8.0)
_SLOPE_STEP = 0.01  # of a cell
# Significance is in deviations of chance. A search tries some ten million placements, and a guess a few.
_SEARCHED_SIGNIFICANCE, _GUESSED_SIGNIFICANCE = 8.0, 5.5
_LEAST_CORRELATION = 0.5
_SURE_CORRELATION = 0.85  # which ends the search
_MOST_DOUBT = 1.0  # of the frame's pixels, at the edge of the overlap
_SNAP_PIXELS = 0.1  # of the frame: a plain placement that is so near is the true one
_SNAP_EVIDENCE = 20.0  # chi-square that four fitted numbers gain by chance less than once in a thousand times


@dataclass(frozen=True)
class _Match:
    placement: Placement
    likeness: Likeness
    needed: float  # significance

    @property
    def is_sound(self) -> bool:
        return self.likeness.correlation >= _LEAST_CORRELATION and self.likeness.significance >= self.needed

    @property
    def is_sure(self) -> bool:
        return self.is_sound and self.likeness.correlation >= _SURE_CORRELATION


def register(
    cube: Visible, frame: Frame, response: np.ndarray, encoding: Encoding, guess: Placement
) -> Placement:
    """The placement at which the frame looks like the cube. It is `guess` if that does as well as any."""
    pair = _Pair(cube, frame, response, encoding, guess)
    matches = []
    for attempt in pair.attempts():
        matches += [match for match in attempt if match.is_sound]
        if any(match.is_sure for match in matches):
            break
    if not matches:
        raise InputError(
            f"no match with the frame was found near line {guess.offset[0]:g} and sample {guess.offset[1]:g},"
            f" at scales of {LEAST_SCALE:g} to {MOST_SCALE:g} and rotations up to {MOST_ROTATION:g} degrees."
            f" The two must share at least {MIN_OVERLAP} of the cube's pixels, with some detail. If they do,"
            " give a nearer --offset and --scale."
        )
    best = max(matches, key=lambda match: match.likeness.significance)
    if (found := pair.snapped(best)) != guess and (doubt := pair.doubt(best)) > _MOST_DOUBT:
        raise InputError(
            f"no close match with the frame was found: the best, at {found}, may be {doubt:.1f} of its pixels"
            " off. The cube has too little detail."
        )
    return found


class _Fit(NamedTuple):
    placement: Placement
    doubt: float = math.inf  # in the frame's pixels, if the images had but one independent pixel


class _Pair:
    def __init__(
        self, cube: Visible, frame: Frame, response: np.ndarray, encoding: Encoding, guess: Placement
    ) -> None:
        def frame_light(lines: slice, samples: slice) -> np.ndarray:
            light = encoding.decode(frame.values(lines, samples).astype(np.float32)).mean(axis=2)
            return np.where(frame.blanks(lines, samples), np.nan, light)

        under, over = [], []
        for at, size, frame_size in zip(guess.offset, cube.shape, frame.shape, strict=True):
            under.append(range(size)[max(int(at) - REACH, 0) : max(int(at) + frame_size + REACH, 0)])
            over.append(
                range(frame_size)[max(int(-at) - REACH, 0) : max(int((size + REACH - at) * MOST_SCALE), 0)]
            )
        if not all(under + over):
            raise InputError(
                f"at offset {guess.offset[0]:g},{guess.offset[1]:g} the frame lies far outside its"
                f" {cube.shape[0]:,} lines of {cube.shape[1]:,} samples"
            )
        self._guess = guess
        self._cube = SummedAreas(
            lambda *part: cube.read(*part) @ response.mean(axis=0), (under[0], under[1]), is_striped=True
        )
        self._frame = SummedAreas(frame_light, (over[0], over[1]), is_striped=False)
        if min(self._cube.count, self._frame.count) < MIN_OVERLAP:
            raise InputError(f"it or the frame has fewer than {MIN_OVERLAP} pixels with data where they meet")

    def attempts(self) -> Iterator[list[_Match]]:
        """Ever more costly ones."""
        refined = self._refined(self._guess, self._overlap_centre(self._guess))
        yield [self._match(self._guess, _GUESSED_SIGNIFICANCE), self._match(refined, _GUESSED_SIGNIFICANCE)]
        for span in _SPANS:
            runs = (
                filter(None, (self._search(scale, span) for scale in run))
                for run in np.array_split(_SCALES, _CANDIDATES)
            )
            found = filter(None, (max(run, key=itemgetter(0), default=None) for run in runs))
            for _, placement, centre in sorted(found, key=itemgetter(0), reverse=True):
                yield [self._match(self._refined(placement, centre), _SEARCHED_SIGNIFICANCE)]

    def snapped(self, best: _Match) -> Placement:
        """The guess, or one in whole pixels, if the images cannot tell it from the best."""
        found, centre = best.placement, self._overlap_centre(best.placement)
        scale = max(round(found.scale), 1)
        corner = (centre - _to_frame(found, centre) / scale) * scale
        whole = Placement((round(corner.real) / scale + 0.0, round(corner.imag) / scale + 0.0), scale)
        corners = self._overlap(found)[0][[0, -1]][:, [0, -1]]
        for plain in (self._guess, whole):
            apart = np.abs(_to_frame(plain, corners) - _to_frame(found, corners)).max()
            if apart <= _SNAP_PIXELS or (
                apart < found.scale
                and best.likeness.evidence_over(self._match(plain, 0).likeness) < _SNAP_EVIDENCE
            ):
                return plain
        line, sample = (round(at, 4) for at in found.offset)
        return Placement((line, sample), round(found.scale, 7), round(found.rotation, 6))

    def doubt(self, match: _Match) -> float:
        """The standard error of its worst direction, in the frame's pixels."""
        return self._fitted(match.placement, *self._overlap(match.placement)).doubt / math.sqrt(
            match.likeness.count
        )

    def _search(self, scale: float, span: int) -> tuple[float, Placement, complex] | None:
        """The score and placement of the best shift and rotation, and the place in the cube that matched.

        The smaller image is the one that is turned.
        """
        cube, frame, guess = self._cube, self._frame, Placement(self._guess.offset, scale)
        side = max(min(cube.width, frame.width / scale) / _SEARCH_CELLS, cube.cell, frame.cell / scale)
        turns_frame = frame.count / scale**2 <= cube.count
        small, large = ((frame, side * scale), (cube, side))[:: 1 if turns_frame else -1]
        there, back = (_to_cube, _to_frame)[:: 1 if turns_frame else -1]
        upright = small[0].grid(back(guess, large[0].centre), small[1], _PATTERN_CELLS)
        grid = large[0].grid(there(guess, middle := upright.mean()), large[1], span)
        if span > _SPANS[0] >= max(grid.shape):
            return None
        turns = np.exp(1j * np.radians(_ROTATIONS))
        patterns = [
            normalised(small[0].means(middle + turn * (upright - middle), small[1])) for turn in turns
        ]
        score, index, shift = best_shift(normalised(large[0].means(grid, large[1])), patterns, MIN_OVERLAP)
        met = grid[0, 0] + large[1] * (shift + (middle - upright[0, 0]) / small[1])
        in_cube, in_frame = (met, middle) if turns_frame else (middle, met)
        step = (turns[index].conjugate() if turns_frame else turns[index]) / scale
        return score, _placement(in_cube, in_frame, step), in_cube

    def _refined(self, placement: Placement, centre: complex) -> Placement:
        """Fitted around a place in the cube, and then ever more widely."""
        side = round(max(min(self._cube.width, self._frame.width / placement.scale) / _SEARCH_CELLS, 1))
        extent = _PATTERN_CELLS * side
        while True:
            placement, _ = self._fitted(placement, self._cube.grid(centre, side, extent / side), side)
            extent *= _WIDENING
            whole, side = self._overlap(placement)
            if extent >= max(whole.shape) * side:
                return self._fitted(placement, whole, side).placement

    def _fitted(self, start: Placement, grid: np.ndarray, side: int) -> _Fit:
        target = self._cube.means(grid, side)
        known = ~np.isnan(target + self._frame_means(start, grid, side))
        if known.sum() < MIN_OVERLAP:
            return _Fit(start)
        centre, wanted = grid[known].mean(), detail(target, known)[known]
        radius, spread = np.abs(grid[known] - centre).max(), wanted.std() or 1

        def moved(by: np.ndarray) -> Placement:
            """Each of the first four numbers moves the image by about so many cells."""
            step = start.step * cmath.exp(side * complex(*by[2:4]) / radius)
            return _placement(centre + side * complex(*by[:2]), _to_frame(start, centre), step)

        def misfit(by: np.ndarray) -> np.ndarray:
            seen = self._frame_means(moved(by), grid, side * math.exp(by[4]), least=0.01)
            seen = detail(seen, known & ~np.isnan(seen))[known]
            return wanted / spread - seen / (seen.std() or 1)

        limit = radius / side / 4 + 2
        fit = least_squares(
            misfit,
            np.zeros(5),
            lambda by: approx_fprime(by, misfit, _SLOPE_STEP),
            ([-limit] * 4 + [math.log(_BLURS[0])], [limit] * 4 + [math.log(_BLURS[1])]),
            loss="soft_l1",  # a cloud that has moved, or a clipped roof, pulls no harder than any other pixel
            f_scale=0.5,
            ftol=1e-3,
            max_nfev=12,
        )
        is_in_range = 0.9 * LEAST_SCALE < moved(fit.x).scale < 1.1 * MOST_SCALE
        weakest = np.linalg.svd(fit.jac[:, :4], compute_uv=False)[-1]
        doubt = np.linalg.norm(fit.fun) / max(weakest, 1e-9) * side * start.scale
        return _Fit(moved(fit.x), float(doubt)) if is_in_range else _Fit(start)

    def _match(self, placement: Placement, needed: float) -> _Match:
        """A lossy cube may have kept only its coarser detail, so that is tried too."""
        likenesses = []
        for coarser in (1, 2, 4):
            grid, side = self._overlap(placement, coarser)
            images = self._cube.means(grid, side), self._frame_means(placement, grid, side)
            likenesses.append(Likeness.of(*images, MIN_OVERLAP))
            if likenesses[-1].correlation >= _LEAST_CORRELATION:
                break
        return _Match(placement, likenesses[-1], needed)

    def _frame_means(
        self, placement: Placement, grid: np.ndarray, side: float, least: float = 0.9
    ) -> np.ndarray:
        return self._frame.means(_to_frame(placement, grid), side * placement.scale, least)

    def _overlap(self, placement: Placement, coarser: int = 1) -> tuple[np.ndarray, int]:
        """A grid over the cube's part under the frame, and the side of its cells. It has at least one."""
        first, last = self._frame.first, self._frame.last
        corners = _to_cube(
            placement, np.array([first, last, first.real + 1j * last.imag, last.real + 1j * first.imag])
        )
        ends = [
            np.clip(
                [np.floor(part(corners).min()), np.ceil(part(corners).max())],
                part(self._cube.first),
                part(self._cube.last),
            )
            for part in (np.real, np.imag)
        ]
        side = coarser * max(math.ceil(math.sqrt(np.prod(np.diff(ends))) / _FIT_CELLS), self._cube.cell)
        lines, samples = (
            start + side * (np.arange(max((stop - start) // side, 1)) + 0.5) for start, stop in ends
        )
        return lines[:, None] + 1j * samples, side

    def _overlap_centre(self, placement: Placement) -> complex:
        return complex(self._overlap(placement)[0].mean())


def _to_cube(placement: Placement, places: Array) -> Array:
    return places * placement.step + complex(*placement.offset)


def _to_frame(placement: Placement, places: Array) -> Array:
    return (places - complex(*placement.offset)) / placement.step


def _placement(in_cube: complex, in_frame: complex, step: complex) -> Placement:
    """The one that lays these two places on each other."""
    corner = complex(in_cube - step * in_frame)
    return Placement((corner.real, corner.imag), float(1 / abs(step)), math.degrees(cmath.phase(step)))
