"""The station's state machine and store, fed by hand."""

import errno
import os
import random
import sqlite3
import time
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest
import xxhash

from cubelink.common.cube.scene import Scene
from cubelink.common.errors import LinkError
from cubelink.common.link import messages
from cubelink.common.link.messages import Backlog, Fragment, Label, Poll, Question, Status
from cubelink.ground import Stream
from cubelink.ground.publish import publisher as publishing
from cubelink.ground.publish.names import open_store, safe_name, scene_paths
from cubelink.ground.publish.publisher import Publisher
from cubelink.ground.station import receiver as machine
from cubelink.ground.station import store as storing
from cubelink.ground.station.notes import read_notes
from cubelink.ground.station.receiver import Station
from cubelink.onboard import Settings, encode, encode_packets

ID = bytes(12)


class Ground:
    def __init__(self, store):
        self.store, self.station, self.publications = store, Station(store), []
        self.publisher = Publisher(store, 1, self.publications.append)

    def ask(self, steps=(), scene=ID, name=None, now=0.0, **rest):
        question = Question(0, scene, list(steps), label=None if name is None else Label(name, True), **rest)
        self.station.receive(b"peer", messages.pack(Poll(0, 0, False, Backlog(), [question])), now)
        return messages.unpack(self.station.reports(now)[-1][1])

    def give(self, offset, data, scene=ID, now=0.0):
        for at in range(0, len(data), 100_000):
            self.station.receive(
                b"peer", messages.pack(Fragment(scene, offset + at, data[at : at + 100_000])), now
            )

    def deliver(self, data, name="scene", scene=ID):
        self.ask(scene=scene, name=name)
        self.give(0, data, scene)
        assert self.ask(scene=scene, size=len(data)).answers[0].status == Status.WHOLE


@pytest.fixture
def ground(tmp_path):
    with closing(open_store(tmp_path / "out")) as store:
        yield Ground(store)


def test_an_answer_gives_the_runs_along_the_spans_asked_for(ground):
    ground.ask(name="scene")
    for offset, size in ((30, 10), (5, 10), (35, 10), (5, 10)):
        ground.give(offset, bytes(size))
    assert ground.ask([0, 10, 15, 25]).answers[0].runs == [0, 5, 5, 5, 15, 5]


def test_bytes_that_are_held_are_never_overwritten(ground):
    ground.ask(name="scene")
    ground.give(2, b"cd")
    ground.give(0, b"abXXef")
    assert ground.store.path(ID).read_bytes() == b"abcdef"


def test_fragments_of_a_scene_without_a_label_are_dropped(ground):
    ground.give(0, b"data")
    assert ground.ask([0, 4]).answers[0].status == Status.UNKNOWN
    assert not ground.store.path(ID).exists()


@pytest.mark.parametrize("call", ["pwrite", "fsync"])
def test_a_full_disk_stops_the_acknowledgements_and_says_why(ground, monkeypatch, caplog, call):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    ground.ask(name="scene")
    with monkeypatch.context() as patch:
        patch.setattr(os, call, fail)
        ground.give(0, b"data")
        report = ground.ask([0, 4])
    assert report.trouble == "No space left on device" and report.trouble in caplog.text
    assert not any(answer.runs[0] for answer in report.answers)
    report = ground.ask([0, 4], now=10)
    assert (report.trouble, report.answers[0].runs) == ("", [0, 4])
    ground.give(0, b"data", now=10)
    assert ground.ask([0, 4], now=10).answers[0].runs == [4]


def test_files_that_cannot_be_written_wait_in_the_store(ground, cube, tmp_path, read, caplog):
    ground.deliver(encode(cube))
    ground.store.claim_name(ground.store.saved(ID))
    (tmp_path / "out/scene.img").mkdir()
    assert not ground.publisher.flush(0) and "its files must wait" in caplog.text
    (tmp_path / "out/scene.img").rmdir()
    assert ground.publisher.flush(0) and np.array_equal(read("out/scene.hdr"), cube)


