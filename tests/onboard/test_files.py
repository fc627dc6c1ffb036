import numpy as np
import pytest

from cubelink.common import CubelinkError, InputError, OutputError
from cubelink.common.fidelity import Fidelity
from cubelink.ground.files import decode_file
from cubelink.onboard import Settings, encode
from cubelink.onboard.files import encode_file


@pytest.mark.parametrize("shape", [(2100, 16, 3), (40, 290, 200)], ids=["many segments", "large packets"])
def test_a_file_holds_what_encode_returns(tmp_path, listing, shape):
    cube = np.random.default_rng(1).integers(0, 2**16, shape, "u2")
    np.save(tmp_path / "a.npy", cube)
    done = []
    size = encode_file(tmp_path / "a.npy", tmp_path / "a.clk", progress=done.append)
    data = (tmp_path / "a.clk").read_bytes()
    assert data == encode(cube)
    assert (size, sum(done), listing()) == (len(data), len(cube), ["a.clk", "a.npy"])


def test_the_source_is_never_replaced(tmp_path, make_envi, cube):
    with pytest.raises(OutputError, match="is an input"):
        encode_file(make_envi(cube), tmp_path / "scene.img", force=True)


def test_a_class_image_is_refused_for_lossy_coding(tmp_path, make_envi, cube, listing):
    header = make_envi((cube[:, :, :1] % 3).astype("u1"), fields="file type = ENVI Classification")
    with pytest.raises(CubelinkError, match="class"):
        encode_file(header, tmp_path / "a.clk", Settings(Fidelity.of(max_error=1)))
    assert listing() == ["scene.hdr", "scene.img"]


@pytest.mark.parametrize("surplus", [70 * 21, 21 * 6], ids=["a band", "a line"])
def test_a_header_that_describes_too_little_drops_nothing(tmp_path, make_envi, cube, surplus, caplog):
    header = make_envi(cube, after=bytes(range(2)) * surplus)
    with pytest.raises(
        InputError, match=f"holds {17640 + 2 * surplus:,} bytes, but its header describes 17,640"
    ):
        encode_file(header, tmp_path / "a.clk", Settings(Fidelity.of(max_error=4)))
    encode_file(header, tmp_path / "a.clk")
    decode_file(tmp_path / "a.clk", tmp_path / "b.hdr")
    assert (tmp_path / "b.img").read_bytes() == (tmp_path / "scene.img").read_bytes()
    assert "The rest is carried as bytes" in caplog.text
