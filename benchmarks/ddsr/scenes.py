"""Scenes, frames, baselines and scores for the DDSR benchmarks."""

import io
from pathlib import Path

import numpy as np

from cubelink.common.camera.bands import WAVELENGTHS
from cubelink.common.camera.placement import Placement
from cubelink.common.cube.fields import braced
from cubelink.common.cube.scene import Scene
from cubelink.ground.ddsr.encodings import LINEAR
from cubelink.ground.ddsr.frames import parse_frame
from cubelink.ground.ddsr.guide import Guide
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible
from cubelink.ground.ddsr.options import Sampling
from cubelink.ground.ddsr.reconstruction import Reconstruction


def read_scenes(paths):
    """Cubes of 16 bits, with full scale at 1."""
    return {Path(path).stem: np.nan_to_num(Visible.open(path).read()).astype(float) / 65535 for path in paths}


def frame_of(cube, response, noise=0.005, quality=75, seed=0):
    return parse_frame(io.BytesIO(photograph(cube @ response.T, noise, quality, seed)))


def guide_of(upper, frame, response):
    """In other units than the frame's, as a downlinked cube would be."""
    scene = Scene(upper * 65535, {"wavelength": braced(WAVELENGTHS)})
    return Guide.at(Visible(scene), Placement(), frame, response, LINEAR)


def upsampled(frame, response, guide=None, **options):
    return Reconstruction(frame, response, LINEAR, guide, Sampling(**options)).read().cube


def regression(pairs):
    """The per-pixel affine map with the least squared error on these (colours, spectra)."""

    def lifted(colours):
        return np.dstack([colours, np.ones(colours.shape[:2])])

    colours = np.concatenate([lifted(colours).reshape(-1, 4) for colours, _ in pairs])
    spectra = np.concatenate([spectra.reshape(-1, len(WAVELENGTHS)) for _, spectra in pairs])
    weights = np.linalg.lstsq(colours, spectra)[0]
    return lambda colours: lifted(colours) @ weights


def as_visible(cube, fields=None):
    return Visible(Scene(cube, fields or {"wavelength": braced(WAVELENGTHS)}))


def coverage(truth, estimate, spread):
    """The share of the true values that lie within two spreads."""
    known = ~np.isnan(spread)
    return np.mean(np.abs(estimate - truth)[known] <= 2 * spread[known, None])
