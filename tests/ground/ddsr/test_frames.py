import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from cubelink.common import InputError, OptionError
from cubelink.ground.ddsr.encodings import ENCODINGS, GAMMA, LINEAR, SRGB
from cubelink.ground.ddsr.files import Shot
from cubelink.ground.ddsr.frames import parse_frame
from cubelink.ground.ddsr.imaging.jpeg import as_stored, to_bytes
from cubelink.ground.ddsr.imaging.noise import estimate_noise

PIXELS = np.random.default_rng(0).integers(0, 65536, (9, 14, 3)).astype(np.uint16)


def saved(kind, pixels=None, **options):
    file = io.BytesIO()
    Image.fromarray((PIXELS >> 8).astype(np.uint8) if pixels is None else pixels).save(file, kind, **options)
    return file.getvalue()


def parsed(data):
    return parse_frame(io.BytesIO(data))


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric="rgb", **options)
    return file.getvalue()


def chunk(name, data):
    (info := PngImagePlugin.PngInfo()).add(name, data)
    return {"pnginfo": info}


@pytest.mark.parametrize(
    "data",
    [
        imagecodecs.png_encode(PIXELS),
        tiff(PIXELS, compression="lzw"),
        tiff(np.moveaxis(PIXELS, 2, 0), planarconfig="separate", byteorder=">"),
        tiff((PIXELS / 65535).astype(np.float32)),
    ],
    ids=["png", "lzw", "planar", "float"],
)
def test_all_sixteen_bits_are_read(data):
    np.testing.assert_allclose(parsed(data).values(), PIXELS / 65535, atol=1e-7)


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_eight_bits_with_opacity(kind):
    pixels = np.dstack([PIXELS >> 8, np.tri(9, 14) * 255]).astype(np.uint8)
    frame = parsed(saved(kind, pixels))
    assert (frame.values() == (PIXELS >> 8) / 255).all()
    assert (frame.blanks() == (np.tri(9, 14) == 0)).all()


@pytest.mark.parametrize(("subsampling", "factors"), [(0, (1, 1)), (1, (1, 2)), (2, (2, 2))])
def test_the_tables_are_the_files(subsampling, factors, visible, cie):
    tables, light = np.arange(1, 129).reshape(2, 64), visible @ cie.T
    frame = parsed(saved("JPEG", to_bytes(light), qtables=tables.tolist(), subsampling=subsampling))
    assert frame.jpeg.subsampling == factors
    assert (frame.jpeg.tables.reshape(3, 64) == tables[[0, 1, 1]]).all()
    np.testing.assert_allclose(frame.jpeg.recode(light), frame.values(), atol=1e-6)


def test_the_stored_chroma_is_recovered():
    data = saved("JPEG", np.random.default_rng(0).integers(60, 190, (32, 48, 3)).astype(np.uint8), quality=95)
    halved, frame = Image.open(io.BytesIO(data)), parsed(data)
    halved.draft("YCbCr", (24, 16))  # at half size libjpeg does not upsample it
    ours = 128 + 255 * as_stored(frame.values() @ frame.jpeg.planes[1], (2, 2))
    assert np.abs(ours - np.asarray(halved)[:, :, 1]).mean() < 0.6


def test_an_encoding_that_the_file_states():
    (exif := Image.Exif()).get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.ColorSpace] = 1
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert parsed(saved("JPEG")).colour.encoding is None
    assert parsed(saved("JPEG", exif=exif)).colour.encoding == SRGB
    assert parsed(saved("PNG", **chunk(b"sRGB", b"\0"))).colour.encoding == SRGB
    assert parsed(saved("PNG", **chunk(b"gAMA", (100_000).to_bytes(4)))).colour.encoding == LINEAR
    assert parsed(saved("PNG", **chunk(b"gAMA", (45_455).to_bytes(4)))).colour.encoding == GAMMA
    for kind in ("JPEG", "PNG", "TIFF"):
        frame = parsed(saved(kind, icc_profile=profile))
        assert (frame.colour.encoding, frame.colour.primaries) == (SRGB, None)


