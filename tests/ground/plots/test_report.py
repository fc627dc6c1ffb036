import numpy as np
import pytest

from cubelink.ground.compare import compare
from cubelink.ground.metrics.error_map import ErrorMap
from cubelink.ground.plots.report import comparison_report


@pytest.mark.parametrize("units", ["Wavenumber", "GHz", "Index"])
def test_a_report_plots_in_the_headers_units(cube, units):
    fields = {"wavelength": "{900, 910, 920, 930, 940, 950}", "wavelength units": units}
    errors = ErrorMap(cube.shape)
    page = comparison_report("", {}, compare(cube, cube, error_map=errors), errors, fields).decode()
    assert f"<th>{units}</th>" in page and "<td>910</td>" in page


@pytest.mark.filterwarnings("error")
def test_a_report_of_cubes_with_no_data():
    empty = np.full((3, 2, 1), np.nan)
    errors = ErrorMap(empty.shape)
    assert b"No pixel has an error" in comparison_report(
        "", {}, compare(empty, empty, error_map=errors), errors, {}
    )


def test_a_map_of_a_large_scene_hides_no_pixel():
    original = np.ones((1300, 700, 2), "f4")
    rebuilt = original.copy()
    rebuilt[1299, 351] = 1, -1
    compare(original, rebuilt, error_map=(errors := ErrorMap(original.shape)))
    assert errors.rmse.shape == (434, 350) and np.argwhere(errors.rmse).tolist() == [[433, 175]]
    assert (errors.rmse.max(), errors.angles.max()) == pytest.approx((2**0.5, 90))
    assert [(pixel.line, pixel.sample) for pixel in errors.worst] == [(1299, 351)]
