"""A .clk file as the input of `encode` and `send`."""

import shutil
from pathlib import Path

import numpy as np

from cubelink.common.files import open_scene
from cubelink.ground import Stream, decode
from cubelink.onboard import encode

OLD = Path(__file__).parents[1] / "codec/golden/version-1/segments-and-margins.clk"


def test_a_folder_of_streams_is_coded_again(tmp_path, command, long_cube):
    (tmp_path / "in").mkdir()
    shutil.copy(OLD, tmp_path / "in/old.clk")
    (tmp_path / "in/lossy.clk").write_bytes(lossy := encode(long_cube, max_error=3))
    (tmp_path / "in/short.clk").write_bytes(lossy[: len(lossy) // 2])
    assert "short.clk: the stream is cut short" in command("encode", "in", "out/", status=1).stderr
    old, again = Stream(tmp_path / "out/old.clk"), Stream(tmp_path / "out/lossy.clk")
    np.testing.assert_array_equal(old.read(), decode(OLD), strict=True)
    np.testing.assert_array_equal(again.read(), decode(lossy))
    assert old.margins() == (b"lead", b"tail") and again.header.fields["cubelink mode"] == "max error 3"
    assert not (tmp_path / "out/short.clk").exists()


def test_a_stream_is_sent_as_it_is_unless_an_option_says_otherwise(station, start, tmp_path, long_cube):
    (tmp_path / "a.clk").write_bytes(lossy := encode(long_cube, rate=2))
    shutil.copy(OLD, tmp_path / "old.clk")
    shutil.copy(OLD, tmp_path / "b.clk")
    ground = station("--scenes", 3)
    start("send", "a.clk", "old.clk", "--to", ground.address).ends()
    start("send", "b.clk", "--max-error", 2, "--to", ground.address).ends()
    ground.ends()
    assert (tmp_path / "out/a.clk").read_bytes() == lossy
    np.testing.assert_array_equal(open_scene(tmp_path / "out/old.hdr").cube, decode(OLD))
    assert np.abs(open_scene(tmp_path / "out/b.hdr").cube - decode(OLD).astype(int)).max() == 2
