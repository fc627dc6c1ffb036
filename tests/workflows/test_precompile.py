import numpy as np
import pytest

from cubelink.common import OptionError
from cubelink.common.kernels.simd.cache import cache_folder
from cubelink.workflows.precompile import sample_type


def test_types_go_by_code_or_name():
    assert [sample_type(name) for name in ("u2", "Float32", ">i2")] == list(map(np.dtype, ("u2", "f4", "i2")))
    with pytest.raises(OptionError, match="u1, i1"):
        sample_type("f2")


def test_nothing_is_compiled_after_compile(tmp_path, command, make_envi, pines):
    assert command("compile", "--types", "u2").stdout.splitlines()[-1] == str(cache_folder())
    cube = pines.astype(">u2")
    cube[:20, :30], cube[50:60, 1::2] = 0, cube[50:60, :-1:2]
    make_envi(cube, interleave="bsq", fields="data ignore value = 0")
    assert "Compiling" not in command("encode", "scene.hdr", "a.clk", "--max-error", "3").stderr
    assert "Compiling" not in command("decode", "a.clk", "b.hdr").stderr
