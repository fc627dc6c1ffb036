import io
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import zoom

from cubelink.common.camera.placement import Placement
from cubelink.common.cube.scene import Scene
from cubelink.common.files import open_scene
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.encodings import LINEAR
from cubelink.ground.ddsr.frames import parse_frame
from cubelink.ground.ddsr.guide import Guide
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible
from cubelink.ground.ddsr.options import Sampling
from cubelink.ground.ddsr.reconstruction import Reconstruction
from cubelink.ground.ddsr.sharpening import Sharpening

ALIGNED = Placement(scale=4)


@pytest.fixture(scope="module")
def original():
    return open_scene(sample_path())


@pytest.fixture(scope="module")
def sharpen(original, cie):
    def run(coarse, placement, shape, tile=256, steps=None, nodata=None):
        light = Visible(original).read(*map(slice, shape)) @ cie.T
        frame = parse_frame(io.BytesIO(photograph(light / light.max())))
        fields = {"wavelength": original.fields["wavelength"].strip("{}").split(",")[: coarse.shape[2]]}
        cube = Visible(Scene(coarse, {"wavelength": ",".join(fields["wavelength"])}, nodata=nodata))
        guide = Guide.at(cube, placement, frame, cie, LINEAR)
        job = Reconstruction(frame, cie, LINEAR, guide, Sampling(steps=steps))
        job.preset = replace(job.preset, tile=tile, aspect=1)
        return Sharpening(job, guide).read()

    return run


def binned(cube):
    return cube.reshape(len(cube) // 4, 4, -1, 4, cube.shape[2]).mean(axis=(1, 3))


def test_every_band_gains_and_averages_back(original, sharpen):
    truth = original.cube[:96, :96].astype(float)
    cube, spread = sharpen(coarse := binned(truth), ALIGNED, (96, 96))
    np.testing.assert_allclose(binned(cube), coarse, rtol=1e-5)
    cubic = np.dstack([zoom(band, 4, mode="reflect", grid_mode=True) for band in coarse.transpose(2, 0, 1)])
    ours, theirs = (np.square(each - truth).mean(axis=(0, 1)) for each in (cube, cubic))
    assert (ours < theirs).all() and (ours[5:28] < theirs[5:28] / 2).all()
    assert 0.9 < np.mean(np.abs(cube - truth) <= 2 * spread[:, :, None]) < 0.98


def test_turned_tiles_average_back_across_their_seams(original, sharpen, coarsen):
    placement = Placement((-1.3, 0.4), 3.3, 7)
    coarse = coarsen(original.cube[:, :, :36], placement, (22, 34))
    cube, _ = sharpen(coarse, placement, (70, 110), tile=64, steps=4)
    misfit = coarsen(cube, placement, (22, 34)) - coarse
    assert np.isfinite(misfit).mean() > 0.7 and np.nanmax(np.abs(misfit) / coarse) < 0.005


def test_gaps_stay_gaps_and_spoil_nothing(original, sharpen, rms):
    truth = original.cube[:64, :64, :44].astype(float)
    coarse = binned(truth)[:14]
    coarse[:, :, 41], coarse[3:5], coarse[:, 9, 10], coarse[:, :, 40], coarse[8, 2, 42] = 7, -1, -1, -1, 1e12
    cube, spread = sharpen(coarse, ALIGNED, (64, 64), steps=4, nodata=-1)
    gaps = np.pad((coarse == -1) | (coarse == 1e12), ((0, 2), (0, 0), (0, 0)), constant_values=True)
    assert np.array_equal(np.isnan(cube), gaps.repeat(4, 0).repeat(4, 1))
    assert np.array_equal(np.isnan(spread), np.isnan(cube[:, :, 0]))
    np.testing.assert_allclose(cube[:12, :, 41], 7, rtol=1e-4)
    assert np.nanmax(np.abs(cube / truth - 1)[:, :, [10, 42]]) < 0.5
