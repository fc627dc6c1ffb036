import numpy as np
import pytest

from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode


def test_encode_carries_on_and_lists_the_failures(tmp_path, command, make_envi, cube):
    make_envi(cube, "a")
    (tmp_path / "bad.npy").write_text("no")
    (tmp_path / "more").mkdir()
    for name in ("more/a.npy", "more/z.npy"):
        np.save(tmp_path / name, cube + 1)
    done = command("encode", "a.hdr", "a.img", "bad.npy", "more", "out/", "--force", status=1)
    assert done.stderr.splitlines()[-3:] == ["cubelink: 2 of 4 failed:", "  bad.npy", "  more/a.npy"]
    assert "would take the name out/a.clk" in done.stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.clk", "z.clk"]
    np.testing.assert_array_equal(decode(tmp_path / "out/a.clk"), cube)
    np.testing.assert_array_equal(decode(tmp_path / "out/z.clk"), cube + 1)


def test_decode_carries_on_and_tells_incomplete_from_failed(tmp_path, command, cube):
    data = encode(cube)
    for name, content in (("bad", b"no"), ("cut", data[:-100]), ("whole", data)):
        (tmp_path / f"{name}.clk").write_bytes(content)
    done = command("decode", ".", "out/", "--format", "geotiff", status=1)
    assert done.stdout.split() == ["out/cut.partial.tif", "out/whole.tif"]
    assert done.stderr.endswith("1 of 3 are incomplete:\n  cut.clk\ncubelink: 1 of 3 failed:\n  bad.clk\n")
    np.testing.assert_array_equal(open_scene(tmp_path / "out/whole.tif").cube, cube)
    command("decode", "cut.clk", "whole.clk", "out", "--force", status=3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("encode a.tif b.tif --force", "is a cube's name"),
        ("encode a.tif b.tif c.clk", "go into a folder"),
        ("decode a.clk b.clk --force", "name a folder"),
        ("decode a.clk b.hdr --format npy", "is for a folder"),
        ("decode a.clk out/ --format png", "envi, geotiff"),
    ],
)
def test_a_wildcard_that_lacks_its_folder_replaces_nothing(command, listing, arguments, cause):
    assert cause in command(*arguments.split(), status=2).stderr
    assert not listing()
