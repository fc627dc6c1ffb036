"""A spool with a journal, and a store, as version 1 left them on disk. Every release must resume from them.

The station holds the first 150 bytes of the scene "made-up", whose bodies are no codec's, and the sender has
had its first two packets acknowledged. A crash has cut the scene "lines" three bytes into its fourth line.
"""

import shutil
from pathlib import Path

import numpy as np

from cubelink.common.container.packets import SCENE_KEY, Key, Kind, Packet
from cubelink.common.files import open_scene

KEYS = [SCENE_KEY, *(Key(layer, 0, kind) for layer in range(2) for kind in (Kind.BASIS, Kind.STRIP))]
PACKETS = [Packet(key, bytes([number]) * 30, 7) for number, key in enumerate(KEYS)]
LINES = np.arange(5 * 4 * 3, dtype=">u2").reshape(5, 4, 3)


def test_a_downlink_resumes_from_the_files_of_version_1(downlink, tmp_path):
    golden = Path(__file__).with_name("golden")
    shutil.copytree(golden / "spool", tmp_path / "spool")
    shutil.copytree(golden / "store", tmp_path / "station/.cubelink")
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
