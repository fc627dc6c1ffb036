import io
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

from cubelink.common import IncompleteError, InputError
from cubelink.common.sample import sample_path
from cubelink.ground import Stream, random_access
from cubelink.ground.decoder.strip import SegmentDecoder
from cubelink.onboard.files import encode_file

FIELDS = (
    "wavelength = {650, 680, 660, 700}\nwavelength units = Nanometers\nsensor type = AVIRIS\n"
    "map info = {UTM, 1, 1, 500000, 4400000, 30, 20, 16, North, WGS-84}\n"
)


@pytest.fixture
def encoded(tmp_path, make_envi):
    def run(cube, fields=FIELDS, name="a.clk"):
        encode_file(make_envi(cube, fields=fields), tmp_path / name, force=True)
        return tmp_path / name

    return run


def test_coordinates(encoded, long):
    dataset = xr.open_dataset(encoded(long[:50].astype(">u2")))
    np.testing.assert_array_equal(dataset.cube, long[:50], strict=True)
    assert (dataset.cube.dims, dataset.attrs["sensor_type"]) == (("y", "x", "band"), "AVIRIS")
    assert "UTM zone 16N" in dataset.spatial_ref.crs_wkt and dataset.wavelength.units == "nm"
    assert dataset.cube.sel(x=500105, y=4399950).sel(wavelength=662, method="nearest") == long[2, 3, 2]
    assert dataset.sel(wavelength=slice(655, 690)).band.values.tolist() == [1, 2]
    assert dataset.sel(wavelength=[700, 660]).band.values.tolist() == [3, 2]


def test_the_shipped_scene_has_wavelengths_that_step_back(tmp_path, pines):
    encode_file(sample_path(), tmp_path / "a.clk")
    red = xr.open_dataset(tmp_path / "a.clk").cube.sel(wavelength=650, method="nearest")
    assert abs(red.wavelength - 650) < 5
    np.testing.assert_array_equal(red, pines[:, :, int(red.band)])


def test_a_turned_grid_has_a_place_for_each_pixel(encoded, long):
    dataset = xr.open_dataset(encoded(long[:9], "map info = {Arbitrary, 1, 1, 100, 200, 2, 2, rotation=90}"))
    assert (dataset.xc[3, 0].item(), dataset.yc[3, 0].item()) == pytest.approx((107, 201))


def test_no_data_and_gains_follow_xarray(encoded, long):
    holed = long[:9].copy()
    holed[2] = 0
    path = encoded(holed, "data ignore value = 0\ndata gain values = {0.5, 0.5, 0.5, 0.5}")
    np.testing.assert_array_equal(xr.open_dataset(path).cube, np.where(holed, holed / 2, np.nan))
    np.testing.assert_array_equal(xr.open_dataset(path, mask_and_scale=False).cube, holed, strict=True)


@pytest.fixture
def decoded(monkeypatch):
    """An item for each strip that is decoded."""
    calls, decode = [], SegmentDecoder.decode
    monkeypatch.setattr(SegmentDecoder, "decode", lambda *given: calls.append(1) or decode(*given))
    return calls


def test_only_the_strips_that_are_indexed_are_decoded(encoded, long, decoded):
    cube = xr.open_dataset(encoded(long)).cube
    assert not decoded
    np.testing.assert_array_equal(cube[130:146], long[130:146])
    assert len(decoded) == 1
    np.testing.assert_array_equal(cube[[2400, 3, 3], ::-7, [3, 0]], long[[2400, 3, 3]][:, ::-7][:, :, [3, 0]])
    assert len(decoded) == 3
    for key in (np.s_[5, 6, 1], np.s_[7:7], np.s_[::-500, 4], np.s_[-1]):
        np.testing.assert_array_equal(cube[key], long[key], strict=True)


def test_an_incomplete_stream_is_read_only_on_request(encoded, long):
    path = encoded(long[:300])
    path.write_bytes(path.read_bytes()[:-5000])
    np.testing.assert_array_equal(xr.open_dataset(path).cube[:10], long[:10])
    with pytest.raises(IncompleteError, match="partial=True"):
        xr.open_dataset(path).load()
    dataset = xr.open_dataset(path, partial=True).load()
    assert dataset.layers[[0, -1]].values.tolist() == [3, 2] and "incomplete" in dataset.cubelink_mode


def test_a_replaced_file_is_noticed(encoded, long):
    copy = pickle.loads(pickle.dumps(xr.open_dataset(encoded(long[:20]))))
    np.testing.assert_array_equal(copy.cube[3], long[3])
    encoded(long[:30])
    with pytest.raises(InputError, match="has changed"):
        copy.load()


@pytest.mark.parametrize("chunks", [None, {}])
def test_a_loop_over_bands_or_pixels_decodes_each_strip_once(encoded, long, decoded, chunks):
    path = encoded(long[:300])
    cube = xr.open_dataset(path, chunks=chunks).cube
    np.testing.assert_array_equal(cube[130, 7], long[130, 7])
    assert len(decoded) == 1
    for band in range(4):
        values = cube[:, :, band].values
        np.testing.assert_array_equal(values, long[:300, :, band])
        values[:] = 0
    cube[:64].values[:] = 0
    np.testing.assert_array_equal(cube[130, 7], long[130, 7])
    assert len(decoded) == len(list(Stream(path).tiling.strips_of(range(300))))


def test_a_cube_beyond_the_cache_keeps_the_bands_nearby(encoded, long, decoded, monkeypatch):
    monkeypatch.setattr(random_access, "CACHE_BYTES", long[:400, :, :2].nbytes)
    cube = xr.open_dataset(encoded(long[:300])).cube
    counts = [len(decoded) for band in range(4) if np.array_equal(cube[:, :, band], long[:300, :, band])]
    assert counts == [counts[0], counts[0], 2 * counts[0], 2 * counts[0]]


def test_the_usual_options_and_sources(encoded, long):
    path = encoded(long[:9])
    for options in {"decode_times": False}, {"decode_coords": "all"}, {"decode_cf": False}:
        np.testing.assert_array_equal(xr.open_dataset(path, **options).cube, long[:9])
    with path.open("rb") as file:
        for source in file, io.BytesIO(path.read_bytes()), path.read_bytes():
            np.testing.assert_array_equal(xr.open_dataset(source).cube[3], long[3])


@pytest.mark.skipif(not os.path.exists("/proc/self/maps"), reason="it needs the list of mapped files")
def test_closing_lets_go_of_the_file(encoded, long):
    path, maps = encoded(long[:9]), Path("/proc/self/maps")
    with xr.open_dataset(path) as dataset:
        assert dataset.cube[0, 0, 0] == long[0, 0, 0] and str(path) in maps.read_text()
    assert str(path) not in maps.read_text()
