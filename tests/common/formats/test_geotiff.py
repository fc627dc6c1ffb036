import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.enums import ColorInterp
from rasterio.rpc import RPC
from rasterio.transform import Affine
from spectral.io import envi

from cubelink.common import InputError, OutputError
from cubelink.common.cube.fields import OMITTED
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import Choice, open_scene

pytestmark = pytest.mark.filterwarnings(
    "ignore:Dataset has no geotransform", "ignore:Use `@`", "ignore:Parameters with"
)
NORTH_UP = Affine(30.000000001, 0, 500000.123456789, 0, -29.5, 4400000.987654321)
GRIDS = {
    "north up": NORTH_UP,
    "south up": Affine(30, 0, 500000, 0, 30, 4400000),
    "turned": Affine(14.6, -7.4, 5e5, -7.4, -14.6, 44e5),
    "sheared": Affine(30, 4, 500000, 1, -20, 4400000),
}


def write(path, cube, describe=lambda file: None, **profile):
    height, width, count = cube.shape
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype=cube.dtype.name, **profile) as file:
        file.write(cube.transpose(2, 0, 1))
        describe(file)
    return path


def samples(file):
    return file.read().transpose(1, 2, 0)


def describe_fully(file):
    file.update_tags(sensor="AVIRIS \xb5", note="two\nlines, {braced}", interleave="stale")
    file.descriptions = ["blue, deep", "50%", None, "%2C", "e", "f"]
    file.scales, file.offsets, file.units = [0.1, 0.2, 1, 1, 1, 1], [-1.5] * 6, ["W/m2"] * 6
    for band in file.indexes:
        file.update_tags(band, wavelength=400 + 10.5 * band, wavelength_units="nm", STATISTICS_MEAN=1)
    file.update_tags(2, remark="noisy, at times")


@pytest.mark.parametrize(
    "layout",
    [{}, {"interleave": "band", "compress": "lzw"}, {"tiled": True, "blockxsize": 16, "blockysize": 16}],
)
def test_samples_and_metadata_come_back(tmp_path, convert, cube, layout):
    source = write(
        tmp_path / "a b!?#.tif",
        cube,
        describe_fully,
        crs="EPSG:32616",
        transform=NORTH_UP,
        nodata=0,
        **layout,
    )
    with rasterio.open(source) as before, rasterio.open(convert(source, "b.tif")) as after:
        np.testing.assert_array_equal(samples(after), cube, strict=True)
        for name in ("crs", "transform", "nodata", "descriptions", "scales", "offsets", "units"):
            assert getattr(after, name) == getattr(before, name), name
        assert after.tags()["sensor"] == "AVIRIS \xb5" and "two\nlines, {braced}" in after.tags()["note"]
        assert after.tags(2) == {
            "wavelength": "421.0",
            "wavelength_units": "Nanometers",
            "remark": "noisy, at times",
        }
        assert "remark" not in after.tags(1)


def test_envi_readers_find_the_metadata(tmp_path, convert, cube):
    source = write(tmp_path / "a.tif", cube, describe_fully, crs="EPSG:32616", transform=NORTH_UP, nodata=0)
    header = convert(source, "b.hdr", bands=[1, 0])
    assert envi.open(header).bands.centers == [421.0, 410.5]
    with rasterio.open(header.with_suffix(".img")) as image:
        np.testing.assert_array_equal(samples(image), cube[:, :, [1, 0]])
        assert (image.crs.to_epsg(), image.transform) == (32616, NORTH_UP)
        assert (image.nodata, image.scales, image.offsets) == (0, (0.2, 0.1), (-1.5, -1.5))


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("name", ["b.tif", "b.hdr", "b.nc"])
def test_a_run_of_lines_keeps_its_place(tmp_path, convert, cube, grid, name):
    source = write(tmp_path / "a.tif", cube, crs="EPSG:3035", transform=GRIDS[grid])
    output = convert(source, name, lines=(9, 40))
    with rasterio.open(convert(output, "c.tif")) as image:
        assert image.transform.almost_equals(GRIDS[grid] * Affine.translation(0, 9), 1e-6)
        assert image.crs.to_epsg() == 3035
        np.testing.assert_array_equal(samples(image), cube[9:40])
    if (grid, name) != ("sheared", "b.hdr"):  # which ENVI cannot tell
        with rasterio.open(output.with_suffix(".img") if name == "b.hdr" else output) as image:
            line, sample = image.index(*(GRIDS[grid] * (3.5, 11.5)))
            np.testing.assert_array_equal(samples(image)[line, sample], cube[11, 3])


def test_a_crs_without_a_transform(tmp_path, convert, cube):
    with rasterio.open(convert(write(tmp_path / "a.tif", cube, crs="EPSG:32616"), "b.tif")) as image:
        assert image.crs.to_epsg() == 32616 and image.transform.is_identity


