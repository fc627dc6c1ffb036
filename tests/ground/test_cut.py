from pathlib import Path

import numpy as np
import pytest

from cubelink.common import IncompleteError, OptionError
from cubelink.common.container.packets import Kind, scan
from cubelink.common.files import open_scene
from cubelink.ground import Stream, decode
from cubelink.ground.cut import cut_file, layer_rates
from cubelink.ground.facts import describe
from cubelink.ground.files import decode_file
from cubelink.onboard import encode

OLD = Path(__file__).parents[1] / "codec/golden/version-1/segments-and-margins.clk"


@pytest.fixture(params=["new", "old"])
def data(request, long_stream):
    return long_stream if request.param == "new" else OLD.read_bytes()


def test_a_cut_is_a_complete_stream_of_the_layers_that_fit(tmp_path, data):
    whole, target = Stream(data), tmp_path / "cut.clk"
    *rates, _ = layer_rates(whole)
    for layers, rate in enumerate(rates, 1):
        assert cut_file(data, target, rate, force=True).layers == layers
        facts = describe(target)
        assert 0.999 * rate < facts["rate"] <= rate and facts["bytes"] == target.stat().st_size
        assert (facts["complete"], facts["lossless"], facts["max_error"]) == (True, False, None)
        assert (facts["mode"], facts["cut_from"]) == ("rate", "lossless")
        np.testing.assert_array_equal(decode(target), np.concatenate(list(whole.strips(layers=layers))))
    assert open_scene(decode_file(target, tmp_path / "a.hdr").path).fields["cubelink mode"].startswith("rate")
    assert Stream(target, data).summary().lossless
    cut_file(target, tmp_path / "twice.clk", rates[0])
    cut_file(data, target, rates[0], force=True)
    assert (tmp_path / "twice.clk").read_bytes() == target.read_bytes()


def test_a_rate_that_keeps_everything_mends_a_file(tmp_path, long_stream):
    cut_file(b"\0" * 40 + long_stream[40:], tmp_path / "a.clk", 99)
    assert (tmp_path / "a.clk").read_bytes() == long_stream


def test_what_cannot_be_cut_is_named(tmp_path, long_stream, listing):
    with pytest.raises(OptionError, match="the preview alone takes"):
        cut_file(long_stream, tmp_path / "a.clk", 1e-4)
    second = [packet for packet in scan(long_stream) if packet.key.kind == Kind.STRIP][1]
    with pytest.raises(IncompleteError, match="have 0 of their"):
        cut_file(long_stream[: second.start], tmp_path / "a.clk", 99)
    assert not listing()


def test_the_command_saves_the_whole_layers_of_a_short_file(tmp_path, command, long_stream):
    (tmp_path / "a.clk").write_bytes(long_stream[:-20000])
    done = command("cut", "a.clk", "b.clk", "--rate", 99, status=3)
    assert "2 of 3 layers" in done.stdout and "cut short or damaged" in done.stderr
    assert describe(tmp_path / "b.clk")["complete"]


@pytest.mark.parametrize("fidelity", [{}, {"max_error": 2}, {"rate": 3}], ids=str)
def test_a_cut_at_a_layer_s_rate_keeps_it_and_states_its_error(tmp_path, long, fidelity):
    data = encode(long, layers=(0.25, 1), **fidelity)
    for layers, rate in enumerate((0.25, 1), 1):
        assert cut_file(data, tmp_path / "a.clk", rate, force=True).layers == layers
        facts, errors = describe(tmp_path / "a.clk"), decode(tmp_path / "a.clk") - long.astype(float)
        assert 0.85 * rate < facts["rate"] <= rate and facts["max_error"] is None
        snr = 10 * np.log10((long.astype(float) ** 2).sum() / (errors**2).sum())
        assert facts["snr"] == pytest.approx(snr, abs=0.1)
        assert describe(data)["layers"][layers - 1]["snr"] == facts["snr"]
