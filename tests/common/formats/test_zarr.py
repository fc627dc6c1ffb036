import numpy as np
import pytest
import rasterio
import xarray as xr
import zarr

from cubelink.common import InputError
from cubelink.common.cube.wavelengths import nanometres_of
from cubelink.common.files import open_scene
from cubelink.common.formats.gdal import grid_of
from cubelink.ground import decode


@pytest.mark.parametrize("version", [2, 3])
def test_a_dataset_of_xarray(tmp_path, cube, version):
    values = np.where(cube % 9, cube, np.nan).astype("f4")
    coords = {
        "y": 995.0 - 10 * np.arange(70),
        "x": 105.0 + 10 * np.arange(21),
        "wavelength": 400.0 + np.arange(6),
    }
    array = xr.DataArray(values, coords, name="radiance", attrs={"grid_mapping": "crs", "by": {"a": [1]}})
    dataset = array.transpose("wavelength", "y", "x").to_dataset()
    dataset["crs"] = ((), 0, {"crs_wkt": rasterio.CRS.from_epsg(32632).to_wkt()})
    encoding = {"radiance": {"_FillValue": -9999.0, "chunks": (2, 32, 8)}}
    dataset.to_zarr(tmp_path / "store", zarr_format=version, encoding=encoding, consolidated=False)
    scene = open_scene(tmp_path / "store")
    np.testing.assert_array_equal(scene.cube, np.nan_to_num(values, nan=-9999), strict=True)
    assert (scene.nodata, nanometres_of(scene.fields, 6)[-1]) == (-9999, 405)
    assert grid_of(scene.fields).transform == (100, 10, 0, 1000, 0, -10)


def test_a_bare_array_is_one_input(tmp_path, cube, command):
    zarr.create_array(tmp_path / "a.zarr", data=cube)
    command("encode", "a.zarr", "a.clk")
    np.testing.assert_array_equal(decode(tmp_path / "a.clk"), cube)
    assert open_scene(tmp_path / "a.zarr").nodata is None


def test_refusals(tmp_path, cube):
    (tmp_path / "a.zarr").mkdir()
    with pytest.raises(InputError, match="no Zarr file"):
        open_scene(tmp_path / "a.zarr")
    zarr.create_array(tmp_path / "b.zarr", data=cube, zarr_format=2, compressors={"id": "pickle"})
    with pytest.raises(InputError, match="pickle"):
        open_scene(tmp_path / "b.zarr")
