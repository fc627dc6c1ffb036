"""A frame in, 31 bands and their spread out, a row of tiles at a time."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ...common.camera.bands import BANDS
from ...common.errors import InputError, OptionError
from .diffusion.corrections import CORRECTIONS, Degradation
from .diffusion.devices import best_device
from .diffusion.network import gaussian_denoiser
from .diffusion.prior import Prior
from .diffusion.sampler import Denoise, mirrored_noises, sample
from .diffusion.scenery import Moments, frame_prior, likely_spectra
from .diffusion.schedule import timesteps
from .diffusion.weights import SHIPPED, read_weights
from .encodings import Encoding
from .frames import Frame
from .guide import Bend, Guide
from .imaging.noise import estimate_noise
from .options import Sampling

_SURVEY_PIXELS = 1 << 18
_COLOUR_ERROR = 0.008  # about what JPEG adds to the colours of a frame
_GUIDE_ROOM = 0.05
_TRUST = 0.3  # in the variance of colour that other scenes suggest


class Estimate(NamedTuple):
    cube: np.ndarray  # (lines, samples, 31), the mean of the samples
    spread: np.ndarray  # (lines, samples), their deviation from it, as a root mean square over the bands


class Reconstruction:
    def __init__(
        self,
        frame: Frame,
        response: np.ndarray,
        encoding: Encoding,
        guide: Guide | None = None,
        sampling: Sampling | None = None,
    ) -> None:
        self.frame, self.sampling = frame, (sampling := sampling or Sampling())
        if sampling.sampler == "jpeg" and not (frame.jpeg and frame.jpeg.can_recode):
            raise OptionError("the sampler jpeg needs a JPEG frame with 4:4:4, 4:2:2 or 4:2:0 colours")
        weights, _ = read_weights(sampling.weights or SHIPPED)
        self.preset = weights.denoiser.preset
        self.steps, self.samples = (
            sampling.steps or self.preset.steps,
            sampling.samples or self.preset.samples,
        )
        noise = estimate_noise(frame) if sampling.noise is None else sampling.noise
        self.degradation = Degradation(guide.response if guide else response, encoding, noise, frame.jpeg)
        self._denoise: Denoise = weights.denoiser.to(best_device()) if sampling.network else gaussian_denoiser
        self._is_light = not guide or guide.spectra.min() >= 0
        self._bend: Callable[[np.ndarray], np.ndarray] = lambda spectra: spectra
        if not self.preset.whitened:
            if guide:
                raise OptionError(
                    "a guide replaces the Gaussian prior, which the paper's network does not have"
                )
            self.prior = Prior.unit_range()
            return
        colours, error = self._colours(), max(noise, _COLOUR_ERROR if frame.jpeg else 0)
        if guide:
            spectra = Moments.of(guide.spectra).widened(_GUIDE_ROOM)
            self._bend = Bend(guide, spectra, max(error, _COLOUR_ERROR) / 2)
        else:
            spectra = likely_spectra(weights.means, weights.covariances, response, colours)
        self.prior = frame_prior(spectra, self.degradation.response, colours, error, 1 if guide else _TRUST)

    def strips(self, progress: Callable[[int], None] = lambda pixels: None) -> Iterator[Estimate]:
        """From top to bottom. A pixel that is blank in the frame is NaN."""
        for lines in _cut(self.frame.shape[0], self.preset.tile, self.preset.margin):
            whole = np.empty((len(lines), self.frame.shape[1], BANDS + 1), np.float32)
            for samples in _cut(self.frame.shape[1], self.preset.tile, self.preset.margin):
                whole[:, samples.start : samples.stop] = np.dstack(self._tile(lines, samples))
                progress(len(lines) * len(samples))
            whole[self.frame.blanks(slice(lines.start, lines.stop))] = np.nan
            yield Estimate(whole[:, :, :BANDS], whole[:, :, BANDS])

    def read(self) -> Estimate:
        return Estimate(*map(np.concatenate, zip(*self.strips(), strict=True)))

    def _colours(self) -> Moments:
        step = int(np.sqrt(np.prod(self.frame.shape) / _SURVEY_PIXELS)) + 1
        part = [slice(None, None, step)] * 2
        values = self.frame.values(*part)[~self.frame.blanks(*part)]
        if not len(values):
            raise InputError("the frame is transparent, or holds no numbers")
        return Moments.of(self.degradation.encoding.decode(values))

    def _tile(self, lines: range, samples: range) -> Estimate:
        """Tiles draw the same noise where their margins overlap, and so agree where they meet."""
        margin, device = self.preset.margin, best_device()
        high, wide = (
            range(max(run.start - margin, 0), min(run.stop + margin, size))
            for run, size in zip((lines, samples), self.frame.shape, strict=True)
        )
        values = self.frame.values(slice(high.start, high.stop), slice(wide.start, wide.stop))
        correction = CORRECTIONS[self.sampling.sampler](values, self.degradation, self.prior, device)
        top, left = lines.start - high.start, samples.start - wide.start
        total, squares = np.zeros((len(lines), len(samples), BANDS)), np.zeros((len(lines), len(samples)))
        times = timesteps(self.steps, self.sampling.crowding)
        for pair in range(self.samples // 2):
            noises = mirrored_noises(self.sampling.seed, pair, high, wide, device)
            drawn = sample(self._denoise, correction, noises, times, self.sampling.corrected)
            for white in drawn[:, :, top : top + len(lines), left : left + len(samples)].cpu().numpy():
                spectra = self._bend(np.tensordot(white, self.prior.basis, (0, 1)) + self.prior.mean)
                total += spectra
                squares += np.square(spectra).mean(axis=2)
        mean = total / self.samples
        spread = np.sqrt(np.maximum(squares / self.samples - np.square(mean).mean(axis=2), 0))
        return Estimate(non_negative(mean, self.degradation.response) if self._is_light else mean, spread)


def _cut(size: int, tile: int, margin: int) -> list[range]:
    """A rest that the last tile's margin would cover anyway joins that tile."""
    starts = range(0, max(size - margin, 1), tile)
    return [range(start, size if start == starts[-1] else start + tile) for start in starts]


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
