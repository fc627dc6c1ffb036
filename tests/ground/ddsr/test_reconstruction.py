import io
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.cbook import get_sample_data
from PIL import ExifTags, Image

from cubelink.common import InputError, ModelError, OptionError
from cubelink.common.camera.bands import WAVELENGTHS
from cubelink.common.camera.placement import Placement
from cubelink.common.cube.fields import braced
from cubelink.common.cube.scene import Scene
from cubelink.ground.ddsr.cameras import photo_response
from cubelink.ground.ddsr.encodings import LINEAR, SRGB
from cubelink.ground.ddsr.frames import Frame, parse_frame
from cubelink.ground.ddsr.guide import Guide
from cubelink.ground.ddsr.imaging.jpeg import to_bytes
from cubelink.ground.ddsr.imaging.rendering import Score, photograph
from cubelink.ground.ddsr.imaging.visible import Visible
from cubelink.ground.ddsr.options import Sampling
from cubelink.ground.ddsr.reconstruction import Reconstruction


@pytest.mark.parametrize("sampler", ["posterior", "simple", "noise", "jpeg"])
def test_the_estimate_explains_the_frame(sampler, frame, visible, cie, rms):
    cube, spread = Reconstruction(frame, cie, LINEAR, sampling=Sampling(sampler)).read()
    assert rms(cube @ cie.T - frame.values()) < 1.05 * rms(visible @ cie.T - frame.values())
    assert cube.shape == visible.shape and (spread > 0).all()


def test_a_photo_is_explained_and_cleaned(visible, rms):
    response = photo_response(np.eye(3))
    light = 0.5 * visible @ response.T
    Image.fromarray(to_bytes(SRGB.encode(light))).save(file := io.BytesIO(), "JPEG")
    frame = parse_frame(io.BytesIO(file.getvalue()))
    seen = Reconstruction(frame, response, SRGB).read().cube @ response.T
    assert rms(seen - SRGB.decode(frame.values())) < rms(light - SRGB.decode(frame.values()))
    assert rms(seen - light) < rms(SRGB.decode(frame.values()) - light)


@pytest.mark.parametrize("size", [(1, 1), (3, 21)])
@pytest.mark.parametrize("colour", [(0, 0, 0), (254, 254, 254), (250, 5, 5), (5, 5, 250), (30, 200, 40)])
def test_a_flat_or_tiny_frame_keeps_its_colour(size, colour):
    frame, response = Frame(np.full((*size, 3), colour, np.uint8)), photo_response(np.eye(3))
    cube = Reconstruction(frame, response, SRGB, sampling=Sampling(steps=4)).read().cube
    np.testing.assert_allclose(cube @ response.T, SRGB.decode(frame.values()), atol=0.005)
    assert cube.min() > -1e-3


def framed(values, kind, **options):
    Image.fromarray(to_bytes(values)).save(file := io.BytesIO(), kind, **options)
    return parse_frame(file)


def picture(name, size):
    random = np.random.default_rng(size)
    if name == "photo":
        return Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)).resize(size)
    colours = (
        random.integers(0, 256, (4, 6, 3)) if name == "chart" else 255 * random.integers(0, 2, (4, 6, 3))
    )
    return Image.fromarray(colours.astype(np.uint8)).resize(size, Image.Resampling.NEAREST)


@pytest.mark.parametrize("name", ["photo", "chart", "primaries"])
@pytest.mark.parametrize(
    ("size", "quality", "subsampling", "steps"),
    [((43, 50), 75, 2, None), ((17, 9), 30, 1, None), ((32, 24), 95, 0, None), ((16, 16), 90, 2, 50)],
)
def test_strong_colours_in_a_jpeg_are_given_back(name, size, quality, subsampling, steps, rms):
    picture(name, size).save(file := io.BytesIO(), "JPEG", quality=quality, subsampling=subsampling)
    frame, response = parse_frame(file), photo_response()
    cube = Reconstruction(frame, response, SRGB, sampling=Sampling(steps=steps)).read().cube
    assert np.abs(cube).max() < 5
    assert rms(SRGB.encode(cube @ response.T).clip(0, 1) - frame.values()) < 0.05


def test_a_walk_that_has_diverged_gives_no_estimate(frame, cie):
    job = Reconstruction(frame, cie, LINEAR)
    job._denoise = lambda noisy, time: 50 * noisy
    with pytest.raises(ModelError, match="diverged"):
        job.read()


@pytest.mark.parametrize("orientation", [3, 6, 7])
def test_a_turned_jpeg_keeps_its_blocks(orientation, visible, cie, rms):
    (exif := Image.Exif())[ExifTags.Base.Orientation] = orientation
    light = visible[:35, :43] @ cie.T
    exact, frame = (framed(light, kind, exif=exif, subsampling=1) for kind in ("PNG", "JPEG"))
    lines, samples = frame.jpeg.phase
    recoded = frame.jpeg.recode(np.pad(exact.values(), ((lines, 0), (samples, 0), (0, 0)), "edge"))
    error = rms(frame.values() - exact.values())
    assert rms(recoded[lines:, samples:] - frame.values()) < 0.4 * error
    assert rms(Reconstruction(frame, cie, LINEAR).read().cube @ cie.T - exact.values()) < 0.9 * error


