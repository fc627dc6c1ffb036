import numpy as np
import pytest
from PIL import Image
from spectral.io import envi

from cubelink.common import InputError
from cubelink.common.cube.fields import lookup, wavelengths_of
from cubelink.common.files import open_mask, open_scene
from cubelink.common.sample import sample_path


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("byteorder", [0, 1])
def test_reads_what_spectral_writes(tmp_path, cube, interleave, byteorder):
    envi.save_image(str(tmp_path / "a.hdr"), cube, interleave=interleave, byteorder=byteorder)
    scene = open_scene(tmp_path / "a.hdr")
    np.testing.assert_array_equal(scene.cube, cube)
    assert scene.interleave == interleave
    assert not scene.cube.flags.writeable


@pytest.mark.parametrize(
    ("header", "data"),
    [
        ("a.hdr", "a"),
        ("a.hdr", "a.bil"),
        ("a.img.hdr", "a.img"),
        ("A.HDR", "A.RAW"),
        ("v1.2.hdr", "v1.2.dat"),
    ],
)
def test_either_file_may_be_named(tmp_path, make_envi, cube, header, data):
    make_envi(cube).rename(tmp_path / header)
    (tmp_path / "scene.img").rename(tmp_path / data)
    for name in (header, data):
        np.testing.assert_array_equal(open_scene(tmp_path / name).cube, cube)


def test_two_data_files_are_not_guessed_between(tmp_path, make_envi, cube):
    header = make_envi(cube)
    (tmp_path / "scene.dat").write_bytes(bytes(cube.nbytes))
    with pytest.raises(InputError, match=r"could be scene\.img or scene\.dat"):
        open_scene(header)
    assert not open_scene(tmp_path / "scene.dat").cube.any()


def test_margins_nodata_and_classes(make_envi, cube):
    fields = "data ignore value = 7\nfile type = ENVI Classification"
    header = make_envi(cube, fields=fields, before=b"odd", after=b"end!")
    scene = open_scene(header)
    np.testing.assert_array_equal(scene.cube, cube)
    assert (scene.before, scene.after, scene.nodata, scene.classes) == (b"odd", b"end!", 7, True)
    assert open_scene(header, nodata=0).nodata == 0


def test_a_short_data_file(tmp_path, make_envi, cube):
    header = make_envi(cube)
    (tmp_path / "scene.img").write_bytes(bytes(1000))
    with pytest.raises(InputError, match=r"holds 1,000 bytes, but scene\.hdr describes 17,640 \(70 x 21 x 6"):
        open_scene(header)


@pytest.mark.parametrize(
    ("removed", "named", "cause"),
    [
        ("scene.img", "scene.hdr", "has no data file"),
        ("scene.hdr", "scene.img", "no ENVI header"),
        ("scene.hdr", "scene.hdr", "does not exist"),
        ("scene.hdr", ".", "is not a file"),
    ],
)
def test_a_missing_file(tmp_path, make_envi, cube, removed, named, cause):
    make_envi(cube)
    (tmp_path / removed).unlink()
    with pytest.raises(InputError, match=cause):
        open_scene(tmp_path / named)


def test_npy_in_any_order_or_of_one_band(tmp_path, cube):
    np.save(tmp_path / "a.npy", np.asfortranarray(cube))
    np.save(tmp_path / "b.npy", cube[:, :, 0])
    np.testing.assert_array_equal(open_scene(tmp_path / "a.npy").cube, cube)
    np.testing.assert_array_equal(open_scene(tmp_path / "b.npy").cube, cube[:, :, :1])


@pytest.mark.parametrize(
    ("array", "kept", "cause"),
    [
        (np.zeros(5, "u2"), None, "has the shape"),
        (np.zeros((0, 2, 2), "u2"), None, "lines"),
        (np.zeros((2, 2, 2), "i8"), None, "int64"),
        (np.zeros((2, 2, 2), object), None, "no npy file"),
        (np.zeros((9, 9, 9), "u2"), 500, "cut short"),
        (np.zeros((9, 9, 9), "u2"), 40, "cut short"),
        (np.zeros((9, 9, 9), "u2"), 0, "empty"),
    ],
)
def test_a_bad_npy(tmp_path, array, kept, cause):
    path = tmp_path / "a.npy"
    np.save(path, array)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match=rf"a\.npy.*{cause}"):
        open_scene(path)


def test_an_npy_with_a_second_array_is_refused(tmp_path, cube):
    with (tmp_path / "a.npy").open("wb") as file:
        np.save(file, cube)
        np.save(file, cube)
    with pytest.raises(InputError, match="35,536 bytes, but its header describes 17,768"):
        open_scene(tmp_path / "a.npy")


@pytest.mark.parametrize(("old", "new"), [(b"}", b"("), (b"<u2", b",,2"), (b"'descr'", b"[1,2,3]")])
def test_a_damaged_npy_header(tmp_path, cube, old, new):
    path = tmp_path / "a.npy"
    np.save(path, cube)
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    with pytest.raises(InputError, match="no npy file"):
        open_scene(path)


def test_the_sample_has_its_wavelengths_and_credit():
    scene = open_scene(sample_path())
    assert (scene.cube.shape, scene.cube.min(), scene.cube.max()) == ((145, 145, 200), 955, 9604)
    assert wavelengths_of(scene.fields, 200)[:2] == [400.02, 409.82]
    assert "doi:10.4231/R7RX991C" in lookup(scene.fields, "description")


@pytest.mark.parametrize("name", ["a.npy", "a.png", "colour.png", "scene.hdr"])
def test_masks(tmp_path, make_envi, name):
    clouds = np.arange(300 * 7).reshape(300, 7) % 5 == 0
    np.save(tmp_path / "a.npy", clouds)
    Image.fromarray(clouds).save(tmp_path / "a.png")
    Image.fromarray(clouds[:, :, None] * np.uint8([0, 200, 0])).save(tmp_path / "colour.png")
    make_envi(
        np.where(clouds, 1, [0, 9, 0, 9, 0, 9, 0]).astype("u1")[:, :, None], fields="data ignore value = 9"
    )
    np.testing.assert_array_equal(open_mask(tmp_path / name, (300, 7, 20)), clouds, strict=True)
    with pytest.raises(InputError, match=r"is 300 x 7 x 1.*7 lines x 300 samples"):
        open_mask(tmp_path / name, (7, 300, 20))
