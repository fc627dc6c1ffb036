import re
import urllib.request

import numpy as np
import pytest

from cubelink.common.errors import OptionError, OutputError
from cubelink.ground.service.oneway import inlet_of
from cubelink.onboard.service.oneway import OneWayDownlink, PassOptions

SAT = ["--key", "sat.key_secret", "--station-key", "ground.key"]
GROUND = ["--key", "ground.key_secret", "--allow", "sat.key", "--allow", "stranger.key"]


def test_a_recorded_pass_a_receipt_and_the_rest(start, keys, save, pines, read, tmp_path):
    send = ["send", save(pines[:, :, :40]), "--receipt", "receipt", "--apid", 9, *SAT]
    (first := start(*send, "--to", "file:first")).ends()
    assert "going on without the receipt" in first.output
    data = (tmp_path / "first").read_bytes()
    (tmp_path / "a").write_bytes(data[len(data) // 4 : len(data) // 2])
    (tmp_path / "b").write_bytes(data[777 : len(data) // 3])
    receive = ["receive", "--out", "out", "--receipt", "receipt", *GROUND]
    start(*receive, "--replay", "a", "--replay", "b").ends(3)
    start(*send, "--to", "file:second").ends()
    assert (tmp_path / "second").stat().st_size < 0.55 * len(data)
    start(*receive, "--replay", "second").ends()
    assert np.array_equal(read("out/scene.hdr"), pines[:, :, :40])
    (last := start(*send, "--to", "file:second")).ends()
    assert "have arrived" in last.output and not (tmp_path / "second").stat().st_size


def test_a_live_pass_over_udp_shows_in_the_metrics(start, station, until, save, pines, read, tmp_path):
    ground = station("--web-port", 0, bind="udp://127.0.0.1:*")
    (sender := start("send", save(pines), "--to", ground.address, "--link-rate", "200M")).ends()
    ground.says("scene.hdr")
    assert np.array_equal(read("out/scene.hdr"), pines)
    sent = int(re.search(r"([\d,]+) bytes in", sender.output)[1].replace(",", ""))
    url = re.search(r"http://\S+", ground.output)[0].rstrip("/") + "/metrics"

    def received():
        with urllib.request.urlopen(url) as page:
            return float(re.search(r"^\w*received_bytes\S* (\S+)$", page.read().decode(), re.MULTILINE)[1])

    until(lambda: received() > 0.9 * sent)
    ground.stop()


@pytest.mark.parametrize(
    ("addresses", "options", "cause"),
    [
        (["udp://radio.invalid:5755"], {}, "needs keys"),
        (["file:a", "udp://127.0.0.1:9"], {}, "only --to"),
        (["file:"], {}, "needs a path"),
        (["file:a"], {"apid": 2047}, "idle"),
        (["file:a"], {"repair": 10}, "share from 0 to 1"),
        (["file:a"], {"repair": float("nan")}, "share from 0 to 1"),
        (["file:a"], {"budget": 5000}, "16 packets"),
        (["file:a"], {"packet_size": 70_000}, "65,506"),
    ],
)
def test_faulty_options_are_refused_before_anything_is_opened(addresses, options, cause):
    with pytest.raises(OptionError, match=cause):
        OneWayDownlink(addresses, None, [], PassOptions(**options))


def test_a_station_beyond_loopback_needs_keys():
    with pytest.raises(OptionError, match="needs keys"):
        inlet_of("udp://*:5755", [], None, frozenset())


def test_a_pass_replaces_no_other_file(save, cube):
    with pytest.raises(OutputError, match="no earlier pass"):
        OneWayDownlink([f"file:{save(cube)}"], None, [], PassOptions())
