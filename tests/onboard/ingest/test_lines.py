"""An instrument's lines, on a pipe."""

import os
import shutil
import threading
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from cubelink.common.files import open_scene
from cubelink.common.link.messages import Action, Cause, Order
from cubelink.ground import Stream
from cubelink.onboard.ingest import journal, lines
from cubelink.onboard.ingest.instrument import Instrument
from cubelink.onboard.spool.spool import WhenFull

SEGMENT = 64  # lines
NEVER = {"station": [(10**5, 10**6)]}


@pytest.fixture(scope="session")
def tall(pines):
    return np.concatenate([pines, pines[::-1]])[:, :64, 20:36]


@pytest.fixture(autouse=True)
def small_segments(monkeypatch, tall):
    monkeypatch.setattr(lines, "SMALL_BYTES", 4 * SEGMENT * tall[0].nbytes)
    monkeypatch.setattr(journal, "_CHUNK_BYTES", 10 * tall[0].nbytes)


class Pipe:
    def __init__(self, link, header):
        self.link, self.fullest = link, 0
        reading, self._writing = os.pipe()
        self.instrument = Instrument(reading, header, None, link.intake)
        self.reader = threading.Thread(
            target=lambda: (self.instrument.read(), os.close(reading)), daemon=True
        )
        self.reader.start()

    def write(self, data, close=True):
        def write():
            with suppress(BrokenPipeError), open(self._writing, "wb", closefd=close) as pipe:
                pipe.write(data)

        threading.Thread(target=write, daemon=True).start()
        return self

    def work_until(self, condition):
        deadline = time.monotonic() + 200
        while not condition():
            assert time.monotonic() < deadline
            self.fullest = max(self.fullest, self.link.spool.disk.journalled)
            if not self.link.intake.step():
                self.link.run(self.link.simulation.now + 0.1)
                time.sleep(0.001)
        return self

    def spooled(self):
        return self.work_until(lambda: self.instrument.has_ended and self.link.intake.is_idle)

    def finish(self):
        self.spooled().link.finish()
        return self


@pytest.fixture
def piped(downlink, make_envi):
    def pipe(cube, lines=None, fields="", **options):
        header = make_envi(cube, interleave="bip", fields=fields)
        header.write_text(header.read_text().replace(f"lines = {len(cube)}", f"lines = {lines or len(cube)}"))
        return Pipe(downlink([], **{"limit": 400_000, "link_rate": 1e7} | options), header)

    return pipe


@pytest.mark.parametrize(("interleave", "dtype"), [("bil", ">u2"), ("bip", "<f4")])
def test_piped_lines_give_their_file_back(downlink, make_envi, cube, tmp_path, interleave, dtype):
    header = make_envi(cube.astype(dtype), interleave=interleave, before=b"lead")
    data = (tmp_path / "scene.img").read_bytes()
    assert not Pipe(downlink([]), header).write(data).finish().instrument.was_cut
    assert (tmp_path / "station/scene.img").read_bytes() == data


@pytest.mark.parametrize("coding", [{}, {"max_error": 2}, {"rate": 2}, {"snr": 40}], ids=str)
def test_a_preview_leaves_one_segment_after_its_lines_whatever_the_header_says(piped, tall, read, coding):
    pipe = piped(tall, 10**9, coding=coding).write(tall[:SEGMENT].tobytes(), close=False)
    pipe.work_until(lambda: any(held > 1000 for _, _, held, *_ in pipe.link.stores[0].arriving(1)))
    pipe.link.run(pipe.link.simulation.now + 1)
    pipe.link.publish()
    assert read("station/scene.partial.hdr").shape[0] in range(SEGMENT, 2 * SEGMENT + 1)
    assert pipe.write(tall[SEGMENT:].tobytes()).finish().instrument.was_cut
    assert pipe.fullest <= 2.5 * tall[:SEGMENT].nbytes
    scene = open_scene(pipe.link.publications[-1].path)
    assert scene.fields["cubelink cut"] == "lines 0:290 of 1000000000" and pipe.link.publications[-1].complete
    error = scene.cube - tall.astype(float)
    assert np.abs(error).max() <= coding.get("max_error", 500 * bool(coding))
    assert 10 * np.log10(np.square(tall.astype(float)).sum() / (np.square(error).sum() + 1)) > 39.9


@pytest.mark.parametrize("count", [1, SEGMENT, 2 * SEGMENT + 1])
def test_an_input_that_ends_early_is_one_cut_cube(piped, tall, tmp_path, count):
    piped(tall).write(tall[:count].tobytes() + b"x").finish()
    scene = open_scene(tmp_path / "station/scene.hdr")
    assert (
        np.array_equal(scene.cube, tall[:count]) and scene.fields["cubelink cut"] == f"lines 0:{count} of 290"
    )


