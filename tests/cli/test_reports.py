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
from cubelink.ground import decode
from cubelink.ground.compare import compare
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
    said = command("sweep", "a.npy").stdout
    assert re.findall(r"--max-error (\S+)", said) == ["0.0004", "0.001", "0.004", "0.01"]
    assert re.findall(r"--within-noise (\S+)", said) == ["0.25", "0.5", "1", "2"]
    assert (
        re.findall(r"(?m)^--rate (\S+)", said)[-3:]
        == re.findall(r"weighted --rate (\S+)", said)[-3:]
        == list("124")
    )


def test_sweep_counts_no_model_among_its_bits(tmp_path, command, make_envi, cube):
    model = shipped_model(DEFAULT)
    own = replace(model, contexts=model.contexts._replace(weights=model.contexts.weights * 1.01))
    (tmp_path / "own.clm").write_bytes(own.packed)
    done = command("sweep", make_envi(cube), "--rates", "1", "--model", "own.clm", "--json")
    assert json.loads(done.stdout)["points"][0]["rate"] <= 1