def test_control_points_and_rpcs(tmp_path, convert, cube):
    points = [
        GroundControlPoint(row, col, -87 + col / 100, 40 - row / 100) for row in (0, 70) for col in (0, 21)
    ]
    terms = [float(n) for n in range(20)]
    rpcs = RPC(1, 2, 3, 4, terms, terms[::-1], 35, 6, 7, 8, terms[::-1], terms, 9, 10)
    source = write(tmp_path / "a.tif", cube, gcps=points, crs="EPSG:4326", rpcs=rpcs)
    with rasterio.open(convert(source, "b.tif", lines=(5, 70))) as image:
        assert [(p.row + 5, p.col, p.x, p.y) for p in image.gcps[0]] == [
            (p.row, p.col, p.x, p.y) for p in points
        ]
        errors = {"err_bias": None, "err_rand": None}
        assert image.rpcs.to_dict() | errors == rpcs.to_dict() | {"line_off": 30}


def test_no_data_is_not_smeared(tmp_path, convert, cube):
    holed = cube.astype("f4")
    holed[10:20] = lowest = np.finfo("f4").min
    with rasterio.open(
        convert(write(tmp_path / "a.tif", holed, nodata=lowest), "b.tif", Fidelity.of(rate=4))
    ) as b:
        np.testing.assert_array_equal(b.read_masks() == 0, holed.transpose(2, 0, 1) == lowest)
        assert np.abs(samples(b) - holed).max() < 100


def test_colours_and_classes(tmp_path, convert, cube):
    small = (cube % 3).astype("u1")
    for photometric, last in (("rgb", ColorInterp.alpha), ("minisblack", ColorInterp.undefined)):
        source = write(
            tmp_path / "a.tif",
            small[:, :, :4],
            **({} if photometric == "rgb" else {"photometric": photometric}),
        )
        with rasterio.open(convert(source, f"{photometric}.tif")) as image:
            assert image.colorinterp[3] == last
    source = write(tmp_path / "a.tif", small[:, :, :1], lambda file: file.write_colormap(1, {2: (9, 8, 7)}))
    with rasterio.open(convert(source, "classes.tif")) as image:
        assert image.colormap(1)[2] == (9, 8, 7, 255)
    with pytest.raises(InputError, match="class image"):
        convert(source, "lossy.tif", Fidelity.of(max_error=1))


def test_named_classes_keep_their_number(make_envi, convert):
    classes = "classes = 2\nclass names = {soil, water}\nclass lookup = {9, 8, 7, 0, 0, 255}"
    fields = open_scene(convert(make_envi(np.ones((3, 4, 1), "u1"), fields=classes), "a.tif")).fields
    assert (fields["classes"], fields["class lookup"]) == ("2", "{9, 8, 7, 0, 0, 255}")


def test_a_world_file_places_it_and_a_mask_is_named(tmp_path, cube):
    source = write(tmp_path / "a.tif", cube, lambda file: file.write_mask(cube[:, :, 0] > 4500))
    (tmp_path / "a.tfw").write_text("2\n0\n0\n-2\n101\n199\n")
    fields = open_scene(source).fields
    assert fields["map info"] == "{Arbitrary, 1, 1, 100, 200, 2, 2}"
    assert "mask" in fields[OMITTED]


def test_stale_notes_of_gdal_do_not_outlive_their_file(tmp_path, make_envi, convert, cube):
    (notes := tmp_path / "b.tif.aux.xml").write_text("<PAMDataset/>")
    with pytest.raises(OutputError, match=r"aux\.xml exists"):
        convert(make_envi(cube), "b.tif")
    convert(make_envi(cube), "b.tif", force=True)
    assert not notes.exists()


def test_a_cut_file_and_a_disguised_vrt_are_refused(tmp_path, convert, cube):
    source = write(tmp_path / "a.tif", cube)
    (tmp_path / "v.tif").write_text(
        '<VRTDataset rasterXSize="21" rasterYSize="70"><VRTRasterBand dataType="UInt16"><SimpleSource>'
        f"<SourceFilename>{source}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"
    )
    with pytest.raises(InputError, match="no GeoTIFF file"):
        open_scene(tmp_path / "v.tif")
    source.write_bytes(source.read_bytes()[:9000])
    with pytest.raises(InputError, match=r"a\.tif: this is cut short"):
        convert(source, "b.hdr")


def test_a_page_for_each_band(tmp_path, cube):
    tifffile.imwrite(tmp_path / "a.tif", cube.transpose(2, 0, 1), photometric="minisblack")
    np.testing.assert_array_equal(open_scene(tmp_path / "a.tif").cube, cube, strict=True)
    tifffile.imwrite(tmp_path / "b.tif", cube, photometric="minisblack")
    np.testing.assert_array_equal(open_scene(tmp_path / "b.tif", choice=Choice(axes="bip")).cube, cube)
    tifffile.imwrite(tmp_path / "a.tif", cube[:9, :, 0], append=True)
    with pytest.raises(InputError, match="page 7 is 9 x 21"):
        open_scene(tmp_path / "a.tif")


def test_a_codec_that_gdal_lacks_is_named(tmp_path, cube):
    tifffile.imwrite(tmp_path / "a.tif", cube[:, :, 0], compression="jpegxl")
    with pytest.raises(InputError, match=r"compression is one that.*lacks"):
        open_scene(tmp_path / "a.tif").cube[:]
