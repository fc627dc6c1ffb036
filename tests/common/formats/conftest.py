import pytest

from cubelink.common.fidelity import Fidelity
from cubelink.ground.files import decode_file
from cubelink.onboard import Settings
from cubelink.onboard.files import encode_file


@pytest.fixture
def convert(tmp_path):
    """Take a file through a stream, and return the output of the given name."""

    def run(source, name, fidelity=None, **selection):
        encode_file(source, tmp_path / "through.clk", Settings(fidelity or Fidelity()), force=True)
        return decode_file(tmp_path / "through.clk", tmp_path / name, **selection).path

    return run
