import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import xarray as xr

from cubelink.common import InputError
from cubelink.common.cube.fields import OMITTED, nodata_of, numbers_of, unlisted
from cubelink.common.cube.georeference import tie_points_of
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import Choice, open_scene
from cubelink.common.formats.gdal import grid_of

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
WAVELENGTHS = [381.0056, 388.4092, 395.8158, 403.2254, 410.638, 418.0536]
UTM = "map info = {UTM, 1, 1, 500000, 4400000, 30, 30, 16, North, WGS-84}\n"


@pytest.fixture
def emit(tmp_path, cube):
    """As the L2A reflectance product is laid out. Gives the file and its samples."""
    reflectance = (cube / 10000).astype("f4")
    reflectance[3:6, 2:9] = -9999
    with netCDF4.Dataset(tmp_path / "EMIT.nc", "w") as file:
        file.setncatts({"title": "EMIT L2A", "geotransform": [30, 5e-4, 0, 20, 0, -5e-4], "summary": "a\nb"})
        file.spatial_ref = rasterio.CRS.from_epsg(4326).to_wkt()
        for name, size in dict(downtrack=70, crosstrack=21, bands=6, ortho_y=9, ortho_x=8).items():
            file.createDimension(name, size)
        lines, samples = np.indices(cube.shape[:2])
        for name, dims, values, units in (
            ("reflectance", "downtrack crosstrack bands", reflectance, "unitless"),
            ("sensor_band_parameters/wavelengths", "bands", np.float32(WAVELENGTHS), "nm"),
            ("sensor_band_parameters/fwhm", "bands", np.full(6, 8.415, "f4"), "nm"),
            ("sensor_band_parameters/good_wavelengths", "bands", np.int16([1, 1, 0, 1, 1, 1]), "unitless"),
            ("location/lat", "downtrack crosstrack", 20 - lines / 1000, "degrees north"),
            ("location/lon", "downtrack crosstrack", 30 + samples / 1000, "degrees east"),
            ("location/glt_x", "ortho_y ortho_x", np.ones((9, 8), "i4"), "pixel location"),
        ):
            variable = file.createVariable(name, values.dtype, dims.split(), fill_value=-9999, zlib=True)
            variable[:], variable.units = values, units
    return tmp_path / "EMIT.nc", reflectance


@pytest.mark.parametrize("suffix", [".nc", ".h5"])
def test_emit(emit, convert, suffix):
    source, reflectance = emit
    scene = open_scene(
        convert(source.rename(source.with_suffix(suffix)), "b.hdr", Fidelity.of(max_error=0.001))
    )
    assert np.abs(scene.cube - reflectance).max() <= 0.001 and (scene.cube[3:6, 2:9] == -9999).all()
    fields = scene.fields
    assert (nodata_of(fields), fields["title"], fields["wavelength units"]) == (
        -9999,
        "EMIT L2A",
        "Nanometers",
    )
    assert numbers_of(fields, "wavelength", 6) == WAVELENGTHS
    assert numbers_of(fields, "bbl", 6) == [1, 1, 0, 1, 1, 1]
    assert grid_of(fields) is None  # its geotransform is that of another grid
    assert tie_points_of(fields)[-1] == pytest.approx((20.5, 69.5, 19.931, 30.02))
    assert sorted(unlisted(fields[OMITTED])) == ["location/glt_x", "location/lat", "location/lon"]


def test_encode_says_what_it_leaves_out(emit, command):
    assert "but not location/lat" in command("encode", emit[0], "a.clk").stderr


def test_xarray_and_gdal_read_what_is_written(emit, convert):
    source, reflectance = emit
    output = convert(source, "b.nc")
    with xr.open_dataset(output) as dataset:
        expected = np.where(reflectance == -9999, np.nan, reflectance)
        np.testing.assert_array_equal(dataset.cube.transpose("y", "x", "band"), expected, strict=True)
        assert dataset.wavelength.values.tolist() == WAVELENGTHS and dataset.wavelength.units == "nm"
        assert dataset.attrs["title"] == "EMIT L2A"
    with rasterio.open(output) as image:
        np.testing.assert_array_equal(image.read().transpose(1, 2, 0), reflectance)
        assert (image.nodata, image.crs) == (-9999, None)
    again = open_scene(output)
    assert (again.nodata, numbers_of(again.fields, "bbl", 6)[2]) == (-9999, 0)