def test_lines_that_cannot_be_coded_as_asked_go_losslessly(piped, cube, read, caplog):
    piped(cube, coding={"max_error": [1, 2]}).write(cube.tobytes()).finish()
    assert np.array_equal(read("station/scene.hdr"), cube) and "goes losslessly" in caplog.text


def test_later_scenes_lie_beyond_the_first(piped, tall, tmp_path):
    fields = "map info = {UTM, 1, 1, 500000, 4500000, 20, 20, 16, North, WGS-84}\ny start = 1\n"
    piped(tall[:48], fields=fields).write(tall[:144].tobytes()).finish()
    for number, name in enumerate(("scene", "scene-2", "scene-3")):
        fields = open_scene(tmp_path / f"station/{name}.hdr").fields
        _, _, line, _, north = fields["map info"].strip("{}").split(",")[:5]
        assert float(north) + 20 * (float(line) - 1) == 4500000 - 20 * 48 * number
        assert float(fields["y start"]) == 1 + 48 * number


def test_a_disk_smaller_than_the_scene_holds_the_input_back(piped, tall, read, tmp_path, monkeypatch):
    size, fills = (1 << 20) + tall.nbytes // 3, []

    def usage(folder):
        disk = pipe.link.spool.disk if fills else SimpleNamespace(size=0, journalled=0)
        fills.append(disk.size + disk.journalled)
        return SimpleNamespace(free=size - fills[-1] if "spool" in str(folder) else 10**12)

    pipe = piped(tall, limit=10**9, passes={"station": [(5, 10**6)]})
    monkeypatch.setattr(shutil, "disk_usage", usage)
    pipe.write(tall.tobytes()).finish()
    assert max(fills) <= tall.nbytes // 3 and np.array_equal(read("station/scene.hdr"), tall)


def test_thinning_never_holds_an_instrument_back(piped, tall, tmp_path):
    pipe = piped(tall, limit=200_000, when_full=WhenFull.THIN, passes=NEVER).write(tall.tobytes()).spooled()
    assert not pipe.link.fragments() and pipe.link.spool.disk.size <= 200_000
    pipe.link.simulation.now = 10**5
    pipe.finish()
    assert [each.shortfall.cause for each in pipe.link.arrivals] == [Cause.THINNED]
    assert all(run.layers for run in Stream(tmp_path / "station/scene.clk").coverage())


def test_the_scene_after_a_dropped_one_arrives(piped, tall, read):
    pipe = piped(tall).write(tall[:100].tobytes(), close=False)
    pipe.work_until(lambda: any(scene.packets for scene in pipe.link.spool.scenes.values()))
    pipe.link.spool.obey([Order(1, next(iter(pipe.link.spool.scenes)), Action.DROP)])
    pipe.write(tall[100:].tobytes() + tall[::-1].tobytes()).finish()
    assert [each.shortfall and each.shortfall.cause for each in pipe.link.arrivals] == [Cause.DROPPED, None]
    assert np.array_equal(read(pipe.link.publications[-1].path), tall[::-1])


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_crash_loses_no_line_of_a_scene_that_was_already_going_down(
    piped, tall, tmp_path, monkeypatch, upgraded
):
    pipe = piped(tall, limit=1, link_rate=1e6).write(tall[:190].tobytes())
    journals = pipe.link.intake.lines.journals
    pipe.work_until(lambda: pipe.instrument.has_ended and any(each.first_line for each in journals.values()))
    if upgraded:
        monkeypatch.setattr(lines, "encoder_id", lambda: b"another")
    pipe.link.restart_sender()
    pipe.link.finish()
    assert not list((tmp_path / "spool/journal").iterdir())
    if upgraded:
        rest = open_scene(tmp_path / "station/scene-rest.hdr")
        start = 190 - len(rest.cube)
        assert rest.fields["cubelink cut"] == f"lines {start}:190 of 290"
        first = Stream(tmp_path / "station/scene.clk").read(lines=range(start))
        assert np.array_equal(np.concatenate([first, rest.cube]), tall[:190])
    else:
        assert np.array_equal(open_scene(tmp_path / "station/scene.hdr").cube, tall[:190])


def test_a_piped_scene_that_rots_in_the_spool_is_sent_as_far_as_it_goes(piped, cube, tmp_path):
    link = piped(cube, passes=NEVER).write(cube.tobytes()).spooled().link
    max((tmp_path / "spool/packets").iterdir(), key=lambda path: path.stat().st_size).unlink()
    link.restart_sender()
    link.simulation.now = 10**5
    link.finish()
    assert [each.shortfall.cause for each in link.arrivals] == [Cause.LOST] and link.intake.failures
    assert (tmp_path / "station/scene.partial.hdr").exists()
