import json
import os

import pytest

from cubelink.onboard import encode


def test_info_tells_the_snr_without_the_original(tmp_path, command, make_envi, pines):
    cube = pines[:, :, :32]
    (tmp_path / "a.clk").write_bytes(data := encode(cube, snr=42))
    facts = json.loads(command("info", "a.clk", "--json").stdout)
    measured = json.loads(command("compare", make_envi(cube), "a.clk", "--json").stdout)
    assert facts["snr"] == pytest.approx(measured["snr"], abs=0.1)
    assert (facts["bytes"], facts["lossless"], facts["complete"]) == (len(data), False, True)
    assert list(facts["layer_bytes"]) == ["preview", "observations", "residual"]
    assert f"{facts['snr']:.2f} dB" in command("info", "a.clk").stdout


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({}, "none: every sample"),
        ({"max_error": 4}, "at most 4"),
        ({"max_error": [1, 2, 3, 4, 5, 6]}, "at most 1 to 6, by band"),
    ],
)
def test_info_promises_a_bound_only_for_a_whole_stream(tmp_path, command, cube, options, shown):
    data = encode(cube, **options)
    (tmp_path / "a.clk").write_bytes(data)
    assert shown in command("info", "a.clk").stdout
    (tmp_path / "a.clk").write_bytes(data[:-1])
    cut = command("info", "a.clk").stdout
    assert shown not in cut and "lack a layer" in cut


def test_a_headers_text_stays_text_on_any_terminal(command, make_envi, cube):
    header = make_envi(cube, fields="note = \x1b[2J 5 µm")
    shown = command("info", header, env=os.environ | {"PYTHONIOENCODING": "ascii"}).stdout
    assert "70 lines x 21 samples x 6 bands" in shown
    assert r"\x1b[2J 5 \xb5m" in shown


def test_compare(command, make_envi, cube):
    make_envi(cube, "a")
    make_envi(cube + 2, "b", "bsq")
    rows = [row.split() for row in command("compare", "a.hdr", "b.hdr", "--by-band").stdout.splitlines()]
    assert ["maximum", "error", "2"] in rows
    assert rows[-1] == ["5", "90.31", "2"]
    same = json.loads(command("compare", "a.hdr", "a.img", "--json").stdout)
    assert (same["identical"], same["snr"]) == (True, None)
