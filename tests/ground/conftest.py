import numpy as np
import pytest

from cubelink.onboard import encode


@pytest.fixture(scope="session")
def long(pines):
    """Of several segments."""
    return np.pad(pines[:, :, 20:24], ((0, 2300), (0, 0), (0, 0)), "symmetric")


@pytest.fixture(scope="session")
def long_stream(long):
    return encode(long)
