"""`send` and `receive` as real processes on loopback."""

import json
import resource
import sys

import numpy as np
import pytest

from cubelink.common.files import open_scene
from cubelink.ground import decode
from cubelink.onboard import encode


def test_a_cube_arrives_with_its_header_and_the_same_commands_work_twice(
    station, start, make_envi, cube, tmp_path
):
    header = make_envi(cube, fields="sensor type = AVIRIS\n", before=b"lead", after=b"!")
    for said in ("out/scene.hdr", "scene is here already"):
        ground = station("--scenes", 1)
        sender = start("send", header, "--to", ground.address)
        sender.ends()
        ground.ends()
        assert "scene: " in sender.output and said in ground.output
    assert (tmp_path / "out/scene.img").read_bytes() == (tmp_path / "scene.img").read_bytes()
    assert open_scene(tmp_path / "out/scene.hdr").fields["sensor type"] == "AVIRIS"
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == [
        "scene.clk",
        "scene.hdr",
        "scene.img",
    ]
    assert not list((tmp_path / "state").glob("cubelink/spools/*"))


def test_send_waits_for_its_station_and_resumes_from_the_default_spool(
    station, start, save, cube, read, until, tmp_path
):
    path, address = save(cube), f"ipc://{tmp_path.name}.socket"
    send = ["send", path, "--to", address, "--snr", 45]
    sender = start(*send)
    sender.says(f"waiting for a station at {address}")
    until(lambda: len(list(tmp_path.glob("state/cubelink/spools/*/packets/*"))) >= 3)
    sender.crash()
    ground = station("--scenes", 1, bind=address)
    start(*send).ends()
    ground.ends()
    assert np.array_equal(read("out/scene.hdr"), decode(encode(cube, snr=45))) and path.exists()


def test_a_killed_station_counts_the_scenes_that_it_had(station, start, save, cube, long_cube, read):
    ground = station("--scenes", 3)
    start("send", save(cube, "first"), "--to", ground.address).ends()
    ground.says("first.hdr")
    ground.crash()
    ground = station("--scenes", 3, bind=ground.address)
    cubes = {"a/scene": cube, "b/scene": long_cube}
    for sender in [start("send", save(cubes[name], name), "--to", ground.address) for name in cubes]:
        sender.ends()
    ground.ends()
    arrived = sorted((read(f"out/{name}.hdr") for name in ("scene", "scene-2")), key=len)
    assert all(map(np.array_equal, arrived, cubes.values()))


def test_two_stations_get_shares_that_merge(station, start, command, save, long_cube, read):
    stations = [station("--scenes", 1, out=name) for name in "ab"]
    sender = start(
        "send", save(long_cube), "--link-rate", "6M", *(f"--to={each.address}" for each in stations)
    )
    sender.ends()
    assert "shared among 2 stations" in sender.output
    for each in stations:
        each.ends(3)
    command("decode", "a/scene.clk", "b/scene.clk", "merged.hdr")
    assert np.array_equal(read("merged.hdr"), long_cube)


@pytest.mark.skipif(sys.platform != "linux", reason="it needs prlimit")
def test_a_station_that_cannot_write_says_so_on_both_sides_and_recovers(
    station, start, save, long_cube, read
):
    ground = station("--scenes", 1)
    _, most = resource.prlimit(ground.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(ground.pid, resource.RLIMIT_FSIZE, (500_000, most))
    sender = start("send", save(long_cube), "--to", ground.address)
    ground.says("acknowledging nothing more: File too large")
    sender.says("cannot store anything: File too large")
    assert sender.poll() is None
    resource.prlimit(ground.pid, resource.RLIMIT_FSIZE, (most, most))
    sender.ends()
    ground.ends()
    assert np.array_equal(read("out/scene.hdr"), long_cube)


def test_a_watched_folder_sends_each_cube_once_and_by_priority(station, start, save, cube, read, tmp_path):
    ground, first = station(), save(cube, "in/first")
    save(cube + 2, "in/urgent")
    sender = start("send", "in", "--to", ground.address, "--priority", "u*", "--spool-size", 1)
    sender.says("first: ")
    assert sender.output.index("urgent: ") < sender.output.index("first: ")
    sender.crash()
    sender = start("send", "in", "--to", ground.address)
    save(cube + 1, "in/second")
    ground.says("second.hdr")
    sender.stop(143)
    assert "first" not in sender.output and first.exists()
    assert np.array_equal(read("out/second.hdr"), cube + 1)


def test_lines_on_standard_input_survive_a_crash_and_are_marked_as_cut(
    station, start, make_envi, cube, until, tmp_path
):
    ground, lines = station("--scenes", 2), cube.transpose(0, 2, 1).tobytes()
    send = ["send", "-", "--header", make_envi(cube), "--to", ground.address, "--spool", "spool"]
    sender, size = start(*send), 30 * cube[0].nbytes + 5
    sender.stdin.write(lines + lines[:size])
    sender.stdin.flush()
    sender.says("scene: ")
    until(lambda: [path.stat().st_size for path in tmp_path.glob("spool/journal/*/*.raw")] == [size])
    sender.crash()
    sender = start(*send)
    sender.stdin.close()
    sender.ends()
    ground.ends()
    whole, cut = (open_scene(tmp_path / f"out/{name}.hdr") for name in ("scene", "scene-2"))
    assert np.array_equal(whole.cube, cube) and "cubelink cut" not in whole.fields
    assert np.array_equal(cut.cube, cube[:30]) and cut.fields["cubelink cut"] == "lines 0:30 of 70"
    assert "it was cut" in ground.output and not list((tmp_path / "spool/journal").iterdir())


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("missing.hdr", 1, "missing.hdr does not exist"),
        ("-", 2, "need their ENVI header"),
        ("- --header bsq.hdr", 1, "cannot be read line by line"),
        ("bsq.hdr --priority fire", 2, "matches none"),
        ("bsq.hdr --rate 0.0001", 1, "not everything could be sent"),
        ("bsq.hdr --key a.key_secret", 1, "a.key_secret does not exist"),
    ],
)
def test_send_names_what_is_wrong_and_leaves_no_spool(
    start, make_envi, cube, tmp_path, arguments, status, cause
):
    make_envi(cube, "bsq", "bsq")
    sender = start("send", *arguments.split(), "--to", "ipc://nobody.socket")
    sender.ends(status)
    assert cause in sender.output and not list(tmp_path.glob("state/cubelink/spools/*"))


def test_a_second_station_is_refused_the_address_and_the_folder(station, start):
    ground = station()
    for out, bind, cause in (
        ("other", ground.address, "already in use"),
        ("out", "127.0.0.1:*", "is using it"),
    ):
        second = start("receive", "--out", out, "--bind", bind)
        second.ends(1)
        assert cause in second.output
    ground.stop()


def test_spool_lists_and_drops_while_send_runs(station, start, command, save, cube, read, until, tmp_path):
    address = f"ipc://{tmp_path.name}.socket"
    sender = start("send", save(cube, "a"), save(cube + 1, "b"), "--to", address)
    until(lambda: list(tmp_path.glob("state/cubelink/spools/*/packets/2-*")))
    assert command("spool", "drop", "a").stdout == "a is dropped\n"
    sender.says("a is incomplete: the rest of it was dropped by order")
    assert [scene["name"] for scene in json.loads(command("spool", "list", "--json").stdout)] == ["b"]
    ground = station("--scenes", 1, bind=address)
    sender.ends(3)
    ground.ends()
    assert np.array_equal(read("out/b.hdr"), cube + 1)
