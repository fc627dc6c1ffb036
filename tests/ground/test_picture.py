import numpy as np
import pytest
from matplotlib.image import imread

from cubelink.common.sample import sample_path
from cubelink.ground.picture import draw_picture


def test_the_rebuilt_panel_shows_the_rebuilt_cube(tmp_path, pines):
    draw_picture(sample_path(), np.zeros_like(pines), tmp_path / "a.png", r"a $\name$ stays text")
    picture = imread(tmp_path / "a.png")[:, :, :3]
    top, middle = slice(200, 300), picture.shape[1] // 2
    assert picture[top, 150:250].std() > 0.1
    assert picture[top, middle - 60 : middle - 40].mean() < 0.02


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("cube", [np.ones((1, 1, 1), "u1"), np.full((1200, 2, 3), np.nan, "f4")])
def test_cubes_with_nothing_to_show(tmp_path, cube):
    draw_picture(cube, cube, tmp_path / "a.png")
    assert imread(tmp_path / "a.png").std() > 0
