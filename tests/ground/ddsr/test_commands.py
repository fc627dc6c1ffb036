import subprocess
import sys

import numpy as np
import pytest
import rasterio

from cubelink.common import InputError, OutputError
from cubelink.common.camera.placement import Placement
from cubelink.common.container.frames import CameraInfo
from cubelink.common.cube.fields import braced, numbers_of
from cubelink.common.cube.scene import Scene
from cubelink.common.files import open_scene
from cubelink.common.formats.gdal import grid_of
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.companions import upsample_stream
from cubelink.ground.ddsr.diffusion.weights import read_weights
from cubelink.ground.ddsr.encodings import LINEAR
from cubelink.ground.ddsr.files import Shot, upsample_file
from cubelink.ground.ddsr.options import Sampling
from cubelink.onboard import Settings, encode_packets
from cubelink.onboard.ingest.frames import Attachment, with_companions


@pytest.fixture
def shot(tmp_path, jpeg, cie):
    (tmp_path / "frame.jpg").write_bytes(jpeg)
    return Shot(tmp_path / "frame.jpg", cie, LINEAR)


def test_upsample_writes_an_estimate_and_its_spread(shot, command, tmp_path, listing, frame, cie, rms):
    refusal = command("upsample", "frame.jpg", "out.hdr", "--camera", "cie1931", status=2)
    assert "--linear" in refusal.stderr
    command("upsample", "frame.jpg", "out.hdr", "--camera", "cie1931", "--linear", "--threads", 1)
    assert listing() == ["frame.jpg", "out.hdr", "out.img", "out.spread.hdr", "out.spread.img"]
    scene, spread = open_scene(tmp_path / "out.hdr"), open_scene(tmp_path / "out.spread.hdr")
    assert "ESTIMATE" in scene.fields["description"] and "ESTIMATE" in spread.fields["description"]
    assert scene.fields["wavelength"].startswith("{400, 410,") and spread.cube.shape == (75, 53, 1)
    assert scene.cube.dtype == np.float32 and rms(scene.cube @ cie.T - frame.values()) < 0.02


def test_sharpen_writes_the_cube_on_the_frames_grid_and_map(
    shot, visible, make_visible, coarsen, command, tmp_path, rms
):
    true = Placement((-0.6, 0.8), 3, -5)
    fields = "map info = {UTM, 1, 1, 1000, 9000, 30, 30, 16, North, WGS-84}\ndata units = W\n"
    make_visible(coarsen(500 * visible, true, (24, 17)), fields=fields)
    done = command(
        "sharpen", "scene.hdr", "frame.jpg", "out.hdr", "--camera", "cie1931", "--linear", "--threads", 1
    )
    assert done.stdout.split() == ["out.hdr", "out.spread.hdr"]
    scene = open_scene(tmp_path / "out.hdr")
    assert "ESTIMATE" in scene.fields["description"] and scene.fields["data units"] == "W"
    assert rms((scene.cube / 500 - visible)[10:60, 8:42]) < 0.02
    with rasterio.open(tmp_path / "out.img") as placed:
        line, sample = true.to_cube(75, 53)
        assert placed.xy(75, 53, offset="ul") == pytest.approx((1000 + 30 * sample, 9000 - 30 * line), abs=5)


def test_a_guides_gains_count_and_are_passed_on(shot, visible, cie, make_visible, tmp_path, rms):
    gains = np.geomspace(1e-4, 1e-3, 31) * (1 + np.arange(31) % 3)
    guide = make_visible(visible[:38] / gains, fields=f"data gain values = {braced(gains)}\n")
    upsample_file(shot, tmp_path / "out.hdr", guide, threads=1)
    scene = open_scene(tmp_path / "out.hdr")
    assert rms((scene.cube * numbers_of(scene.fields, "data gain values", 31) - visible)[38:]) < 0.03


