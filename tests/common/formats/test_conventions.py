import h5py
import netCDF4
import numpy as np
import pytest
import rasterio

from cubelink.common.cube.fields import numbers_of
from cubelink.common.cube.wavelengths import nanometres_of
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import Choice, open_scene

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
BLUE, RED = np.arange(400.0, 460, 10), np.arange(600.0, 660, 10)


def in_attributes(file, data):
    data.attrs.update(
        wavelengths=BLUE / 1000, wavelengths_units="um", fwhm=[5] * 6, good_wavelengths=[True] * 6
    )


def in_global_lists(file, data):
    file.attrs.update(List_Cw_Red=RED, List_Cw_Blue=BLUE, List_Fwhm_Red=[9] * 6, List_Fwhm_Blue=[5] * 6)


def in_another_group(file, data):
    for name, values in dict(red_wavelength=RED, blue_wavelength=BLUE, blue_bandpass=[5] * 6).items():
        file[f"sensor/{name}"] = values


@pytest.mark.parametrize("describe", [in_attributes, in_global_lists, in_another_group])
def test_wavelengths_are_found_and_settle_the_axes(tmp_path, cube, describe):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        describe(file, file.create_dataset("data/rhot_blue", data=cube.transpose(0, 2, 1)))
    scene = open_scene(tmp_path / "a.h5")
    np.testing.assert_array_equal(scene.cube, cube)
    np.testing.assert_allclose(nanometres_of(scene.fields, 6), BLUE)
    assert numbers_of(scene.fields, "fwhm", 6) == [5] * 6
    assert scene.fields.get("bbl") == ("{1, 1, 1, 1, 1, 1}" if describe is in_attributes else None)


def test_wavelengths_in_doubt_are_left_out(tmp_path, cube, caplog):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        in_another_group(file, file.create_dataset("rhot", data=cube))
    assert nanometres_of(open_scene(tmp_path / "a.h5").fields, 6) is None
    assert "could be sensor/blue_wavelength or sensor/red_wavelength" in caplog.text


def test_names_that_repeat_keep_every_value(tmp_path, cube):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["cube"], file["Logs/L4/Zenith"], file["Logs/L5/Zenith"] = cube, 30.0, 50.0
        file.attrs["title"], file["cube"].attrs["title"] = "flight", "radiance"
    assert open_scene(tmp_path / "a.h5", choice=Choice(axes="bip")).fields == {
        "Logs/L4/Zenith": "30.0",
        "Logs/L5/Zenith": "50.0",
        "global/title": "flight",
        "title": "radiance",
    }


def write(path, cube, fill=None, **attributes):
    with netCDF4.Dataset(path, "w") as file:
        dims = list(map(file.createDimension, ("y", "x", "band"), cube.shape))
        file.createVariable("cube", cube.dtype, dims, fill_value=fill)[:] = cube
        file["cube"].setncatts(attributes)
    return path


@pytest.mark.parametrize("fill", [None, 65535])
@pytest.mark.parametrize("max_error", [0, 30])
def test_samples_outside_the_valid_range_stay_masked(tmp_path, convert, cube, fill, max_error):
    flagged = cube.copy()
    flagged[:3], flagged[9, 4], flagged[20:30] = 65533, 7, 100
    source = write(tmp_path / "a.nc", flagged, fill, valid_range=np.uint16([100, 10000]))
    outside, fidelity = (
        ((flagged < 100) | (flagged > 10000)).transpose(2, 0, 1),
        Fidelity.of(max_error=max_error),
    )
    with netCDF4.Dataset(convert(source, "b.nc", fidelity)) as file:
        np.testing.assert_array_equal(file["cube"][:].mask, outside)
        assert max_error or (file["cube"][:].data == flagged.transpose(2, 0, 1)).all()
    for name in ("b.tif", "b.img"):
        with rasterio.open(convert(source, name, fidelity).with_name(name)) as image:
            np.testing.assert_array_equal(image.read_masks() == 0, outside)


@pytest.mark.parametrize("name", ["a.nc", "a.h5"])
def test_unsigned(tmp_path, cube, name):
    scene = open_scene(write(tmp_path / name, (cube * 9).view("i2"), -1, _Unsigned="true"))
    np.testing.assert_array_equal(scene.cube, cube * 9, strict=True)
    assert scene.nodata == 65535
