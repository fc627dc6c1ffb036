"""What GDAL makes of our outputs is what it makes of their source."""

from concurrent.futures import ThreadPoolExecutor

import h5py
import netCDF4
import numpy as np
import pytest
import rasterio
from rasterio import warp

from cubelink.common.cube.georeference import map_fields, tie_points_of
from cubelink.common.files import Choice, open_scene
from cubelink.common.formats.gdal import grid_of

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
CUBE = np.arange(3 * 12 * 8, dtype="u2").reshape(3, 12, 8)
WKT = rasterio.CRS.from_epsg(32632).to_wkt()
X, Y = 733210.0 + 20 * np.arange(8), 4974890.0 - 20 * np.arange(12)
GRID = (733200, 20, 0, 4974900, 0, -20)
LAMBERT = dict(
    grid_mapping_name="lambert_conformal_conic",
    standard_parallel=[33.0, 45.0],
    longitude_of_central_meridian=263.0,
    latitude_of_projection_origin=40.0,
    earth_radius=6371200.0,
)
GEOS = dict(grid_mapping_name="geostationary", perspective_point_height=35786023.0, sweep_angle_axis="x")
GEOS_WKT = rasterio.CRS.from_proj4("+proj=geos +h=35786023 +sweep=x +datum=WGS84").to_wkt()
POLE = dict(
    grid_mapping_name="rotated_latitude_longitude",
    grid_north_pole_longitude=-162.0,
    grid_north_pole_latitude=39.25,
    earth_radius=6367470.0,
)
PACKED = {"x": dict(scale_factor=20.0, add_offset=X[0]), "y": dict(scale_factor=-20.0, add_offset=Y[0])}
CF = {
    "stale transform": dict(mapping={"crs_wkt": WKT, "GeoTransform": "699960 20 0 5000040 -20 0"}),
    "packed": dict(x=np.arange(8, dtype="i2"), y=np.arange(12, dtype="i2"), more=PACKED),
    "km, rising": dict(mapping=LAMBERT, x=X / 1000, y=Y[::-1] / 1e4, units="km"),
    "radians": dict(mapping=GEOS, x=np.arange(8) / 100, y=-np.arange(12) / 100, units="rad"),
    "radians, WKT": dict(
        mapping=GEOS | {"crs_wkt": GEOS_WKT}, x=np.arange(8) / 100, y=-np.arange(12) / 100, units="rad"
    ),
    "rotated pole": dict(mapping=POLE, x=np.arange(8) / 4, y=np.arange(12) / 4, units="degrees"),
    "long form": dict(named="other: lat lon crs: x y"),
}


def write_cf(path, mapping=None, x=X, y=Y, units="m", more=None, named="crs", dims=("band", "y", "x")):
    with netCDF4.Dataset(path, "w") as file:
        for dim, size in zip(("band", "y", "x"), CUBE.shape, strict=True):
            file.createDimension(dim, size)
        for dim, values in (("x", x), ("y", y)):
            file.createVariable(dim, values.dtype, (dim,))[:] = values
            own = {"standard_name": f"projection_{dim}_coordinate", "units": units}
            file[dim].setncatts(own | (more or {}).get(dim, {}))
        file.createVariable("crs", "i4").setncatts(mapping or {"crs_wkt": WKT})
        file.createVariable("other", "i4").grid_mapping_name = "latitude_longitude"
        file.createVariable("cube", "u2", dims)[:] = CUBE.transpose(
            [("band", "y", "x").index(d) for d in dims]
        )
        file["cube"].grid_mapping = named
    return path


def where(path):
    """The longitude and latitude of one pixel, found by its value."""
    with rasterio.open(path) as image:
        ((line, sample),) = np.argwhere(image.read(1) == CUBE[0, 9, 5])
        x, y = image.xy(line, sample)
        return np.ravel(warp.transform(image.crs, "EPSG:4326", [x], [y]))


def check_outputs(source, convert):
    for name in ("b.img", "b.tif", "b.nc"):
        output = convert(source, name, lines=(4, 11)).with_name(name)
        np.testing.assert_allclose(where(output), where(source), atol=1e-9, rtol=0, err_msg=name)


@pytest.mark.parametrize("case", CF)
def test_cf(tmp_path, convert, case):
    check_outputs(write_cf(tmp_path / "a.nc", **CF[case]), convert)


@pytest.mark.parametrize(
    "info",
    [
        "UTM, 12, 20, 500000, 4000000, 30, 30, 11, North, WGS-84, units=Meters, rotation=75",
        "UTM, 1, 1, 500000, 4000000, 30, 15, 11, South, North America 1927, rotation=30",
        "UTM, 1.5, 1.5, 500, 4000, 0.03, 0.03, 11, North, WGS-84, units=Km",
        "Geographic Lat/Lon, 1, 1, -421200, 129600, 3, 3, WGS-84, units=Seconds",
    ],
)
def test_envi(make_envi, convert, info):
    header = make_envi(CUBE.transpose(1, 2, 0), fields=f"map info = {{{info}}}")
    check_outputs(header.with_suffix(".img"), convert)


