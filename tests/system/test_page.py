"""The page of a real station, when things go wrong."""

import json
import resource
import sys
import time
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from cubelink.ground.facts import describe


def get(ground, path):
    opener = build_opener(ProxyHandler({}))
    opener.addheaders = [("Accept", "application/openmetrics-text; version=1.0.0")]
    with opener.open(ground.page + path, timeout=300) as response:
        return response.read().decode()


def metrics_of(ground):
    families = text_string_to_metric_families(get(ground, "metrics"))
    return {sample.name: sample.value for family in families for sample in family.samples}


@pytest.fixture
def scene_once(until):
    """The page's only scene, as soon as something holds of it."""

    def look(ground, holds):
        time.sleep(0.2)
        return next(filter(holds, json.loads(get(ground, "status"))["scenes"]), None)

    return lambda ground, holds: until(lambda: look(ground, holds))


def test_the_page_agrees_with_the_partial_files_of_a_killed_sender(
    tmp_path, station, start, scene_once, make_envi, pines
):
    ground = station("--web-port", 0)
    sender = start(
        "send",
        make_envi(np.tile(pines[..., 10:40:5], (2, 1, 1))),
        "--to",
        ground.address,
        "--link-rate=600k",
        "--fragment-size=2000",
    )
    scene_once(ground, lambda scene: len(scene.get("coverage", [{"layers": []}])[0]["layers"]) > 1)
    sender.kill()
    scene = scene_once(ground, lambda scene: scene["state"] == "stalled")
    runs = json.loads((tmp_path / "out" / "scene.partial.json").read_text())["lines"]
    assert scene["coverage"] == runs and not scene["complete"]
    files = dict(json.loads(get(ground, "files?scene=scene")))
    assert files == {path.name: path.stat().st_size for path in (tmp_path / "out").glob("scene.*")}
    metrics = metrics_of(ground)
    whole = sum(run["stop"] - run["start"] for run in runs if not run["missing"])
    assert (metrics["cubelink_scene_whole_lines"], metrics["cubelink_scene_stalled"]) == (whole, 1)


@pytest.mark.skipif(sys.platform != "linux", reason="it limits another process's files")
def test_a_cut_scene_that_a_full_disk_has_no_room_for(tmp_path, station, start, scene_once, make_envi, pines):
    ground = station("--web-port", 0)
    lines, unlimited = pines[:40].tobytes(), resource.RLIM_INFINITY
    resource.prlimit(ground.pid, resource.RLIMIT_FSIZE, (len(lines) - 1, unlimited))
    header = make_envi(pines, "O'Hare", "bip")
    with start("send", "-", "--header", header, "--rate=0.5", "--to", ground.address).stdin as instrument:
        instrument.write(lines)
    scene = scene_once(ground, lambda scene: {"not written", "cut short"} <= set(scene["warnings"]))
    assert "lines 0:40 of 145" in scene["warnings"]["cut short"] and scene["sent_as"] == "O'Hare"
    assert "too large" in scene["warnings"]["not written"]
    assert metrics_of(ground)["cubelink_scene_warnings"] == 2

    resource.prlimit(ground.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    scene = scene_once(ground, lambda scene: "not written" not in scene["warnings"] and not scene["arriving"])
    assert (tmp_path / "out" / "O_Hare.img").stat().st_size == len(lines)
    assert scene["ratio"] == describe(tmp_path / "out" / "O_Hare.clk")["ratio"]
