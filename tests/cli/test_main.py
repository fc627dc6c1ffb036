import os
from importlib.metadata import version

import pytest

from cubelink.onboard import encode


@pytest.mark.parametrize("arguments", ["--help", "encode --help", "simulate --help", "info a.clk"])
def test_help_and_info_load_no_numba(tmp_path, command, cube, arguments):
    (tmp_path / "a.clk").write_bytes(encode(cube))
    imports = command(*arguments.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "typer" in imports and "numba" not in imports


def test_encode_loads_nothing_of_the_grounds(command, make_envi, cube):
    done = command("encode", make_envi(cube), "a.clk", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert "cubelink.onboard" in done.stderr and "cubelink.ground" not in done.stderr


def test_version(command):
    assert command("--version").stdout == f"cubelink {version('cubelink')}\n"


def test_wrong_usage(command):
    assert "--rate" in command("encode", "a.hdr", "a.clk", "--rate", "low", status=2).stderr
