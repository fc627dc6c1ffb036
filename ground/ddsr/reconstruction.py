"""A frame in, 31 bands and their spread out, a row of tiles at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...common.camera.bands import BANDS
from ...common.errors import InputError, ModelError, OptionError
from .diffusion.corrections import CORRECTIONS, CubeRelated, Degradation
from .diffusion.devices import best_device
from .diffusion.network import gaussian_denoiser
from .diffusion.nonlinear import RadialRegression
from .diffusion.prior import Prior
from .diffusion.sampler import Denoise, mirrored_noises, sample
from .diffusion.scenery import Moments, frame_prior, likely_spectra
from .diffusion.schedule import timesteps
from .diffusion.spread import ColourError, unseen_variance
from .diffusion.weights import SHIPPED, Weights, read_weights
from .encodings import Encoding
from .frames import Frame
from .guide import Guide
from .imaging.footprints import Footprints, Window, slices, window_under, within
from .imaging.noise import estimate_noise
from .options import Sampling

_SURVEY_PIXELS = 1 << 18
_COLOUR_ERROR = 0.008  # about what JPEG adds to the colours of a frame
_GUIDE_ROOM = 0.05  # of its mean, by which a spectrum may differ from all of a guide's
_TRUST = 0.3  # in the variance of colour that other scenes suggest
_DETAIL_SHARE = 0.7  # of a coarser guide's covariance that is its detail's, as only detail is left to find
# On the prior's deviations. The network does better when brightness is shown it larger, and colour smaller.
_SIZES = np.array([0.7] + [1.3] * (BANDS - 1))
_GUIDED_STEPS = 7  # the network adds more to a guide's prior than to a guessed one
_MEASURED_STEPS = 12  # and two measurements take longer to reconcile
_MOST_LIGHT = 300  # times the frame's brightest: a band that has more has diverged


class Estimate(NamedTuple):
    cube: np.ndarray  # (lines, samples, 31), the mean of the samples
    spread: np.ndarray  # (lines, samples), the error to expect of it, as a root mean square over the bands


class Reconstruction:
    def __init__(
        self,
        frame: Frame,
        response: np.ndarray,
        encoding: Encoding,
        guide: Guide | None = None,
        sampling: Sampling | None = None,
    ) -> None:
        self.frame, self._guide, self.sampling = frame, guide, (sampling := sampling or Sampling())
        if sampling.sampler == "jpeg" and not (frame.jpeg and frame.jpeg.can_recode):
            raise OptionError("the sampler jpeg needs a JPEG frame with 4:4:4, 4:2:2 or 4:2:0 colours")
        weights, _ = read_weights(sampling.weights or SHIPPED)
        self.preset = weights.denoiser.preset
        if guide and not self.preset.whitened:
            raise OptionError("a guide replaces the Gaussian prior, which the paper's network does not have")
        usual = (_MEASURED_STEPS if guide.is_coarser else _GUIDED_STEPS) if guide else self.preset.steps
        self.steps = sampling.steps or usual
        self.samples = sampling.samples or self.preset.samples
        noise = estimate_noise(frame) if sampling.noise is None else sampling.noise
        response, dark = (guide.response, guide.dark) if guide else (response, 0.0)
        self.degradation = Degradation(response, encoding, noise, frame.jpeg, dark)
        self._denoise: Denoise = weights.denoiser.to(best_device()) if sampling.network else gaussian_denoiser
        self._phase = frame.jpeg.phase if frame.jpeg else (0, 0)
        prior = self._fit_prior(weights) if self.preset.whitened else Prior.unit_range()
        self.prior = prior.reduced(self.preset.channels, response)
        self._whitening = prior.whitening() @ prior.whitening().T @ self.prior.basis
        self._error = ColourError(self.prior, response, bool(guide and guide.is_coarser))

    def tiles(self) -> Iterator[list[Window]]:
        """Row by row. With their margins they start where blocks of the JPEG do."""
        sides = self.preset.tile, self.preset.tile * self.preset.aspect
        rows, columns = (
            _cut(size, phase, side, self.preset.margin)
            for size, phase, side in zip(self.frame.shape, self._phase, sides, strict=True)
        )
        return ([(lines, samples) for samples in columns] for lines in rows)

    def around(self, tile: Window) -> Window:
        """The tile and its margin, as far as the frame reaches."""
        lines, samples = (
            range(max(run.start - self.preset.margin, 0), min(run.stop + self.preset.margin, size))
            for run, size in zip(tile, self.frame.shape, strict=True)
        )
        return lines, samples

    def strips(self, progress: Callable[[int], None] = lambda pixels: None) -> Iterator[Estimate]:
        """From top to bottom. A pixel that is blank in the frame is NaN."""
        is_light = not self._guide or self._guide.spectra.min() >= 0
        for row in self.tiles():
            whole = np.empty((len(row[0][0]), self.frame.shape[1], BANDS + 1), np.float32)
            for tile in row:
                cube, spread = (each[within(tile, self.around(tile))] for each in self.draw(tile))
                part = whole[:, slices(tile)[1]]
                part[:, :, :BANDS] = non_negative(cube, self.degradation.response) if is_light else cube
                part[:, :, BANDS] = spread
                part[self.frame.blanks(*slices(tile))] = np.nan
                progress(spread.size)
            yield Estimate(whole[:, :, :BANDS], whole[:, :, BANDS])

    def read(self) -> Estimate:
        return Estimate(*map(np.concatenate, zip(*self.strips(), strict=True)))

    def draw(self, tile: Window) -> Estimate:
        """Over all that is `around` the tile."""
        window = self.around(tile)
        footprints, measured = self._cube_under(window)
        components = (measured - self.prior.mean) @ self._whitening
        mean, variance = self._sampled(window, CubeRelated(footprints, components) if footprints else None)
        cube = mean @ self.prior.basis.T + self.prior.mean
        unseen = unseen_variance(cube)
        if self._guide:
            cube, unseen = self._rest(cube, unseen)
            unseen += self._error.of_misfit(self._guide.misfit)
        if footprints:
            cube += footprints.back_project(measured - footprints.average(cube))
        return Estimate(cube, np.sqrt(variance + unseen))

    def _fit_prior(self, weights: Weights) -> Prior:
        response, colours = self.degradation.response, self._colours()
        error = max(self.degradation.noise, _COLOUR_ERROR if self.frame.jpeg else 0)
        if guide := self._guide:
            spectra = Moments.of(guide.spectra).shaped_like(guide.detail, _DETAIL_SHARE * guide.is_coarser)
            spectra = spectra.widened(_GUIDE_ROOM)
            self._rest = RadialRegression(guide.spectra, response, spectra, max(error, _COLOUR_ERROR) / 2)
        else:
            spectra = likely_spectra(weights.means, weights.covariances, response, colours)
        prior = frame_prior(spectra, response, colours, error, 1 if guide else _TRUST)
        return Prior(prior.mean, prior.basis * _SIZES) if self.sampling.network else prior

    def _colours(self) -> Moments:
        step = int(np.sqrt(np.prod(self.frame.shape) / _SURVEY_PIXELS)) + 1
        part = [slice(None, None, step)] * 2
        values = self.frame.values(*part)[~self.frame.blanks(*part)]
        if not len(values):
            raise InputError("the frame is transparent, or holds no numbers")
        return Moments.of(self.degradation.encoding.decode(values) - self.degradation.dark)

    def _cube_under(self, window: Window) -> tuple[Footprints | None, np.ndarray]:
        """Its footprints and spectra, if a coarser guide measures any of the window."""
        if not (guide := self._guide) or not guide.is_coarser:
            return None, np.empty((0, BANDS))
        coarse = window_under(guide.placement.to_cube, window, guide.cube.shape)
        if not all(coarse):
            return None, np.empty((0, BANDS))
        spectra, shown = guide.cube.read(*slices(coarse)), ~self.frame.blanks(*slices(window))
        footprints = Footprints(guide.placement, window, shown, coarse, ~np.isnan(spectra[:, :, 0]))
        return footprints, np.nan_to_num(spectra)

    def _check(self, white: np.ndarray, values: np.ndarray) -> None:
        """The last guard, for weights or a sampler that the correction's bounds do not hold. NaN fails it."""
        degradation = self.degradation
        brightest = max(degradation.encoding.decode(np.abs(values).max()), 1) + np.abs(degradation.dark).max()
        largest = (np.abs(self.prior.basis) @ np.abs(white).max(axis=(0, 1))).max()
        if not largest * np.abs(degradation.response).sum(axis=1).min() < _MOST_LIGHT * brightest:
            raise ModelError(
                "the sampler diverged on this frame, so there is no estimate. Check the weights."
            )

    def _sampled(self, window: Window, by_cube: CubeRelated | None) -> tuple[np.ndarray, np.ndarray]:
        """The mean of the samples' components, and the variance that comes of its colours' errors.

        Tiles draw the same noise where their margins overlap, and so agree where they meet.
        """
        lines, samples = (0 if run.start else phase for run, phase in zip(window, self._phase, strict=True))
        values, device = (
            np.pad(self.frame.values(*slices(window)), ((lines, 0), (samples, 0), (0, 0)), "edge"),
            best_device(),
        )
        high, wide = (
            range(run.start and run.start + phase, run.stop + phase)
            for run, phase in zip(window, self._phase, strict=True)
        )
        correction = CORRECTIONS[self.sampling.sampler](values, self.degradation, self.prior, device)
        times, count = timesteps(self.steps, self.sampling.crowding), self.prior.basis.shape[1]
        total, squares = np.zeros((*map(len, window), count)), np.zeros([*map(len, window)])
        for pair in range(self.samples // 2):
            noises = mirrored_noises(self.sampling.seed, pair, count, high, wide, device)
            drawn = sample(self._denoise, correction, noises, times, self.sampling.corrected, by_cube)
            for white in drawn[:, :, lines:, samples:].permute(0, 2, 3, 1).cpu().numpy():
                self._check(white, values)
                total += white
                squares += self._error.square(white)
        mean = total / self.samples
        return mean, self._error.variance(mean, squares / self.samples)


def _cut(size: int, phase: int, tile: int, margin: int) -> list[range]:
    """A rest that the last tile's margin would cover anyway joins that tile."""
    starts = range(-phase, max(size - margin, 1 - phase), tile)
    return [range(max(start, 0), size if start == starts[-1] else start + tile) for start in starts]


def non_negative(cube: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The nearest spectra of the same colour with no band below 0. A colour that no light has keeps some."""
    faulty = cube.min(axis=2) < 0
    spectra, unit = cube[faulty], response / np.abs(response).sum(axis=1, keepdims=True)
    colours, pulls = spectra @ unit.T, np.zeros((len(spectra), 3))
    outer = (unit.T[:, :, None] * unit.T[:, None, :]).reshape(BANDS, 9)
    for _ in range(12):  # Newton's method on the dual, with a slack that keeps it bounded
        moved = spectra + pulls @ unit
        misfit = colours - np.maximum(moved, 0) @ unit.T - 1e-5 * pulls
        slopes = ((moved > 0) @ outer).reshape(-1, 3, 3) + 1e-5 * np.eye(3)
        pulls += np.linalg.solve(slopes, misfit[:, :, None])[:, :, 0]
    lit = np.maximum(spectra + pulls @ unit, 0)
    possible = np.abs((lit - spectra) @ response.T).max(axis=1, initial=0) <= _COLOUR_ERROR
    cube[faulty] = np.where(possible[:, None], lit, spectra)
    return cube