def test_a_streams_finer_frame_sharpens_the_cube_beside_it(
    shot, visible, cie, make_visible, coarsen, tmp_path, rms
):
    cube, made = coarsen(500 * visible, Placement(scale=3), (25, 17)), []
    make_visible(cube)
    attachment = Attachment(bytes(shot.path), CameraInfo(tuple(cie.ravel().tolist()), "linear"))
    packets = with_companions(encode_packets(Scene(cube), Settings()), [attachment])
    (tmp_path / "scene.clk").write_bytes(b"".join(map(bytes, packets)))
    assert not upsample_stream(
        tmp_path / "scene.clk", tmp_path / "frames", None, Sampling(steps=4), made.append, threads=1
    )
    assert made == [tmp_path / "frames/scene.frame-1.hdr"]
    estimate = open_scene(made[0])
    assert "sharpened" in estimate.fields["cubelink mode"] and Placement.of(estimate.fields) == Placement(
        scale=3
    )
    assert rms(estimate.cube[:, :51] / 500 - visible[:, :51]) < 0.02


def test_a_cube_of_another_place_guides_nothing(shot, visible, make_visible, tmp_path, listing):
    with pytest.raises(InputError, match=r"cannot guide frame\.jpg.*no match"):
        upsample_file(shot, tmp_path / "out.hdr", make_visible(visible[:20, :20].swapaxes(0, 1)))
    assert listing() == ["frame.jpg", "scene.hdr", "scene.img"]


def test_train_ddsr_writes_weights(command, tmp_path):
    command("train-ddsr", sample_path(), "--out", "mine.safetensors", "--steps", 2, "--threads", 1)
    assert read_weights(tmp_path / "mine.safetensors")[0].recipe["cubes"] == ["indian-pines"]


def test_without_pytorch_the_command_says_how_to_get_it():
    script = "import sys; sys.modules['torch'] = None; from cubelink.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "upsample", "a.jpg", "b.hdr"], capture_output=True)
    assert done.returncode == 1 and b'pip install "cubelink[ddsr]"' in done.stderr


def test_frames_are_handled_without_loading_pytorch():
    modules = "cubelink.cli, cubelink.workflows.simulate, cubelink.ground.ddsr.companions"
    subprocess.run(
        [sys.executable, "-c", f"import sys, {modules}; assert 'torch' not in sys.modules"], check=True
    )


def test_a_partial_cube_guides_and_places_the_estimate(shot, visible, make_visible, make_envi, tmp_path, rms):
    cube, mask = np.full((90, 60, 31), 77.0), np.zeros((90, 60, 1), np.uint8)
    cube[2:40, 3:56], mask[2:40, 3:56] = 500 * visible[:38], 1
    fields = "map info = {UTM, 1, 1, 1000, 9000, 20, 20, 16, North, WGS-84}\nreflectance scale factor = 500\n"
    guide, shot = make_visible(cube, "scene.partial", fields), Shot(shot.path, shot.response, LINEAR, (2, 3))
    with pytest.raises(InputError, match="needs its mask"):
        upsample_file(shot, tmp_path / "out.hdr", guide)
    make_envi(mask, "scene.partial.mask")
    upsample_file(shot, tmp_path / "out.hdr", guide, threads=1)
    scene = open_scene(tmp_path / "out.hdr")
    assert rms(scene.cube[38:] / 500 - visible[38:]) < 0.03
    assert grid_of(scene.fields).transform == (1060, 20, 0, 8960, 0, -20)
    assert scene.fields["map info"].endswith("16, North, WGS-84}")
    assert scene.fields["reflectance scale factor"] == "500"


def test_an_estimate_replaces_nothing_measured(shot, visible, make_visible, make_envi):
    guide, other = make_visible(visible), make_envi(np.ones((2, 2, 2), np.uint8), "other")
    with pytest.raises(OutputError, match="is an input"):
        upsample_file(shot, guide, guide, force=True)
    with pytest.raises(OutputError, match="exists"):
        upsample_file(shot, other)