@pytest.mark.parametrize(
    "name",
    [
        "../../up",
        "/etc/x",
        "..",
        "",
        ".hidden",
        "-rf",
        "a\\b",
        "a\0b",
        "\x1b[2J",
        "$(x)",
        "é" * 255,
        "a.partial",
        "a.img",
    ],
)
def test_a_name_from_the_wire_stays_in_the_output_folder(ground, cube, tmp_path, listing, name):
    ground.deliver(encode(cube), name)
    ground.publisher.flush(0)
    (publication,) = ground.publications
    assert publication.complete and publication.path.parent == tmp_path / "out" and listing() == ["out"]
    assert publication.path.name[0] not in ".-" and not set(publication.path.name) & set("\\\x1b$(")
    assert not set(scene_paths(tmp_path, safe_name(name))) & set(scene_paths(tmp_path, "a"))


def test_ordinary_names_are_kept():
    names = ["f080611t01p00r07rdn_c", "Zürich 2024-05", "東京", "line.v2"]
    assert list(map(safe_name, names)) == names


@pytest.mark.parametrize("existing", ["scene.hdr", "scene.img", "scene", "scene.bil", "scene.partial.json"])
@pytest.mark.parametrize("announced", [False, True])
def test_a_file_in_the_output_folder_is_never_replaced(ground, cube, tmp_path, existing, announced):
    if announced:
        ground.ask(name="scene")
    (tmp_path / "out" / existing).write_text("mine")
    ground.deliver(encode(cube))
    ground.publisher.flush(0)
    assert ground.publications[0].path.name == "scene-2.hdr"
    assert (tmp_path / "out" / existing).read_text() == "mine"


@pytest.mark.parametrize("spoil", [lambda data: b"no stream at all", lambda data: data[:-9] + bytes(9)])
def test_a_scene_that_does_not_decode_is_kept_and_never_called_complete(ground, cube, tmp_path, spoil):
    ground.deliver(spoil(encode(cube)))
    assert ground.publisher.flush(0)
    assert [(each.complete, each.final) for each in ground.publications] == [(False, True)]
    assert (tmp_path / "out/scene.clk").exists() and not (tmp_path / "out/scene.hdr").exists()


def test_mutated_messages_with_sound_checksums_never_stop_it(ground, cube, read):
    draw, data, scene = random.Random(0), encode(cube), bytes(range(12))
    question = Question(3, ID, [0, 50, 9, 2**40], 90, Label("x", True, messages.ModelPlace(ID, 5, 20)))
    seeds = [Poll(1, 2, False, Backlog(), [question]), Fragment(ID, 0, data[:60])]
    for number in range(3000):
        body = bytearray(messages.pack(draw.choice(seeds))[:-8])
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(body))
            body[at : at + draw.randint(0, 2)] = draw.randbytes(draw.randint(0, 2))
        ground.station.receive(bytes([number % 7]), body + xxhash.xxh3_64_digest(body), 0)
        ground.station.reports(0)
    ground.deliver(data, "sound", scene)
    assert ground.publisher.flush(0) and np.array_equal(read("out/sound.hdr"), cube)


def test_peers_scenes_in_memory_and_answers_are_bounded(ground):
    for number in range(machine.MAX_PEERS + 5):
        ground.station.receive(number.to_bytes(2), b"", 0)
    scenes = [number.to_bytes(12) for number in range(storing.MAX_IN_MEMORY + 5)]
    for scene in scenes:
        ground.ask(scene=scene, name="scene")
    for scene in scenes:
        ground.give(0, b"x", scene)
    for offset in range(2, 1000, 2):
        ground.give(offset, b"x")
    assert (len(ground.station.peers), len(ground.store._records)) == (
        machine.MAX_PEERS,
        storing.MAX_IN_MEMORY,
    )
    assert ground.ask([0, 1000]).answers[0].runs == [1] * messages.MAX_RUNS
    assert all(ground.ask([0, 1], scene).answers[0].runs == [1] for scene in scenes)


