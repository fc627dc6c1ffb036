"""Companion frames: on the simulated clock, in a watched folder, and through the commands."""

import json
import random
import subprocess
import sys

import numpy as np
import pytest

from cubelink.common.container.frames import CameraInfo, companion_key, is_companion
from cubelink.common.container.packets import Packet
from cubelink.common.files import open_scene
from cubelink.common.link import messages
from cubelink.common.sample import sample_path
from cubelink.ground.ddsr.cameras import camera_response
from cubelink.ground.ddsr.imaging.rendering import photograph
from cubelink.ground.ddsr.imaging.visible import Visible
from cubelink.ground.publish.frames import extract_frames
from cubelink.ground.publish.publisher import Publisher
from cubelink.onboard import encode
from cubelink.onboard.ingest.frames import Attachment
from cubelink.onboard.ingest.sources import FileOptions
from cubelink.onboard.ingest.watch import Watch

LATE = {"station": [(5, 10**6)]}
POSE = CameraInfo((0.5,) * 93, "linear", (3, -4))


def framed(*patterns, pose=POSE):
    return FileOptions(frames=tuple(Attachment(pattern.encode(), pose) for pattern in patterns))


@pytest.fixture
def shoot(tmp_path):
    """Write what starts like a JPEG file, which is all that the link looks at."""

    def write(name="scene.jpg", size=30_000):
        (tmp_path / name).write_bytes(data := b"\xff\xd8" + random.Random(name).randbytes(size))
        return data

    return write


@pytest.fixture
def field(make_envi, pines, tmp_path):
    """A corner of Indian Pines with its wavelengths, and a frame that reaches eight lines beyond it."""
    waves = open_scene(sample_path()).fields["wavelength"].strip("{}").split(",")[:36]
    visible = Visible.open(sample_path()).read(slice(8, 56), slice(40))
    (tmp_path / "field.jpg").write_bytes(photograph(visible @ camera_response("cie1931").T / visible.max()))
    make_envi(pines[:48, :40, :36], "field", fields=f"wavelength = {{{','.join(waves)}}}\n")
    return visible


def test_frames_arrive_with_their_poses_through_a_small_spool_and_restarts(
    downlink, save, shoot, cube, read, tmp_path
):
    images = [shoot(), shoot("scene-b.jpg")]
    link = downlink([save(cube)], options=framed("{name}.jpg", "{name}-b.jpg"), limit=1, loss=0.1)
    for restart in (link.restart_sender, link.restart_station):
        assert not link.run(link.simulation.now + 0.2) and link.spool.disk.size < 2 * len(images[0])
        restart()
    link.finish()
    files = [tmp_path / f"station/frames/scene.frame-{number}.jpg" for number in (1, 2)]
    assert [file.read_bytes() for file in files] == images
    assert extract_frames(tmp_path / "station/scene.clk", files[0].parent) == [(file, POSE) for file in files]
    assert np.array_equal(read("station/scene.hdr"), cube)


def test_a_frame_goes_after_all_previews_and_before_its_cubes_observations(downlink, save, shoot, cube):
    shoot("a.jpg"), shoot("b.jpg")
    link = downlink([save(cube, "a"), save(cube + 1, "b")], options=framed("{name}.jpg"), passes=LATE)
    link.run(1)
    scenes = dict(link.spool.scenes)
    link.finish()
    packets = [scenes[each.scene].within(each.offset, each.offset + 1)[0] for each in link.fragments()]
    order = dict.fromkeys(
        each.scene.name + ("F" if is_companion(each.key) else str(each.key.layer)) for each in packets
    )
    assert " ".join(order) == "a0 b0 aF a1 bF b1 a2 b2"


def test_a_whole_cube_is_shown_at_once_but_its_scene_waits_for_a_lost_frame(
    downlink, save, shoot, cube, tmp_path
):
    image, link = shoot(), downlink([save(cube)], options=framed("{name}.jpg"))
    spacecraft, sound = link.simulation.spacecraft, link.simulation.spacecraft.next_message

    def losing_the_frame(station, now):
        data = sound(station, now)
        return None if data and image[:20] in data else data

    spacecraft.next_message = losing_the_frame
    assert not link.run(3)
    link.publish()
    (shown,) = link.publications
    assert (shown.path.name, shown.final, shown.remark) == ("scene.hdr", False, "a frame is still to come")
    spacecraft.next_message = sound
    link.finish()
    assert link.publications[-1].final and len(list((tmp_path / "station").glob("*.clk"))) == 1
    assert (tmp_path / "station/frames/scene.frame-1.jpg").read_bytes() == image


def test_another_frame_or_pose_makes_another_scene(downlink, save, shoot, cube, tmp_path):
    link = downlink([save(cube)])
    shoot()
    for size, pose in ((10, POSE), (10, POSE), (11, POSE), (11, CameraInfo())):
        shoot(size=size)
        link.options = framed("{name}.jpg", pose=pose)
        link.restart_sender()
        link.finish()
    assert len(list((tmp_path / "station").glob("*.clk"))) == 3