def test_a_map_and_odd_fields_are_written(make_envi, convert, cube):
    fields = (
        UTM + "band names = {a, b, c, d, e, f}\nx = {1, 2, 3, 4, 5, 6}\n_NCProperties = 1\na/b = c\n; note\n"
    )
    header = make_envi(cube.astype(">u2"), fields=fields)
    header.write_bytes(header.read_bytes() + b"unit = \xb5m\n")
    with rasterio.open(output := convert(header, "b.nc")) as image:
        assert (image.crs.to_epsg(), image.transform.to_gdal()) == (32616, (500000, 30, 0, 4400000, 0, -30))
        np.testing.assert_array_equal(image.read().transpose(1, 2, 0), cube)
    scene = open_scene(output)
    assert scene.nodata is None and OMITTED not in scene.fields
    assert [scene.fields[key] for key in ("band names", "a_b", ";", "unit")] == [
        "{a, b, c, d, e, f}",
        "c",
        "; note",
        r"\xb5m",
    ]


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC"])
@pytest.mark.parametrize("dims", [("time", "wl", "lat", "lon"), ("lon", "wl", "lat")])
def test_packed_values_keep_their_meaning(tmp_path, convert, cube, format, dims):
    values = cube * 0.25 + 100
    values[0, 0] = np.nan
    coords = {"lat": np.float32(40 + np.arange(70) / 64), "lon": -87 + np.arange(21) / 10, "wl": WAVELENGTHS}
    array = xr.DataArray(values, coords, ("lat", "lon", "wl"), "radiance").expand_dims("time")
    array = (array if "time" in dims else array.squeeze("time")).transpose(*dims)
    array.lon.attrs["units"] = "degrees_east"
    packing = {"dtype": "i2", "scale_factor": 0.25, "add_offset": 100, "_FillValue": -1}
    array.to_netcdf(tmp_path / "a.nc", format=format, engine="netcdf4", encoding={"radiance": packing})
    with xr.open_dataset(convert(tmp_path / "a.nc", "b.nc")) as dataset:
        assert dataset.cube.encoding["dtype"] == "i2" and "WGS 84" in dataset.spatial_ref.crs_wkt
        np.testing.assert_array_equal(dataset.cube.transpose("y", "x", "band"), values)
        np.testing.assert_allclose(dataset.y, coords["lat"])
        np.testing.assert_allclose(dataset.x, coords["lon"])


def test_the_bands_that_gdal_writes_are_one_cube(tmp_path, make_envi, convert, cube):
    small = cube.astype("u1")
    rasterio.shutil.copy(make_envi(small, fields=UTM).with_suffix(".img"), tmp_path / "a.nc", driver="netCDF")
    with rasterio.open(convert(tmp_path / "a.nc", "b.tif")) as image:
        line, sample = image.index(500000 + 30 * 3.5, 4400000 - 30 * 11.5)
        np.testing.assert_array_equal(image.read()[:, line, sample], small[11, 3], strict=True)
        assert image.crs.to_epsg() == 32616


def test_unwritten_floats_and_two_fill_values(tmp_path, cube):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        dims = [file.createDimension(*pair) for pair in zip(("y", "x", "band"), cube.shape, strict=True)]
        file.createVariable("half", "f4", dims)[:30] = cube[:30]
        file.createVariable("two", "i2", dims, fill_value=-1).missing_value = np.int16(-2)
    half = open_scene(tmp_path / "a.nc", choice=Choice("half"))
    assert (half.cube[30:] == half.nodata).all()
    with pytest.raises(InputError, match=r"-1\.0 and -2\.0.*--nodata"):
        open_scene(tmp_path / "a.nc", choice=Choice("two"))


@pytest.mark.parametrize("format", ["NETCDF4", "NETCDF3_CLASSIC"])
def test_a_cut_file_is_refused(tmp_path, cube, format):
    path = tmp_path / "a.nc"
    xr.DataArray(cube.astype("i2"), dims=("y", "x", "band")).to_netcdf(path, format=format, engine="netcdf4")
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match="cut short"):
        open_scene(path)


def test_a_link_to_another_file_is_refused(emit, tmp_path):
    with h5py.File(tmp_path / "b.nc", "w") as file:
        file["cube"] = h5py.ExternalLink(emit[0], "reflectance")
    with pytest.raises(InputError, match="points to another file"):
        open_scene(tmp_path / "b.nc")