def test_too_many_unfinished_scenes_make_the_oldest_a_share(ground, cube, tmp_path, monkeypatch):
    monkeypatch.setattr(storing, "MAX_UNFINISHED", 2)
    for number in range(2):
        ground.ask(scene=number.to_bytes(12), name=f"s{number}")
        ground.give(0, encode(cube)[:-1], number.to_bytes(12))
    assert ground.ask(scene=b"another one!", name="new").answers == []
    ground.publisher.flush(0)
    assert [(each.path.name, each.final) for each in ground.publications] == [
        ("s0.partial.hdr", True),
        ("s1.partial.hdr", False),
    ]
    assert ground.ask(scene=b"another one!", name="new").answers[0].status == Status.OPEN


def test_the_last_fragments_of_a_pass_are_shown_though_no_poll_follows_them(ground, cube, tmp_path):
    ground.ask(name="scene", now=100)
    ground.give(0, data := encode(cube)[:-1], now=100)
    ground.station.reports(100.6)
    assert not ground.publisher.step(101)
    assert ground.publisher.step(101.3) and not ground.publisher.step(200)
    assert [each.path.name for each in ground.publications] == ["scene.partial.hdr"]
    assert Stream(tmp_path / "out/scene.clk").coverage() == Stream(data).coverage()


@pytest.mark.parametrize("error", [MemoryError(), EOFError("Ran out of input")])
def test_a_station_does_not_blame_a_scene_for_its_own_failure(ground, cube, read, monkeypatch, error):
    ground.deliver(encode(cube), "O'Hare")
    with monkeypatch.context() as patch:
        patch.setattr(Stream, "pieces", Mock(side_effect=error))
        assert not ground.publisher.flush(0) and not ground.publications
    (note,) = read_notes(ground.store.folder).values()
    assert (note.sent_as, note.problem) == ("O'Hare", f"its files must wait: {str(error) or 'MemoryError'}")
    assert ground.publisher.flush(0) and np.array_equal(read("out/O_Hare.hdr"), cube)
    assert not read_notes(ground.store.folder)["O_Hare"].problem


def test_a_long_scene_is_decoded_as_it_arrives(ground, long_cube, tmp_path, read, monkeypatch):
    data = b"".join(map(bytes, encode_packets(Scene(long_cube), Settings())))
    cut = len(data) * 9 // 10
    ground.ask(name="scene")
    ground.give(0, data[:cut])
    ground.ask()

    def send_the_rest(seconds):
        assert (tmp_path / "out/.scene.img.part").stat().st_size > long_cube.nbytes / 2
        ground.give(cut, data[cut:])
        ground.ask(size=len(data))

    monkeypatch.setattr(ground.store.changed, "wait", send_the_rest)
    monkeypatch.delattr(publishing, "open_stream")
    ground.store.heard_at = time.monotonic()
    assert ground.publisher.step(0) and [each.complete for each in ground.publications] == [True]
    assert np.array_equal(read("out/scene.hdr"), long_cube)
    assert (tmp_path / "out/scene.clk").read_bytes() == encode(long_cube)


def test_a_store_in_use_or_of_a_later_format_is_refused(ground, tmp_path):
    with pytest.raises(LinkError, match="another cubelink process is using it"):
        open_store(tmp_path / "out")
    with pytest.raises(LinkError, match="as an output folder: another cubelink process"):
        open_store(tmp_path / "out", tmp_path / "other")
    ground.store.close()
    with closing(sqlite3.connect(tmp_path / "out/.cubelink/station.db")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(LinkError, match="its format is version 3"):
        open_store(tmp_path / "out")


def test_a_long_scene_with_a_mask_is_published_with_it(ground, long_cube, read):
    mask = np.arange(long_cube[..., 0].size).reshape(long_cube.shape[:2]) % 5000 < 100
    data = b"".join(map(bytes, encode_packets(Scene(long_cube, mask=mask), Settings(layers=(0.25, 1)))))
    ground.ask(name="scene")
    ground.give(0, data)
    ground.ask()
    assert ground.publisher.step(0) and ground.publisher.flush(0)
    assert np.array_equal(read("out/scene.cloud.mask.hdr")[..., 0], mask)
    assert np.array_equal(read("out/scene.hdr")[~mask], long_cube[~mask])
