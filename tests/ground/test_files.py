import json

import numpy as np
import pytest
import rasterio
from spectral.io import envi

from cubelink.common import IncompleteError, OptionError, OutputError
from cubelink.common.container.packets import MARGINS_KEY, Kind, scan
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.ground.files import decode_file, open_stream
from cubelink.onboard import Settings
from cubelink.onboard.files import encode_file


@pytest.fixture
def encoded(tmp_path):
    def encode(source, **fidelity):
        encode_file(source, tmp_path / "a.clk", Settings(Fidelity.of(**fidelity)), force=True)
        return tmp_path / "a.clk"

    return encode


def keep(stream, wanted, name="kept.clk"):
    """A stream with only the packets whose key is wanted."""
    data = stream.read_bytes()
    path = stream.with_name(name)
    path.write_bytes(b"".join(data[found.start : found.end] for found in scan(data) if wanted(found.key)))
    return path


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "<i2", ">i2", "<u4", ">i4", "<f4", ">f4", "<f8"])
def test_a_lossless_data_file_is_identical(tmp_path, make_envi, encoded, cube, interleave, dtype):
    source = cube.astype(dtype)
    header = make_envi(source, interleave=interleave, before=b"odd", after=b"spare")
    decoded = decode_file(encoded(header), tmp_path / "out.hdr")
    assert (decoded.complete, decoded.path) == (True, tmp_path / "out.hdr")
    assert (tmp_path / "out.img").read_bytes() == (tmp_path / "scene.img").read_bytes()
    np.testing.assert_array_equal(envi.open(decoded.path).open_memmap(), source)


def test_npy_both_ways(tmp_path, make_envi, encoded, cube):
    decode_file(encoded(make_envi(cube, interleave="bsq", before=b"odd")), tmp_path / "a.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), cube, strict=True)
    decode_file(encoded(tmp_path / "a.npy"), tmp_path / "b.hdr")
    np.testing.assert_array_equal(envi.open(tmp_path / "b.hdr").open_memmap(), cube, strict=True)


def test_signed_bytes_are_widened_for_envi_only(tmp_path, encoded, cube):
    signed = cube.astype("i1")
    np.save(tmp_path / "a.npy", signed)
    for name, dtype in (("b.npy", "i1"), ("b.hdr", "<i2")):
        decode_file(encoded(tmp_path / "a.npy"), tmp_path / name)
        np.testing.assert_array_equal(open_scene(tmp_path / name).cube, signed.astype(dtype), strict=True)


def test_a_lossy_cube_says_so_ever_after(tmp_path, make_envi, encoded, cube):
    decode_file(encoded(make_envi(cube, fields="Vendor = x", before=b"odd"), max_error=4), tmp_path / "b.hdr")
    lossy = open_scene(tmp_path / "b.hdr")
    assert np.abs(lossy.cube.astype(int) - cube).max() <= 4
    assert (lossy.fields["Vendor"], lossy.fields["cubelink mode"]) == ("x", "max error 4")
    assert {"cubelink model", "cubelink version"} <= set(lossy.fields)
    decode_file(encoded(tmp_path / "b.hdr"), tmp_path / "c.hdr")
    assert open_scene(tmp_path / "c.hdr").fields["cubelink mode"] == "max error 4, then lossless"


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_lines_and_bands(tmp_path, make_envi, encoded, cube, interleave):
    header = make_envi(cube, interleave=interleave, fields="wavelength = {1, 2, 3, 4, 5, 6}", before=b"odd")
    done = []
    decode_file(encoded(header), tmp_path / "b.hdr", lines=(30, 67), bands=[4, 0], progress=done.append)
    image = envi.open(tmp_path / "b.hdr")
    np.testing.assert_array_equal(image.open_memmap(), cube[30:67][:, :, [4, 0]])
    assert (image.bands.centers, sum(done)) == ([5, 1], 37)


def test_a_crop_across_the_track_keeps_its_place(tmp_path, make_envi, encoded, cube):
    header = make_envi(cube, fields="map info = {UTM, 1, 1, 500000, 4400000, 30, 20, 16, North, WGS-84}")
    decode_file(encoded(header), tmp_path / "b.tif", lines=(2, 9), samples=(5, 12))
    with rasterio.open(tmp_path / "b.tif") as image:
        np.testing.assert_array_equal(image.read().transpose(1, 2, 0), cube[2:9, 5:12])
        assert image.xy(0, 0, offset="ul") == (500150, 4399960)


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        ({"lines": (60, 71)}, "0:70"),
        ({"lines": (5, 5)}, "0:70"),
        ({"lines": slice(0, 9, 2)}, "no step"),
        ({"bands": [6]}, "no band 6"),
        ({"bands": []}, "no band"),
    ],
)
def test_a_part_outside_the_scene(tmp_path, make_envi, encoded, cube, part, cause):
    with pytest.raises(OptionError, match=cause):
        decode_file(encoded(make_envi(cube)), tmp_path / "b.hdr", **part)


