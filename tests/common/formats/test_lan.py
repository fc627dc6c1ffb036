import struct

import numpy as np
import pytest

from cubelink.common import InputError
from cubelink.common.files import open_scene
from cubelink.common.formats.gdal import grid_of


def write(path, cube, order="<", packing=2, kind=b"HEAD74"):
    lines, samples, bands = cube.shape
    sizes = "ii" if kind == b"HEAD74" else "ff"
    header = struct.pack(f"{order}6shh6x{sizes}88x4f", kind, packing, bands, samples, lines, 115, 985, 30, 30)
    path.write_bytes(header + cube.transpose(0, 2, 1).astype(order + ("i2" if packing else "u1")).tobytes())
    return path


@pytest.mark.parametrize("kind", [b"HEAD74", b"HEADER"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("packing", [0, 2])
def test_samples_and_place(tmp_path, convert, cube, order, packing, kind):
    source = cube if packing else cube % 256
    scene = open_scene(convert(write(tmp_path / "a.LAN", source, order, packing, kind), "b.hdr"))
    np.testing.assert_array_equal(scene.cube, source)
    assert grid_of(scene.fields).transform == (100, 30, 0, 1000, 0, -30)
    assert (tmp_path / "b.img").read_bytes() == (tmp_path / "a.LAN").read_bytes()


def test_refusals(tmp_path, cube):
    with pytest.raises(InputError, match="8- and 16-bit"):
        open_scene(write(tmp_path / "a.lan", cube, packing=1))
    (tmp_path / "b.lan").write_bytes(write(tmp_path / "a.lan", cube).read_bytes()[:-1])
    with pytest.raises(InputError, match="cut short"):
        open_scene(tmp_path / "b.lan")
