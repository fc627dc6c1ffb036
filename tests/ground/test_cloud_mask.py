import io
from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from cubelink.common.container.trailer import file_bytes
from cubelink.common.cube.fields import lookup
from cubelink.common.cube.scene import Scene
from cubelink.common.files import open_scene
from cubelink.ground import Stream, decode
from cubelink.ground.facts import describe
from cubelink.ground.files import decode_file
from cubelink.onboard import Settings, encode_packets

FIELDS = {"map info": "{UTM, 1, 1, 500000, 4400000, 30, 20, 16, North, WGS-84}"}


@pytest.fixture(scope="module")
def clouds():
    lines, samples = np.ogrid[:300, :145]
    return (lines - 100) ** 2 + (samples - 60) ** 2 < 50**2


@pytest.fixture(scope="module")
def data(long, clouds):
    return file_bytes(encode_packets(replace(Scene(long[:300], FIELDS), mask=clouds), Settings()))


def test_a_stream_gives_its_mask_and_claims_no_more_than_it_holds(data, long, long_stream, clouds):
    np.testing.assert_array_equal(Stream(data).mask(), clouds, strict=True)
    np.testing.assert_array_equal(decode(data)[~clouds], long[:300][~clouds])
    facts = describe(data)
    assert (facts["lossless"], facts["max_error"]) == (False, None)
    assert facts["mask"] == {"pixels": clouds.sum(), "max_error_outside": 0}
    assert not Stream(long_stream).mask(lines=(0, 9)).any() and describe(long_stream)["mask"] is None


@pytest.mark.parametrize("suffix", [".hdr", ".tif", ".nc", ".npy"])
def test_a_decoded_cube_comes_with_its_mask(tmp_path, data, clouds, suffix):
    decoded = decode_file(data, tmp_path / f"a{suffix}", lines=(60, 140), samples=(5, 70))
    cube, mask = open_scene(decoded.path), open_scene(tmp_path / f"a.cloud.mask{suffix}")
    np.testing.assert_array_equal(np.asarray(mask.cube)[..., 0], clouds[60:140, 5:70])
    if suffix != ".npy":
        assert lookup(cube.fields, "cubelink mask") == f"a.cloud.mask{suffix}"
        assert lookup(cube.fields, "cubelink mode") == "lossless outside its cloud mask"
        assert "500150" in mask.fields["map info"] and mask.fields["map info"] == cube.fields["map info"]


def test_a_partial_cube_has_one_too_until_the_whole_replaces_it(tmp_path, data, listing):
    decode_file(data[: len(data) // 2], tmp_path / "a.hdr", partial=True)
    assert {"a.partial.cloud.mask.hdr", "a.partial.mask.hdr"} < set(listing())
    decode_file(data, tmp_path / "a.hdr", force=True)
    assert listing() == ["a.cloud.mask.hdr", "a.cloud.mask.img", "a.hdr", "a.img"]


@pytest.mark.parametrize("chunks", [None, {}])
def test_xarray_has_it_as_a_coordinate(data, clouds, chunks):
    dataset = xr.open_dataset(io.BytesIO(data), chunks=chunks)
    np.testing.assert_array_equal(dataset.cube.cloud_mask[::-3, 50:], clouds[::-3, 50:], strict=True)
    assert dataset.cubelink_mask == "cloud_mask"
