import io

import numpy as np
import pytest

from cubelink.common.camera.bands import WAVELENGTHS
from cubelink.common.cube.fields import braced
from cubelink.common.cube.scene import Scene
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.diffusion.devices import using_threads
from cubelink.ground.ddsr.frames import parse_frame
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible


@pytest.fixture(autouse=True)
def one_thread():
    with using_threads(1):
        yield


@pytest.fixture(scope="session")
def visible():
    """A corner of Indian Pines in the 31 bands, with full scale at 1."""
    cube = Visible.open(sample_path()).read(slice(75), slice(53)).astype(float)
    return cube / cube.max()


@pytest.fixture(scope="session")
def cie():
    return camera_response("cie1931")


@pytest.fixture(scope="session")
def jpeg(visible, cie):
    return photograph(visible @ cie.T)


@pytest.fixture(scope="session")
def frame(jpeg):
    return parse_frame(io.BytesIO(jpeg))


@pytest.fixture(scope="session")
def as_visible():
    def make(cube, wavelengths=WAVELENGTHS, nodata=None, **fields):
        return Visible(Scene(cube, {"wavelength": braced(wavelengths), **fields}, nodata=nodata))

    return make


@pytest.fixture(scope="session")
def coarsen():
    """What a spectrometer sees of a fine image, by the mean of many points in each pixel."""

    def average(fine, placement, shape):
        points = [(np.arange(16 * size) + 0.5) / 16 for size in shape]
        lines, samples = np.floor(placement.to_frame(points[0][:, None], points[1])).astype(int) + 1
        padded = np.pad(fine.astype(np.float32), ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
        seen = padded[lines.clip(0, len(fine) + 1), samples.clip(0, fine.shape[1] + 1)]
        return seen.reshape(shape[0], 16, shape[1], 16, -1).mean(axis=(1, 3))

    return average


@pytest.fixture
def make_visible(make_envi):
    """Write 31 bands with their wavelengths, and return the header."""

    def make(cube, name="scene", fields=""):
        listed = ", ".join(map(str, WAVELENGTHS))
        return make_envi(cube.astype("<f4"), name, fields=f"wavelength = {{{listed}}}\n{fields}")

    return make


@pytest.fixture(scope="session")
def rms():
    return lambda values: float(np.sqrt(np.mean(np.square(values))))
