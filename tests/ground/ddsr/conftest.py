import io

import numpy as np
import pytest

from cubelink.common.camera.bands import WAVELENGTHS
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