def test_a_profile_brings_its_primaries():
    frame = parsed(saved("JPEG", icc_profile=imagecodecs.cms_profile("adobergb")))
    assert frame.colour.encoding == GAMMA
    np.testing.assert_allclose(frame.colour.primaries[0], [0.715, 0.285, 0], atol=0.003)


@pytest.mark.parametrize(("space", "index"), [(0xFFFF, "R03"), (2, None)])
def test_adobe_rgb_as_cameras_state_it(space, index):
    details = {ExifTags.Base.ColorSpace: space} | ({ExifTags.IFD.Interop: {1: index}} if index else {})
    (exif := Image.Exif())[ExifTags.IFD.Exif] = details
    ours, profile = (
        parsed(saved("JPEG", **options)).colour
        for options in ({"exif": exif}, {"icc_profile": imagecodecs.cms_profile("adobergb")})
    )
    assert ours.encoding == GAMMA
    np.testing.assert_allclose(ours.primaries, profile.primaries, atol=0.003)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_frame_is_turned_upright(kind, orientation):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    data = saved(kind, exif=exif)
    assert np.array_equal(parsed(data).pixels, ImageOps.exif_transpose(Image.open(io.BytesIO(data))))


def test_premultiplied_colours_are_divided_by_their_opacity():
    opacity = np.linspace(0, 1, 14)[:, None] * np.ones((9, 1, 1))
    pixels = np.dstack([PIXELS * opacity, 65535 * opacity]).round().astype(np.uint16)
    frame = parsed(tiff(pixels, extrasamples=["assocalpha"]))
    np.testing.assert_allclose(frame.values()[:, 1:], PIXELS[:, 1:] / 65535, atol=3e-4)
    assert frame.blanks().sum() == frame.blanks()[:, 0].sum() == 9


def test_a_wild_float_is_blank():
    pixels = (PIXELS / 65535).astype(np.float32)
    pixels[0, :3, 1] = np.nan, -9999, 9.96921e36
    assert np.argwhere(parsed(tiff(pixels)).blanks()).tolist() == [[0, 0], [0, 1], [0, 2]]


def test_an_encoding_is_never_guessed(cie, tmp_path):
    plain, odd = parsed(saved("PNG")), parsed(saved("PNG", **chunk(b"gAMA", (70_000).to_bytes(4))))
    assert Shot(tmp_path).camera(plain)[1] == SRGB
    assert Shot(tmp_path, cie, LINEAR).camera(odd)[1] == LINEAR
    with pytest.raises(OptionError, match="does not state its encoding"):
        Shot(tmp_path, cie).camera(plain)
    with pytest.raises(OptionError, match=r"gamma of 1\.43"):
        Shot(tmp_path).camera(odd)


@pytest.mark.parametrize("encoding", ENCODINGS.values())
def test_a_curve_is_undone(encoding):
    light = np.linspace(-0.1, 1.2, 2000)
    np.testing.assert_allclose(encoding.decode(encoding.encode(light)), light, atol=1e-6)
    assert encoding.encode(np.array(0.18)) == pytest.approx(0.18 if encoding == LINEAR else 0.46, abs=0.003)


REFUSED = {
    "none of them": b"GIF89a",
    "grey": saved("PNG", np.zeros((4, 4), np.uint8)),
    "16,384 pixels wide": saved("PNG", np.zeros((1, 16385, 3), np.uint8)),
    "cut short": saved("JPEG")[:-40],
    "damaged": saved("PNG")[:-60],
    "damaged or": saved("TIFF")[:200],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_image_is_refused(cause):
    with pytest.raises(InputError, match=cause):
        parsed(REFUSED[cause])


@pytest.mark.parametrize("noise", [0.005, 0.02])
@pytest.mark.parametrize("options", [{"kind": "PNG"}, {"kind": "JPEG", "quality": 100, "subsampling": 0}])
def test_noise_is_told_from_texture(noise, options, visible, cie):
    light = 0.8 * visible @ cie.T + noise * np.random.default_rng(0).normal(size=(*visible.shape[:2], 3))
    assert estimate_noise(parsed(saved(pixels=to_bytes(light), **options))) == pytest.approx(noise, rel=0.25)
