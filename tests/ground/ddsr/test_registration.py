import io

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from cubelink.common import InputError
from cubelink.common.camera.placement import Placement
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.encodings import LINEAR
from cubelink.ground.ddsr.frames import parse_frame
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible
from cubelink.ground.ddsr.registration import register


@pytest.fixture(scope="module")
def scene():
    cube = Visible.open(sample_path()).read()
    return cube / cube.max()


@pytest.fixture(scope="module")
def find(scene, cie, as_visible):
    def run(cube, part=np.s_[:], guess=None):
        frame = parse_frame(io.BytesIO(photograph(scene[part] @ cie.T)))
        return register(as_visible(cube), frame, cie, LINEAR, guess or Placement())

    return run


def misplaced(found, true, side=145):
    """In the frame's pixels, at its worst corner."""
    corners = np.meshgrid([0, side], [0, side])
    return np.hypot(*np.subtract(true.to_frame(*found.to_cube(*corners)), corners)).max()


@pytest.mark.parametrize(
    ("true", "shape"),
    [(Placement((-3.3, 2.6), 3.7, -9.5), (30, 36)), (Placement((1.2, -1.7), 7.6, 6), (18, 18))],
)
def test_scale_rotation_and_shift_are_found(true, shape, scene, find, coarsen):
    assert misplaced(find(coarsen(scene, true, shape)), true) < 0.4


def test_a_raw_and_partial_cube_is_found(scene, find, coarsen):
    true, random = Placement((0.4, -2.2), 3, 4), np.random.default_rng(0)
    cube = coarsen(scene, true, (46, 44)) * random.normal(1, 0.02, (44, 31)) + random.normal(
        0.2, 0.03, (44, 1)
    )
    cube[:, 7, 12], cube[16:32] = 5, np.nan
    assert misplaced(find(cube), true) < 0.5


def test_a_blurred_cube_is_found(scene, find):
    assert find(gaussian_filter(scene[10:70, 20:80], (1.5, 1.5, 0))) == Placement((-10, -20))


def test_a_small_frame_is_found_in_whole_pixels(scene, find):
    assert find(scene, np.s_[70:110, 90:130]) == Placement((70, 90))


@pytest.mark.parametrize("shape", [(60, 40), (57, 100)])
def test_a_right_guess_holds_on_a_small_overlap(shape, scene, find):
    assert find(scene[: shape[0], : shape[1]], np.s_[56:, :], Placement((56, 0))) == Placement((56, 0))


@pytest.mark.parametrize("other", [np.s_[::-1], np.s_[:, ::-1]])
def test_another_scene_is_no_match(other, scene, find, coarsen):
    with pytest.raises(InputError, match="no match"):
        find(coarsen(scene[other], Placement(scale=4), (24, 24)), np.s_[:64, :64])


def test_an_offset_far_outside_is_refused(scene, find):
    with pytest.raises(InputError, match="far outside"):
        find(scene, guess=Placement((-(10**12), 0)))


def test_a_placement_is_read_back_from_its_fields():
    placement = Placement((1.5, -2), 3.25, -7)
    assert Placement.of(placement.fields()) == placement
    assert Placement.of({"cubelink offset": "{8, 0}"}) == Placement((8, 0))
    assert Placement(scale=2, rotation=90).to_cube(2, 0) == pytest.approx((0, 1))