def test_a_channel_at_zero_is_not_taken_for_less(rms):
    pixels = np.random.default_rng(0).integers(60, 200, (24, 24, 3)).astype(np.uint8)
    pixels[:, :12] = 0, 70, 60
    response = photo_response(np.eye(3))
    cube = Reconstruction(Frame(pixels), response, SRGB, sampling=Sampling(noise=0.002)).read().cube
    assert rms(SRGB.encode(cube @ response.T) - pixels / 255) < 0.004
    assert cube.min() >= 0


def test_floats_may_exceed_full_scale(visible, cie, rms):
    light = 4000 * visible[:20, :20] @ cie.T
    cube = Reconstruction(Frame(light), cie, LINEAR).read().cube
    assert rms(cube @ cie.T - light) < 0.01 * rms(light)


def test_tiles_leave_no_seams(visible, cie, rms):
    frame = parse_frame(io.BytesIO(photograph(np.tile(visible, (2, 2, 1))[:131, :100] @ cie.T)))
    job = Reconstruction(frame, cie, LINEAR)
    whole = job.read().cube
    job.preset = replace(job.preset, tile=64, aspect=1)
    assert len(strips := list(job.strips())) == 2
    assert np.abs(np.concatenate([strip.cube for strip in strips]) - whole).max() < 0.5 / 255


def test_a_seed_repeats(frame, cie):
    cubes = [
        Reconstruction(frame, cie, LINEAR, sampling=Sampling(steps=3, seed=seed)).read().cube
        for seed in (1, 1, 2)
    ]
    assert (cubes[0] == cubes[1]).all() and (cubes[0] != cubes[2]).any()


def test_a_guide_gives_its_spectra_and_its_units(frame, visible, cie, rms, as_visible):
    cube = np.full((45, 70, 31), -1.0)  # the frame starts 5 lines down and 10 samples across it
    cube[5:, 10:63] = 4000 * visible[:40]
    guide = Guide.at(as_visible(cube, nodata=-1), Placement((5, 10)), frame, cie, LINEAR)
    np.testing.assert_allclose(guide.response.sum(axis=1), 1 / 4000, rtol=0.005)
    alone, gaussian, guided = (
        rms(Reconstruction(frame, cie, LINEAR, *more).read().cube[40:] / scale - visible[40:])
        for scale, more in ((1, ()), (4000, (guide, Sampling(network=False))), (4000, (guide,)))
    )
    assert guided < gaussian < alone


def test_the_spread_is_an_error_bar(frame, visible, cie, as_visible):
    guide = Guide.at(as_visible(visible[:38]), Placement(), frame, cie, LINEAR)
    cube, spread = Reconstruction(frame, cie, LINEAR, guide).read()
    assert 0.90 < np.mean((np.abs(cube - visible) <= 2 * spread[:, :, None])[38:]) < 0.985


def test_a_guide_in_counts_and_a_rough_response_are_fitted(frame, visible, cie, rms, as_visible):
    counts = 900 + 3000 * visible * np.linspace(0.5, 1.5, 31)
    guide = Guide.at(as_visible(counts[:38]), Placement(), frame, photo_response(), LINEAR)
    assert rms((Reconstruction(frame, cie, LINEAR, guide).read().cube - counts)[38:]) < 0.03 * 3000


def test_any_wavelengths_are_resampled(as_visible):
    microns = np.append(np.arange(0.38, 0.68, 0.0033), np.arange(0.66, 1, 0.0097))  # two spectrometers
    cube = np.tile(1000 * microns, (2, 2, 1))
    cube[:, :, 20] = 1e6
    flags = braced((np.arange(len(microns)) != 20).astype(float))
    np.testing.assert_allclose(as_visible(cube, microns, bbl=flags).read()[0, 0], WAVELENGTHS, atol=0.01)
    with pytest.raises(InputError, match="from 900 to 1200 nm"):
        as_visible(np.ones((2, 2, 31)), WAVELENGTHS + 500)
    with pytest.raises(InputError, match="no wavelength"):
        Visible(Scene(cube))


@pytest.mark.parametrize(
    "options", [{"steps": 1001}, {"samples": 3}, {"noise": 5}, {"noise": np.nan}, {"sampler": "x"}]
)
def test_options_out_of_range(options):
    with pytest.raises(OptionError):
        Sampling(**options)


def test_the_papers_measures():
    figures = Score().add(np.array([0.5, 0.0, np.nan]), np.array([0.6, 0.1, 7])).figures()
    assert figures == pytest.approx({"mrae": (0.2 + 100) / 2, "rmse": 0.1, "psnr": 20})