def test_a_long_scene_with_a_frame_is_decoded_as_it_arrives(downlink, save, shoot, long_cube, read, tmp_path):
    image, link = shoot(), downlink([save(long_cube)], options=framed("{name}.jpg"), link_rate=1e8)
    assert link.run()
    Publisher(link.stores[0], 1, link.publications.append)._follow(
        link.stores[0].saved(link.fragments()[0].scene)
    )
    assert [each.final for each in link.publications] == [True]
    assert np.array_equal(read("station/scene.hdr"), long_cube)
    assert (tmp_path / "station/frames/scene.frame-1.jpg").read_bytes() == image


def test_a_watched_cube_waits_for_its_frame_but_not_for_ever(save, shoot, cube, tmp_path):
    watch = Watch(tmp_path, framed("{name}.tif"))
    first, second = save(cube, "a"), save(cube, "b")
    assert [watch.whole_files(now) for now in (0, 5)] == [[], []]
    shoot("a.tif")
    assert [watch.whole_files(now) for now in (6, 7, 8, 30, 99)] == [[], [], [first], [second], []]


def test_a_watched_cube_goes_again_for_a_late_frame_but_not_for_a_removed_one(
    downlink, save, shoot, cube, tmp_path, caplog
):
    link, path, arrivals = downlink([], options=framed("{name}.jpg")), save(cube), []
    for change in (lambda: None, shoot, (tmp_path / "scene.jpg").unlink):
        change()
        link.restart_sender()
        link.intake.offer(path, watched=True)
        link.finish()
        arrivals.append(len(link.arrivals))
    assert arrivals == [1, 2, 2] and caplog.text.count("goes without a frame") == 1
    assert [path.name for path in (tmp_path / "station/frames").iterdir()] == ["scene-2.frame-1.jpg"]


def test_a_malformed_frame_does_not_keep_its_cube_back(downlink, cube, read, caplog):
    link, data = downlink([]), bytes(Packet(companion_key(0), b"\xc1")) + encode(cube)
    (store,) = link.stores
    store.write(record := store.open(bytes(12), messages.Label("scene", True)), 0, data, 0)
    store.end(record, len(data), False)
    store.commit()
    link.publish()
    assert np.array_equal(read("station/scene.hdr"), cube) and "malformed" in caplog.text


def test_a_sender_without_pytorch_and_a_station_that_upsamples_after_a_restart(field, station, tmp_path):
    ground = station("--scenes", 2)
    script = "import sys; sys.modules['torch'] = None; from cubelink.cli import main; main()"
    flags = ["--frame", "field.jpg@8,0", "--camera", "cie1931", "--linear", "--to", ground.address]
    command = [sys.executable, "-c", script, "send", "field.hdr", "--spool", "spool", *flags]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=600)
    ground.says("field.hdr")
    ground.crash()
    ground = station("--scenes", 1, "--upsample")
    ground.ends()
    assert "frames/field.frame-1.hdr" in ground.output
    estimate = open_scene(tmp_path / "out/frames/field.frame-1.hdr")
    assert (estimate.fields["cubelink offset"], estimate.fields["cubelink encoding"]) == ("{8, 0}", "linear")
    beyond = slice(40, None)  # in the cube's units, where the cube has no lines
    assert np.abs(estimate.cube[beyond] / field[beyond] - 1).mean() < 0.05


def test_simulate_takes_a_frame_and_scores_its_estimates(field, command, tmp_path):
    done = command("simulate", "field.hdr", "--upsample", "--out", "out", "--threads", 1)
    (scene,) = json.loads((tmp_path / "out/report.json").read_text())["scenes"]
    frame = scene["frame"]
    assert scene["bytes"] < (tmp_path / "out/field.clk").stat().st_size - frame["bytes"]
    assert frame["guided"]["psnr"] > frame["alone"]["psnr"] > 15
    assert frame["sharpened"]["psnr"] > frame["alone"]["psnr"] and frame["sharpened"]["misplaced_pixels"] < 1
    assert f"{frame['guided']['psnr']:.2f} dB guided" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("--frame missing.jpg", 1, "missing.jpg does not exist"),
        ("--frame field.hdr", 1, "no JPEG, PNG or TIFF"),
        ("--frame field.jpg --camera cie1931", 2, "Give --linear"),
        ("field.img --frame field.jpg", 2, "cannot go with several cubes"),
        ("--linear", 2, "give --frame too"),
    ],
)
def test_send_refuses_a_frame_that_would_be_of_no_use(field, start, arguments, status, cause):
    sender = start("send", "field.hdr", *arguments.split(), "--to", "ipc://nobody.socket")
    sender.ends(status)
    assert cause in sender.output
