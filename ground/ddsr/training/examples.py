"""Training examples, cut at random from cubes of any size."""

from pathlib import Path

import numpy as np
from scipy.linalg import expm
from scipy.ndimage import affine_transform

from ....common.camera.bands import BANDS
from ....common.errors import InputError
from ..diffusion.presets import Preset
from ..diffusion.prior import Prior
from ..imaging.visible import Visible

_WHITE_PERCENTILE = 99.9
_MOST_SHAPES = 6


class Source:
    """A cube to learn from, scaled so that its brightest samples are near 1."""

    def __init__(self, path: Path, preset: Preset) -> None:
        self.visible = Visible.open(path)
        self._places, spectra = self.visible.survey()
        if len(spectra) <= BANDS or not spectra.std(axis=0).any():
            raise InputError(f"{path} has too few different pixels with data to learn from")
        self._white = np.percentile(np.abs(spectra), _WHITE_PERCENTILE)
        self.mean = spectra.mean(axis=0) / self._white
        self.covariance = np.cov(spectra.T / self._white)
        prior = Prior.of(self.mean, self.covariance) if preset.whitened else Prior.unit_range()
        self._centre = (prior.mean * self._white).astype(np.float32)
        self._whitening = (prior.whitening()[:, : preset.channels] / self._white).astype(np.float32)

    def crop(self, size: int, random: np.random.Generator) -> np.ndarray:
        """(size, size, channels) around a pixel that has data. A small cube is mirrored to fill it."""
        place = self._places[random.integers(len(self._places))]
        top, left = np.clip(place - size // 2, 0, np.maximum(np.subtract(self.visible.shape, size), 0))
        spectra = self.visible.read(slice(top, top + size), slice(left, left + size))
        crop = np.nan_to_num((spectra - self._centre) @ self._whitening)
        if crop.shape[:2] != (size, size):
            crop = np.pad(crop, ((0, size - len(crop)), (0, size - crop.shape[1]), (0, 0)), "symmetric")
        return np.rot90(crop[:: random.choice((1, -1))], int(random.integers(4)))


def draw_batch(
    sources: list[Source], preset: Preset, size: int, count: int, random: np.random.Generator
) -> np.ndarray:
    """(count, channels, size, size)."""
    if preset.whitened:
        examples = [_varied(sources, size, random) for _ in range(count)]
    else:
        examples = [sources[index].crop(size, random) for index in random.integers(len(sources), size=count)]
    return np.stack(examples).astype(np.float32).transpose(0, 3, 1, 2)


def _varied(sources: list[Source], size: int, random: np.random.Generator) -> np.ndarray:
    """A few small scenes would be learnt by heart, so no two examples are alike."""
    image, texture = (
        _seen_anew(sources[index], size, random) for index in random.integers(len(sources), size=2)
    )
    channels = image.shape[2]
    if random.random() < 0.5:
        for _ in range(random.integers(1, _MOST_SHAPES + 1)):
            spectrum = texture[random.integers(size), random.integers(size)] + 0.5 * random.normal(
                size=channels
            )
            filling = spectrum + random.uniform(0, 0.7) * (texture - texture.mean(axis=(0, 1)))
            image = image + _shape(size, random) * (filling - image)
    image = image + random.exponential(0.025) * np.arange(1, channels + 1) * random.normal(size=image.shape)
    # At work the prior is another cube's or a guess, so its components fit the scene only roughly.
    twist = random.normal(size=(channels, channels)) * random.uniform(0, 0.4)
    twist[0] *= 0.3
    twist[:, 0] *= 0.3
    signs = np.where(random.random(channels) < np.array([0.2] + [0.5] * (channels - 1)), -1, 1)
    gains = np.exp(0.35 * random.normal() + 0.25 * random.normal(size=channels))
    return image @ (expm(twist - twist.T) * signs * gains) + 0.3 * random.normal(size=channels)


def _seen_anew(source: Source, size: int, random: np.random.Generator) -> np.ndarray:
    """A crop as it is, or turned and from higher up."""
    if random.random() < 0.3:
        return source.crop(size, random)
    zoom, angle = random.uniform(1, 2.2), random.uniform(0, np.pi / 2)
    matrix = zoom * np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    crop = source.crop(int(size * matrix[1].sum()) + 2, random)
    offset = (len(crop) - 1) / 2 - matrix.sum(axis=1) * (size - 1) / 2
    planes = [
        affine_transform(plane, matrix, offset, (size, size), order=1) for plane in crop.transpose(2, 0, 1)
    ]
    return np.stack(planes, axis=2)


def _shape(size: int, random: np.random.Generator) -> np.ndarray:
    """How much of each pixel a random rectangle or ellipse covers: a field, a roof or a road."""
    lines, samples = np.indices((size, size)) - random.uniform(0, size, (2, 1, 1))
    angle = random.uniform(0, np.pi) if random.random() < 0.75 else random.normal(0, 0.03)
    along = np.abs(lines * np.cos(angle) + samples * np.sin(angle))
    across = np.abs(samples * np.cos(angle) - lines * np.sin(angle))
    length, width = np.exp(random.uniform(np.log(0.6), np.log(size), 2))
    if random.random() < 0.75:
        outside = np.maximum(along - length, across - width)
    else:
        outside = (np.hypot(along / length, across / width) - 1) * min(length, width)
    return (0.5 - 0.5 * np.tanh(outside / random.uniform(0.4, 1.1)))[:, :, None]
