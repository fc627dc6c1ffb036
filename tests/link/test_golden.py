"""Spools and stores as each version left them on disk. Every release must resume from them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from cubelink.common.container.frames import CameraInfo
from cubelink.common.container.packets import SCENE_KEY, Key, Kind, Packet
from cubelink.common.fidelity import Fidelity
from cubelink.common.files import Choice, open_scene
from cubelink.ground.station.records import State
from cubelink.onboard import Settings
from cubelink.onboard.ingest.frames import Attachment
from cubelink.onboard.ingest.sources import FileOptions, Source
from cubelink.onboard.service.send import Request, default_spool
from cubelink.onboard.settings import LINK_LAYERS

GOLDEN = Path(__file__).with_name("golden")
KEYS = [SCENE_KEY, *(Key(layer, 0, kind) for layer in range(2) for kind in (Kind.BASIS, Kind.STRIP))]
PACKETS = [Packet(key, bytes([number]) * 30, 7, version=1) for number, key in enumerate(KEYS)]
LINES = np.arange(5 * 4 * 3, dtype=">u2").reshape(5, 4, 3)


def test_a_downlink_resumes_from_the_files_of_version_1(downlink, tmp_path):
    """The station holds the first 150 bytes of the scene "made-up", whose bodies are no codec's.

    Its first two packets have been acknowledged. A crash has cut the scene "lines" within its fourth line.
    """
    shutil.copytree(GOLDEN / "spool", tmp_path / "spool")
    shutil.copytree(GOLDEN / "store", tmp_path / "station/.cubelink")
    link = downlink([])
    link.finish()
    assert (tmp_path / "station/made-up.clk").read_bytes() == b"".join(map(bytes, PACKETS))
    assert min(fragment.offset for fragment in link.fragments() if fragment.scene == b"made-up scen") == 150
    assert [(arrival.name, arrival.stations) for arrival in link.arrivals if arrival.name == "made-up"] == [
        ("made-up", 1)
    ]
    cut = open_scene(tmp_path / "station/lines.hdr")
    assert np.array_equal(cut.cube, LINES[:3]) and cut.before == b"lead"
    assert (cut.fields["sensor type"], cut.fields["cubelink cut"]) == ("test", "lines 0:3 of 5")


@pytest.mark.parametrize("folder", sorted(GOLDEN.glob("version-*")), ids=lambda path: path.name)
def test_a_downlink_that_was_left_in_mid_scene_is_finished(
    downlink, save, cube, read, tmp_path, monkeypatch, folder
):
    """Part of each scene has arrived. "sealed" is all spooled, and "half" and "piped" are half coded."""
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    cubes = {name: cube[:40] + number for number, name in enumerate(("sealed", "half", "piped"))}
    save(cubes["half"], "half")
    link = downlink([])
    link.finish()
    assert not link.intake.failures and not any(arrival.shortfall for arrival in link.arrivals)
    assert all(np.array_equal(read(f"station/{name}.hdr"), each) for name, each in cubes.items())
    assert link.stores[0].counted() == [State.COMPLETE] * 3
    assert len(list((tmp_path / "station").glob("[!.]*"))) == 3 * 3


def test_a_command_finds_the_spool_and_the_files_that_it_had_taken_in_version_1():
    reading = FileOptions(-1.0, Choice("x"), (Attachment(b"f.jpg", CameraInfo()),))
    settings = Settings(Fidelity.of(rate=1), "best", Path("m.clm"), layers=LINK_LAYERS)
    requests = {
        "f22f00bb990533014213f825": Request([Path("/a.hdr")]),
        "c86442f94e412b79835b934a": Request(folders=[Path("/in")]),
        "d4ea9ca5e64edff292fb034c": Request([Path("/é.mat")], settings=settings, reading=reading),
    }
    assert [default_spool(each, ["tcp://127.0.0.1:5755"]).name for each in requests.values()] == list(
        requests
    )
    assert Source.of(None, Request().settings, FileOptions()).pack() == bytes.fromhex(
        "87a470617468c400a7636f6e74656e74c400a46d6f6465a86c6f73736c657373a676616c75657390a66566666f7274a466617374"
        "a56d6f64656cc400a66e6f64617461c0"
    )
