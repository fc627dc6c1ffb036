import json
import re
from dataclasses import replace

import numpy as np
import pytest
import spectral
from PIL import Image
from scipy.stats import spearmanr

from cubelink.common.codec.model import shipped_model
from cubelink.common.container.models import DEFAULT
from cubelink.common.cube.scene import Scene
from cubelink.ground import decode
from cubelink.ground.compare import compare
from cubelink.ground.metrics.downstream import Analyses
from cubelink.ground.metrics.error_map import ErrorMap
from cubelink.ground.metrics.target import Target, read_target
from cubelink.ground.plots.report import comparison_report
from cubelink.onboard import encode


def test_the_report_finds_the_worst_pixel_and_keeps_text_as_text(tmp_path, command, make_envi, cube):
    spoilt = cube + 1
    spoilt[61, 17, 4] += 599
    make_envi(cube, "<b>a", fields="wavelength = {1, 2, 3, 4, 5, 6}\nwavelength units = <i>$\\x$")
    make_envi(spoilt, "b")
    command("compare", "<b>a.hdr", "b.hdr", "--report", "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<td>61</td><td>17</td><td>244.95</td><td>600</td><td>4</td>" in page
    assert "&lt;b&gt;a.hdr" in page and not re.search("<[bi]>", page)
    assert re.findall(r'src="(\w+):', page) == ["data"] * 4
    assert "--force" in command("compare", "b.hdr", "b.hdr", "--report", "r.html", status=1).stderr


def test_lost_lines_are_the_headline(tmp_path, command, make_envi, cube):
    holed = cube.copy()
    holed[30:40] = 0
    make_envi(holed, "b", fields="data ignore value = 0")
    said = command("compare", make_envi(cube, "a"), "b.hdr", "--report", "r.html").stdout
    page, loss = (tmp_path / "r.html").read_text(encoding="utf-8"), "samples (14.3%), in lines 30:40"
    assert loss in said.splitlines()[0] and "inf" not in said
    assert loss in page.partition("<table>")[0] and "No pixel has an error" not in page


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


def test_sweep_reports_what_encode_gives(tmp_path, command, make_envi, cube):
    done = command("sweep", make_envi(cube), "--rates", "0.001,1", "--max-errors", "4", "--json")
    assert "0.001 bits a sample is left out" in done.stderr
    rate, bound, lossless = json.loads(done.stdout)["points"]
    rebuilt = decode(encode(cube, max_error=4))
    assert (bound["max_error"], bound["snr"]) == (4, pytest.approx(compare(cube, rebuilt).snr, abs=0.1))
    scores = (spectral.rx(each.astype(float)).ravel() for each in (cube, rebuilt))
    assert bound["rx_correlation"] == pytest.approx(spearmanr(*scores).statistic, abs=0.002)
    assert rate["rate"] <= 1 and rate["classes_kept"] < bound["classes_kept"] < lossless["classes_kept"] == 1
    assert Image.open(tmp_path / "scene-sweep.png").width > 1000


def test_sweep_chooses_bounds_in_the_scenes_units(tmp_path, command, cube):
    np.save(tmp_path / "a.npy", (cube / 10000).astype("f4"))
    assert re.findall(r"--max-error (\S+)", command("sweep", "a.npy").stdout) == [
        "0.0004",
        "0.001",
        "0.004",
        "0.01",
    ]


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


def test_sweep_counts_no_model_among_its_bits(tmp_path, command, make_envi, cube):
    model = shipped_model(DEFAULT)
    own = replace(model, contexts=model.contexts._replace(weights=model.contexts.weights * 1.01))
    (tmp_path / "own.clm").write_bytes(own.packed)
    done = command("sweep", make_envi(cube), "--rates", "1", "--model", "own.clm", "--json")
    assert json.loads(done.stdout)["points"][0]["rate"] <= 1
