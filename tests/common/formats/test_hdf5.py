import h5py
import numpy as np
import pytest
import rasterio
from spectral.io import envi

from cubelink.common import InputError, OptionError
from cubelink.common.files import Choice, open_scene


@pytest.mark.filterwarnings("ignore:Parameters with")
def test_neon(tmp_path, convert, cube):
    with h5py.File(tmp_path / "NEON.h5", "w") as file:
        group = file.create_group("SERC/Reflectance")
        group.attrs["Band_Window_1_Nanometers"] = [1340, 1445]
        data = group.create_dataset(
            "Reflectance_Data", data=cube.astype("i2"), chunks=(9, 7, 3), compression=4
        )
        data.attrs.update(Data_Ignore_Value=-9999.0, Scale_Factor=10000.0, Interleave=np.bytes_("BSQ"))
        data.attrs["Dimension_Labels"] = np.bytes_("Line, Sample, Wavelength")
        group["Metadata/Spectral_Data/Wavelength"] = np.float32([383.5, 388.5, 393.5, 398.5, 403.5, 408.5])
        group["Metadata/Spectral_Data/Wavelength"].attrs["Units"] = np.bytes_("nanometers")
        group["Metadata/Spectral_Data/FWHM"] = np.full(6, 5.75, "f4")
        group["Metadata/Coordinate_System/Map_Info"] = (
            b"UTM,  1.000,  1.000,  368000.00,  4307000.0,  1.0,  1.0,  18,  North,  WGS-84,  units=Meters, 0"
        )
        group["Metadata/Coordinate_System/EPSG Code"] = b"32618"
        group["Metadata/Ancillary_Imagery/Weather_Quality_Indicator"] = np.zeros((70, 21, 3), "u1")
    image = envi.open(convert(tmp_path / "NEON.h5", "b.hdr"))
    np.testing.assert_allclose(np.asarray(image.load()), cube / 10000, rtol=1e-6)
    assert (image.bands.centers[1], image.bands.bandwidths[0], image.bands.band_unit) == (
        388.5,
        5.75,
        "Nanometers",
    )
    with rasterio.open(convert(tmp_path / "NEON.h5", "b.tif")) as tiff:
        assert (tiff.crs.to_epsg(), tiff.bounds.left, tiff.bounds.top, tiff.nodata) == (
            32618,
            368e3,
            4307e3,
            -9999,
        )
        assert tiff.tags()["Band_Window_1_Nanometers"] == "{1340, 1445}"


def test_doubt_is_met_with_the_candidates_and_the_option(tmp_path, command, cube):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["day/one"], file["day/two"] = cube.transpose(2, 0, 1).astype(">u2"), cube
    message = command("encode", "a.h5", "a.clk", status=1).stderr
    assert "day/one (6 x 70 x 21) or day/two (70 x 21 x 6)" in message and "--variable" in message
    with pytest.raises(InputError, match=r"--axes bands,lines,samples \(6 bands\)"):
        open_scene(tmp_path / "a.h5", choice=Choice("one"))
    with pytest.raises(InputError, match=r"no cube named 'three'.*day/one"):
        open_scene(tmp_path / "a.h5", choice=Choice("three"))
    command("encode", "a.h5", "a.clk", "--variable", "one", "--axes", "bands,lines,samples")
    done = command("compare", "a.h5", "a.clk", "--variable", "/day/two", "--axes", "bip")
    assert done.stdout.split()[:2] == ["identical", "yes"]


def test_wavelengths_settle_the_axes(tmp_path, cube):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["data"], file["wavelengths"] = cube.transpose(0, 2, 1), np.arange(400, 460, 10)
    scene = open_scene(tmp_path / "a.h5")
    np.testing.assert_array_equal(scene.cube, cube)
    assert scene.interleave == "bil"


def test_options_that_make_no_sense(make_envi, cube):
    with pytest.raises(OptionError, match="in any order"):
        Choice(axes="lines,lines,bands")
    with pytest.raises(OptionError, match="does not apply"):
        open_scene(make_envi(cube), choice=Choice(axes="bsq"))


@pytest.mark.parametrize("pointer", ["link", "storage", "virtual"])
def test_a_file_that_points_to_another_is_refused(tmp_path, cube, pointer):
    with h5py.File(tmp_path / "other.h5", "w") as other, h5py.File(tmp_path / "a.h5", "w") as file:
        other["cube"] = cube
        if pointer == "link":
            file["cube"] = h5py.ExternalLink(tmp_path / "other.h5", "cube")
        elif pointer == "storage":
            file.create_dataset("cube", (4, 4, 4), "u1", external=[(tmp_path / "other.h5", 0, 64)])
        else:
            layout = h5py.VirtualLayout(cube.shape, cube.dtype)
            layout[:] = h5py.VirtualSource(other["cube"])
            file.create_virtual_dataset("cube", layout)
    with pytest.raises(InputError, match="points to another file"):
        open_scene(tmp_path / "a.h5", choice=Choice(axes="bip"))
