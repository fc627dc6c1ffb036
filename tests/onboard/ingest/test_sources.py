"""Files, named or in a watched folder."""

import sys

import numpy as np
import pytest
import zarr
from scipy.io import savemat

from cubelink.common.files import Choice, open_scene
from cubelink.onboard.ingest.sources import FileOptions, name_of
from cubelink.onboard.ingest.watch import Watch


def test_a_watched_cube_is_taken_once_and_only_when_it_is_whole(make_envi, cube, tmp_path, caplog):
    header, watch = make_envi(cube), Watch(tmp_path)
    data = (tmp_path / "scene.img").read_bytes()
    (tmp_path / "scene.img").unlink()
    np.save(tmp_path / ".hidden.npy", cube)
    assert [watch.whole_files(now) for now in (0, 5)] == [[], []]
    (tmp_path / "scene.img").write_bytes(data[:-1])
    assert [watch.whole_files(now) for now in (10, 15, 50)] == [[], [], []]
    assert caplog.text.count("not taken yet") == 1
    (tmp_path / "scene.img").write_bytes(data)
    assert [watch.whole_files(now) for now in (60, 61, 62, 70)] == [[], [], [header], []]
    make_envi(cube[:9])
    assert [watch.whole_files(now) for now in (80, 82)] == [[], [header]]


def test_other_formats_are_watched_and_read_as_the_options_say(downlink, cube, tmp_path, read):
    savemat(path := tmp_path / "scene.mat", {"dark": cube * 0, "radiance": cube.transpose(2, 0, 1)})
    options = FileOptions(choice=Choice("radiance", "bands,lines,samples"))
    for watch, taken in ((Watch(tmp_path), []), (Watch(tmp_path, options), [path])):
        assert [watch.whole_files(now) for now in (0, 2)] == [[], taken]
    link = downlink([path], options=options, limit=1, passes={"station": [(5, 100)]})
    link.run(1)
    link.files, link.options = [], None  # the spool remembers them
    link.restart_sender()
    link.finish()
    assert np.array_equal(read("station/scene.hdr"), cube)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells")
def test_a_file_of_full_size_is_not_taken_while_its_writer_has_it_open(make_envi, cube, tmp_path):
    header, watch = make_envi(cube), Watch(tmp_path)
    with (tmp_path / "scene.img").open("r+b"):
        assert [watch.whole_files(now) for now in (0, 100)] == [[], []]
    assert watch.whole_files(101) == [header]


@pytest.mark.parametrize(("interleave", "blank"), [("bil", 0), ("bip", 65535), ("bsq", 0)])
def test_a_file_made_at_full_size_is_not_taken_while_its_end_is_blank(
    make_envi, cube, tmp_path, interleave, blank
):
    unfinished = cube.copy()
    unfinished[(..., slice(3, None)) if interleave == "bsq" else slice(50, None)] = blank
    header, watch = make_envi(unfinished, interleave=interleave), Watch(tmp_path)
    assert [watch.whole_files(now) for now in (0, 4, 29)] == [[], [], []]
    make_envi(cube, interleave=interleave)
    assert [watch.whole_files(now) for now in (29, 31)] == [[], [header]]


def test_a_file_that_stays_blank_goes_and_a_later_version_says_that_it_replaces_it(
    downlink, save, cube, tmp_path, caplog
):
    path, watch, link = save(cube * 0, "in/scene"), Watch(tmp_path / "in"), downlink([])
    assert [watch.whole_files(now) for now in (0, 4, 30)] == [
        [],
        [],
        [path],
    ] and "partly blank" in caplog.text
    for version in (cube * 0, cube, cube):
        link.restart_sender()
        link.intake.offer(save(version, "in/scene"), watched=True)
        link.finish()
    assert [each.remark for each in link.publications] == ["", "it replaces version 1 of scene"]
    assert open_scene(tmp_path / "station/scene-2.hdr").fields["cubelink replaces"] == "version 1 of scene"


@pytest.mark.parametrize(
    ("header", "data", "name"),
    [("a.hdr", "a.img", "a"), ("a.img.hdr", "a.img", "a"), ("a.v1.hdr", "a.v1", "a.v1")],
)
def test_a_scene_has_one_name_by_either_file(make_envi, cube, tmp_path, header, data, name):
    make_envi(cube).rename(tmp_path / header)
    (tmp_path / "scene.img").rename(tmp_path / data)
    assert name_of(tmp_path / header) == name_of(tmp_path / data) == name


@pytest.mark.parametrize("size", [0, None])
def test_a_file_that_is_rewritten_while_it_is_coded_does_not_stop_the_others(
    downlink, make_envi, long_cube, cube, tmp_path, read, size
):
    link = downlink([])
    for each, name in ((long_cube, "a"), (cube, "b")):
        link.intake.offer(make_envi(each, name))
    while not link.spool.disk.size:
        link.intake.step()
    (tmp_path / "a.img").write_bytes((long_cube + 1).tobytes()[:size])
    link.finish()
    assert ["was changed" in str(error) for error in link.intake.failures] == [True]
    assert {each.name: each.complete for each in link.publications} == {"a": False, "b": True}
    assert np.array_equal(read("station/b.hdr"), cube)


def test_a_zarr_store_is_watched_and_sent_like_a_file(downlink, cube, tmp_path, read):
    zarr.create_array(path := tmp_path / "in/scene.zarr", data=cube, dimension_names=["y", "x", "band"])
    watch = Watch(tmp_path / "in")
    assert [watch.whole_files(now) for now in (0, 2)] == [[], [path]]
    downlink([path]).finish()
    assert np.array_equal(read("station/scene.hdr"), cube)
