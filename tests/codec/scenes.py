"""Made-up sensors and measures that the codec's tests share."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from cubelink.ground import Stream
from cubelink.onboard.encoder import layout


def snr_of(cube, rebuilt, valid=True):
    cube = np.where(valid, cube, 0).astype(float)
    errors = cube - np.where(valid, rebuilt, 0)
    return 10 * np.log10(np.square(cube).sum() / np.square(errors).sum()) if errors.any() else np.inf


def rate_of(data, cube):
    return 8 * len(data) / cube.size


def band_errors(cube, rebuilt):
    return np.sqrt(np.square(cube - rebuilt.astype(float)).mean((0, 1)))


def first_layers(data, layers):
    stream = Stream(data)
    return np.concatenate(list(stream.strips(layers=layers)), dtype=stream.header.dtype)


@contextmanager
def tiled(strip_pixels, strips):
    """So that a small cube has several strips and segments."""
    with patch.multiple(layout, STRIP_PIXELS=strip_pixels, SEGMENT_PIXELS=strips * strip_pixels):
        yield


def light_of(cube, lines, samples, rank=4):
    """A scene without its noise, mirrored to a size."""
    pixels = cube.reshape(-1, cube.shape[2]).astype(float)
    mean, basis = pixels.mean(0), np.linalg.eigh(np.cov(pixels.T))[1][:, -rank:]
    light = ((pixels - mean) @ basis @ basis.T + mean).reshape(cube.shape)
    return np.pad(light, ((0, lines), (0, samples), (0, 0)), "symmetric")[:lines, :samples]


def recorded(light, noise=3, detector=None, seed=0):
    """14-bit counts. `detector` seeds a pattern, which has a dead and a hot element."""
    gains, offsets = np.ones(light.shape[1:]), np.full(light.shape[1:], 500.0)
    if detector is not None:
        random = np.random.default_rng([detector, 1])
        gains, offsets = random.normal(gains, 0.02), random.normal(offsets, 50)
        gains[5, 3], offsets[11, 6] = 0, 7000
    counts = np.random.default_rng(seed).normal(light * gains + offsets, noise)
    return np.rint(counts).clip(0, 2**14 - 1).astype("u2")
