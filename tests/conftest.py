import signal
import subprocess
import sys

import numpy as np
import pytest

from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path

from .rig import downlink, keys, long_cube, read, save, start, station, until  # noqa: F401

ENVI_TYPES = {"u1": 1, "i2": 2, "i4": 3, "f4": 4, "f8": 5, "u2": 12, "u4": 13}

# A shell ignores Ctrl-C in what it runs in the background, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--schedules", type=int, default=20, help="seeds of the simulated fault schedules")
    parser.addoption("--kills", type=int, default=1, help="seeds of the runs with real kills")


def pytest_generate_tests(metafunc):
    for name, option in (("schedule", "schedules"), ("kills", "kills")):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(metafunc.config.getoption(option)))


@pytest.fixture(scope="session")
def pines():
    """Indian Pines, (145, 145, 200) uint16. It is shared, and so read-only."""
    cube = np.ascontiguousarray(open_scene(sample_path()).cube)
    cube.flags.writeable = False
    return cube


@pytest.fixture(scope="session")
def cube(pines):
    """A small part of it, whose three sizes differ."""
    return pines[:70, :21, 20:26]


@pytest.fixture
def make_envi(tmp_path):
    """Write an ENVI pair without the package's help, and return the header."""

    def make(cube, name="scene", interleave="bil", fields="", before=b"", after=b""):
        axes = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}[interleave]
        (tmp_path / f"{name}.img").write_bytes(before + cube.transpose(axes).tobytes() + after)
        header = tmp_path / f"{name}.hdr"
        header.write_text(
            "ENVI\nlines = {}\nsamples = {}\nbands = {}\n".format(*cube.shape)
            + f"header offset = {len(before)}\ndata type = {ENVI_TYPES[cube.dtype.str[1:]]}\n"
            + f"interleave = {interleave}\nbyte order = {int(cube.dtype.str[0] == '>')}\n{fields}",
            encoding="utf-8",
        )
        return header

    return make


@pytest.fixture
def command(tmp_path):
    """Run `cubelink` as a process in the test's folder, and check how it ends."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "cubelink.cli", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
            **options,
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def listing(tmp_path):
    """The names in the test's folder, hidden ones too."""
    return lambda: sorted(path.name for path in tmp_path.iterdir())
