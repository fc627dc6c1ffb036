import numpy as np
import pytest
import spectral

from cubelink.common.cube.scene import Scene
from cubelink.ground.metrics.downstream import Analyses
from cubelink.ground.metrics.target import Target, read_target


def test_analyses_leave_out_no_data_and_bad_bands(cube):
    original = cube.astype("i2")
    original[:5], original[:, :, 1], original[:, :, 2] = -9999, -9999, 7
    rebuilt = original.copy()
    rebuilt[:, :, 3] = rebuilt[::-1, :, 3]
    effect = Analyses(Scene(original, {"bbl": "{1, 1, 1, 0, 1, 1}"}, nodata=-9999), 4).effect_on(rebuilt)
    assert (effect.rx_correlation, effect.anomalies_kept, effect.classes_kept) == pytest.approx((1, 1, 1))
    assert Analyses(Scene(original, nodata=-9999), 4).effect_on(rebuilt).classes_kept < 0.9


@pytest.mark.parametrize(
    "text",
    [
        "1\n2\n3\n4\n5\n6\n",
        "Calcite\r\n\r\nWavelength (µm);Reflectance\r\n0,4;1\r\n0,9;6\r\n",
        "900\t6\n650\t3.5\n400\t1\n",
        "band,value\n2,2\n1,1\n3,3\n4,4\n5,5\n6,6\n",
    ],
)
def test_a_target_is_read_as_people_save_it(tmp_path, cube, text):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8", newline="")
    scene = Scene(cube, {"wavelength": "{400, 500, 600, 700, 800, 900}"})
    assert read_target(tmp_path / "t.csv", scene, False).spectrum == pytest.approx([1, 2, 3, 4, 5, 6])


def test_the_matched_filter_misses_what_coding_has_wiped_out(cube):
    absorption = np.array([np.nan, 0, 0.5, 0, 0, 0])
    dimmed = cube.copy()
    dimmed[10:14, 5:10, 2] //= 2
    wiped = dimmed.copy()
    wiped[10] = cube[10]
    effect = Analyses(Scene(dimmed), 4, Target(absorption, True)).effect_on(wiped)
    assert effect.targets_kept == 0.75 and 0.8 < effect.target_correlation < 0.9
    spectrum = dimmed[10, 5].astype(float)
    ours = Analyses(Scene(dimmed), 4, Target(spectrum)).effect_on(wiped).target_correlation
    scores = (spectral.matched_filter(each.astype(float), spectrum).ravel() for each in (dimmed, wiped))
    assert ours == pytest.approx(np.corrcoef(*scores)[0, 1])