def test_a_preview_needs_only_its_layer(tmp_path, make_envi, encoded, cube):
    stream = encoded(make_envi(cube))
    decoded = decode_file(keep(stream, lambda key: key.layer == 0), tmp_path / "b.hdr", preview=True)
    scene = open_scene(decoded.path)
    np.testing.assert_array_equal(scene.cube, decode(stream.read_bytes(), preview=True))
    assert scene.fields["cubelink mode"] == "preview of a stream (lossless)"


def test_an_incomplete_cube_is_named_masked_and_reported(tmp_path, make_envi, encoded, pines, listing):
    cube = pines[:, :, :8].repeat(4, axis=0)
    stream = encoded(make_envi(cube))
    lost = open_stream(stream).tiling.strip(0, 0).lines
    kept = keep(stream, lambda key: key != (2, 0, Kind.STRIP, 0))
    before = listing()
    with pytest.raises(IncompleteError, match=f"{len(lost)} of 580 lines lack a layer"):
        decode_file(kept, tmp_path / "b.hdr")
    assert listing() == before

    decoded = decode_file(kept, tmp_path / "b.hdr", partial=True)
    assert (decoded.complete, decoded.path.name) == (False, "b.partial.hdr")
    assert sorted(set(listing()) - set(before)) == [
        f"b.partial.{suffix}" for suffix in ("hdr", "img", "json", "mask.hdr", "mask.img")
    ]
    scene, mask = open_scene(decoded.path), envi.open(tmp_path / "b.partial.mask.hdr").open_memmap()
    np.testing.assert_array_equal(scene.cube[lost.stop :], cube[lost.stop :])
    assert scene.fields["cubelink mode"].startswith("incomplete")
    assert mask.shape == (580, 145, 1)
    assert (mask[: lost.stop] == 2).all() and (mask[lost.stop :] == 3).all()
    runs = json.loads((tmp_path / "b.partial.json").read_text())["lines"]
    assert [(run["start"], run["stop"], run["missing"]) for run in runs] == [
        (0, lost.stop, ["residual"]),
        (lost.stop, 580, []),
    ]

    assert decode_file(kept, tmp_path / "c.npy", lines=(lost.stop, 580)).complete
    assert not decode_file(kept, tmp_path / "c.npy", lines=(0, 9), partial=True).complete
    decode_file(stream, tmp_path / "b.hdr", force=True)
    assert [name for name in listing() if name.startswith("b.")] == ["b.hdr", "b.img"]


def test_lost_margins_make_a_cube_incomplete(tmp_path, make_envi, encoded, cube):
    kept = keep(encoded(make_envi(cube, before=b"odd")), lambda key: key != MARGINS_KEY)
    decoded = decode_file(kept, tmp_path / "b.hdr", partial=True)
    assert "before and after the samples" in str(decoded.gaps)
    np.testing.assert_array_equal(open_scene(tmp_path / "b.partial.hdr").cube, cube)


def test_shares_merge(tmp_path, make_envi, encoded, cube):
    stream = encoded(make_envi(cube))
    shares = [
        keep(stream, lambda key, odd=odd: key.kind != Kind.STRIP or key.layer % 2 == odd, f"{odd}.clk")
        for odd in (0, 1)
    ]
    np.testing.assert_array_equal(np.load(decode_file(shares, tmp_path / "b.npy").path), cube)


@pytest.mark.parametrize(("other", "cause"), [("b", "for the data"), ("b.img.hdr", "for the header")])
def test_an_output_that_readers_would_mispair(tmp_path, make_envi, encoded, cube, other, cause):
    (tmp_path / other).write_bytes(b"another cube's")
    with pytest.raises(OutputError, match=cause):
        decode_file(encoded(make_envi(cube)), tmp_path / "b.hdr", force=True)