@pytest.mark.parametrize(
    ("units", "metres"), [("km", 1000), ("Kilometers", 1000), ("0.5 metre", 0.5), ("ft", 0.3048)]
)
def test_coordinates_in_other_units_than_their_wkt(tmp_path, units, metres):
    source = write_cf(tmp_path / "a.nc", x=X / metres, y=Y / metres, units=units)
    assert grid_of(open_scene(source).fields).transform == pytest.approx(GRID, abs=1e-6)


def test_any_order_of_axes_in_any_container(tmp_path):
    source = write_cf(tmp_path / "a.h5", dims=("x", "band", "y"))
    assert grid_of(open_scene(source).fields).transform == GRID
    turned = open_scene(source, choice=Choice(axes="lines,bands,samples"))
    assert grid_of(turned.fields).transform.at(9, 5) == pytest.approx((733300, 4974720))


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (dict(x=X + 9 * (np.arange(8) == 2)), "'x' has no even spacing"),
        (dict(mapping={"grid_mapping_name": "home_made"}), "cannot read the CRS"),
        (dict(named="gone"), "'gone' is not in the file"),
    ],
)
def test_what_cannot_be_placed_is_not(tmp_path, caplog, case, cause):
    assert not map_fields(open_scene(write_cf(tmp_path / "a.nc", **case)).fields)
    assert "is not placed on the map" in caplog.text and cause in caplog.text


@pytest.mark.parametrize(
    "listed", ["", 'DataFieldName="radiance"\nDataType=H5T\nDimList=("YDim","XDim","Band")']
)
def test_hdf_eos(tmp_path, listed):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        data = file.create_dataset("HDFEOS/GRIDS/HYP/Data Fields/radiance", data=CUBE.transpose(1, 2, 0))
        data.attrs.update({} if listed else {"wavelengths": [450.0, 550, 650]})
        file["HDFEOS INFORMATION/StructMetadata.0"] = np.bytes_(
            'GROUP=GridStructure\n\tGROUP=GRID_1\n\t\tGridName="HYP"\nXDim=8\nYDim=12\n'
            "UpperLeftPointMtrs=(733200.0, 4974900.0)\nLowerRightMtrs=(733360.0,4974660.0)\n"
            f"Projection=HE5_GCTP_UTM\nZoneCode=-32\nSphereCode=12\nGROUP=DataField\n{listed}\n"
            "END_GROUP=DataField\nEND_GROUP=GRID_1\nEND_GROUP=GridStructure\nEND\n"
        )
    grid = grid_of(open_scene(tmp_path / "a.h5").fields)
    assert (grid.transform, rasterio.CRS.from_wkt(grid.wkt).to_epsg()) == (GRID, 32732)


@pytest.mark.parametrize("own", [{}, {"grid_mapping": "utm"}])
def test_a_swath_does_not_take_the_grid_of_its_lookup_table(tmp_path, own):
    lines, samples = np.indices((12, 8))
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        for name, size in dict(wavelength=3, lines=12, samples=8, northing=5, easting=4).items():
            file.createDimension(name, size)
        file.createVariable("radiance", "u2", ("wavelength", "lines", "samples"))[:] = CUBE
        file["radiance"].setncatts(own)
        file.createVariable("utm", "i4").setncatts({"crs_wkt": WKT, "GeoTransform": "5 4 0 9 0 -4"})
        file.createVariable("table/line", "i4", ("northing", "easting")).grid_mapping = "utm"
        packed = file.createVariable("lat", "i4", ("samples", "lines"))
        packed.scale_factor, packed[:] = 1e-3, (20 - lines / 100).T
        file.createVariable("lon", "f8", ("lines", "samples"))[:] = (359.97 + samples / 100) % 360 - 180
    fields = open_scene(tmp_path / "a.nc").fields
    assert list(map_fields(fields)) == ["geo points"]
    assert tie_points_of(fields)[-1] == pytest.approx((7.5, 11.5, 19.89, 180.04))


def test_gdal_reads_past_long_fields(make_envi, convert):
    names = ",\n".join(f"Band {band} ({band * 5.123456:.6f} Nanometers)" for band in range(425))
    place = "map info = {UTM, 1, 1, 733200, 4974900, 20, 20, 32, North, WGS-84}\ndata ignore value = 9"
    fields = f"history = {'word ' * 3000}\nband names = {{{names}}}\n{place}"
    header = convert(make_envi(np.ones((2, 2, 425), "u2"), fields=fields), "b.hdr", bands=range(5, 420))
    with rasterio.open(header.with_suffix(".img")) as image:
        assert (image.transform.to_gdal(), image.nodata) == (GRID, 9)
        assert image.descriptions[-1].startswith("Band 419 ")
    assert open_scene(header).fields["history"].count("word") == 3000


def test_the_libraries_print_nothing_in_a_worker(tmp_path, capfd):
    source = write_cf(tmp_path / "a.nc")
    with ThreadPoolExecutor(1) as worker:
        np.testing.assert_array_equal(
            worker.submit(lambda: open_scene(source).cube[:, :, 0]).result(), CUBE[0]
        )
    assert capfd.readouterr().err == ""
