import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from sgp4.api import Satrec
from sgp4.propagation import gstime

from cubelink.common.errors import InputError, OptionError
from cubelink.ground import decode
from cubelink.ground.compare import compare
from cubelink.ground.facts import describe
from cubelink.ground.simulator.channel import Channel
from cubelink.ground.simulator.loading import load_scenario
from cubelink.ground.simulator.passes import Passes
from cubelink.ground.simulator.scenario import Scenario, StationKeys
from cubelink.onboard import encode

ALWAYS = Passes([(0, math.inf)])
TLE = load_scenario("cubesat-oneway", {}).tle.splitlines()
SITE = "[stations.a]\nlatitude = 78\nlongitude = 15"


def carry(messages, rate=None, passes=ALWAYS, gap=0.0, **scenario):
    channel = Channel(Scenario(**scenario), rate, passes, "down")
    for number, message in enumerate(messages):
        channel.send(number * gap, message)
    arrived = []
    while (now := channel.next_arrival) < math.inf:
        arrived += [(now, data) for data in channel.arrivals(now)]
    return arrived


def numbers(count=20_000, **options):
    return [int.from_bytes(data) for _, data in carry([n.to_bytes(4) for n in range(count)], **options)]


def test_the_channel_queues_at_its_rate_and_then_delays():
    assert [time for time, _ in carry([bytes(125)] * 3, 1000, delay=0.5)] == [1.5, 2.5, 3.5]
    assert len(carry([bytes(125)] * 100, 1000)) == 6


def test_losses_have_the_share_and_the_bursts_asked_for():
    assert len(numbers(loss=0.05)) == pytest.approx(19_000, abs=100)
    gaps = np.diff(numbers(burst_loss=0.2, burst_length=10)) - 1
    assert (gaps.sum() / 20_000, gaps[gaps > 0].mean()) == pytest.approx((0.2, 10), rel=0.15)
    assert numbers(loss=0.1, seed=1) == numbers(loss=0.1, seed=1) != numbers(loss=0.1, seed=2)


def test_bits_flip_and_messages_repeat_and_overtake():
    flipped = sum(
        int.from_bytes(data).bit_count() for _, data in carry([bytes(1250)] * 1000, bit_error_rate=1e-4)
    )
    assert flipped == pytest.approx(1000, rel=0.1)
    arrived = numbers(1000, duplicates=0.2, jitter=1, gap=0.1)
    assert len(arrived) == pytest.approx(1200, abs=40) and sorted(arrived) != arrived


def test_only_messages_within_a_pass_cross():
    passes = Passes([(6, 8), (2, 3), (2.5, 4)], period=10)
    assert numbers(20, passes=passes, gap=1) == [2, 3, 6, 7, 12, 13, 16, 17]
    assert passes.until(13) == [(2, 4), (6, 8), (12, 13)]


def test_a_scenario_is_read_as_people_save_it_and_flags_override_it(tmp_path):
    text = '\ufeffLink-Rate = "2 Mbit/s"\r\n\r\nCLOCK = "Simulated"\r\n'
    text += "loss = 0.1\r\n[Passes]\r\nKiruna = [[00:01:00, 90]]"
    (tmp_path / "day.toml").write_bytes(text.encode())
    scenario = load_scenario(str(tmp_path / "day.toml"), {"loss": 0.2, "delay": None})
    assert scenario == Scenario(clock="simulated", link_rate=2e6, loss=0.2, passes={"Kiruna": [(60, 90)]})
    assert [list(load_scenario(name, {}).passes) for name in ("CubeSat", "xband")] == [
        ["station"],
        ["north", "south"],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# nothing", "it is empty"),
        ("los = 0.1", "unknown field `los`"),
        ("loss = 5", "loss: Expected `float` <= 0.9"),
        ('clock = "fast"', "real or simulated"),
        ("loss = nan", "loss: Expected"),
        ("loss = 0,05", "line 1"),
        ("loss = 0.1\nLoss = 0.2", "given twice"),
        ('link_rate = "10MB/s"', "bits a second"),
        ("[passes]\na = [[5, 2]]", "from 5 to 2"),
        ('[passes]\n"../a" = [[1, 2]]', "a station's name"),
        ("[stations.a]\nlatitude = 5", "needs either a `latitude` and a `longitude`"),
        (SITE, "needs a `tle`"),
        (f"tle = {TLE[:1]}\n{SITE}", "two lines"),
        (f"tle = {[TLE[0], TLE[1].replace('97.5', '97.6')]}\n{SITE}", "checksum"),
        (f"tle = {[' '.join(line.split()) for line in TLE]}\n{SITE}", "its own columns"),
        (f"tle = {TLE}\nstart = 2126-01-01\n{SITE}", "no orbit at the start"),
        ("receipts = [90000]", "each must be before"),
    ],
)
def test_a_faulty_scenario_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "day.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_scenario(str(tmp_path / "day.toml"), {})


def test_a_faulty_flag_or_name_is_refused():
    with pytest.raises(OptionError, match="delay"):
        load_scenario(None, {"delay": -1})
    with pytest.raises(InputError, match="cubesat, xband"):
        load_scenario("lunar", {})


def test_the_demo_sends_indian_pines_between_two_processes(command, pines, read, tmp_path):
    said, data = command("simulate").stdout, encode(pines, rate=0.5)
    rebuilt = read("downlink/indian-pines.hdr")
    assert compare(pines, rebuilt).snr == pytest.approx(compare(pines, decode(data)).snr, abs=0.5)
    assert np.array_equal(rebuilt, decode(tmp_path / "downlink/indian-pines.clk"))
    assert (
        f"SNR {compare(pines, rebuilt).snr:.2f} dB" in said and "ratio 32." in said and "throughput" in said
    )
    files = [
        "indian-pines.clk",
        "indian-pines.hdr",
        "indian-pines.img",
        "picture.png",
        "report.json",
        "report.png",
    ]
    assert sorted(path.name for path in (tmp_path / "downlink").iterdir()) == files
    assert (tmp_path / "downlink/picture.png").read_bytes().startswith(b"\x89PNG")


def test_a_real_pass_that_ends_early_gives_a_partial_cube_and_status_3(command, save, pines, tmp_path):
    flags = ["--link-rate", "1M", "--loss", 0.05, "--delay", 0.02, "--pass", "3:5", "--out", "out", "--json"]
    report = json.loads(command("simulate", save(pines), *flags, status=3).stdout)
    assert 0 < report["delivered_bytes"] <= 2 * 1e6 / 8 and not report["complete"]
    (scene,) = report["scenes"]
    assert scene["cube"] == "scene.partial.hdr" and scene["complete_at"] is None
    assert scene["snr"] == pytest.approx(compare(pines, tmp_path / "out" / scene["cube"]).snr)


@pytest.mark.parametrize(("name", "flags"), [("cubesat", []), ("xband", ["--variable", "a"])])
def test_a_shipped_day_delivers_every_scene(command, cube, read, tmp_path, name, flags):
    savemat(tmp_path / "scene.mat", {"a": cube} | ({"b": cube + 1} if flags else {}))
    flags = [*flags, "--scenario", name, "--out", "out", "--json"]
    report = json.loads(command("simulate", "scene.mat", *flags).stdout)
    assert report["complete"] and report["seconds"] > 20 * 3600
    assert all(scene["lossless"] for scene in report["scenes"]) and len(report["scenes"]) >= 16
    assert np.array_equal(read("out/scene-16.hdr")[:70, :21], cube)
    timeline = report["timeline"]
    widths = np.diff([0, *timeline["time"]])
    assert widths @ timeline["goodput"] / 8 == pytest.approx(report["delivered_bytes"], rel=0.01)
    assert max(timeline["spool_bytes"]) > 2 * report["scenes"][0]["bytes"]
    for scene in report["scenes"]:
        assert scene["acquired_at"] < scene["preview_at"] <= scene["complete_at"]


def test_a_seed_repeats_a_run_whose_shares_are_merged_and_nothing_is_replaced_unasked(
    command, save, long_cube, read, tmp_path
):
    (tmp_path / "two.toml").write_text(
        'clock = "simulated"\nlink_rate = "1M"\n[passes]\na = [[0, 5]]\nb = [[50, 99]]'
    )
    words = [
        "simulate",
        save(long_cube),
        "--scenario",
        "two.toml",
        "--loss",
        0.1,
        "--seed",
        3,
        "--out",
        "out",
        "--json",
    ]
    first = command(*words).stdout
    assert "--force" in command(*words, status=1).stderr
    assert command(*words, "--force").stdout == first and json.loads(first)["resent_bytes"] > 0
    assert (
        np.array_equal(read("out/scene.hdr"), long_cube) and (tmp_path / "out/a/scene.partial.hdr").exists()
    )


def test_the_scenario_in_the_manual_is_sound(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "simulator.md").read_text(encoding="utf-8")
    (tmp_path / "day.toml").write_text(page.split("```toml")[1].split("```")[0])
    assert load_scenario(str(tmp_path / "day.toml"), {}).passes["troll"] == [(30000, 30420)]
    (tmp_path / "day.toml").write_text(page.split("```toml")[2].split("```")[0])
    assert [site.link_rate for site in load_scenario(str(tmp_path / "day.toml"), {}).sites()] == [2e6, 5e5]
    assert all(key in page for key in (*Scenario.__struct_fields__, *StationKeys.__struct_fields__))


def test_an_orbits_passes_are_when_it_stands_above_the_least_elevation(tmp_path):
    (tmp_path / "sat.tle").write_bytes("\r\n".join(["SAT 1", *TLE, ""]).encode())
    (tmp_path / "day.toml").write_text(
        f'TLE = "sat.tle"\nstart = 2026-06-22T02:00:00+02:00\n{SITE}\nMin-Elevation = 10'
    )
    scenario = load_scenario(str(tmp_path / "day.toml"), {})
    passes = np.array(scenario.sites()[0].passes.until(2 * 86400))
    assert scenario.clock == "simulated" and 15 < len(passes) < 31
    # The same by bare SGP4, on a spherical Earth that turns by sidereal time.
    days = 1 + np.arange(0, 2 * 86400, 20) / 86400
    satellite = Satrec.twoline2rv(*TLE)
    places = satellite.sgp4_array(np.full(len(days), satellite.jdsatepoch), days)[1]
    turns = np.radians(15) + np.array([gstime(satellite.jdsatepoch + day) for day in days])
    up = np.stack([np.cos(turns), np.sin(turns), np.full(len(days), np.tan(np.radians(78)))], 1) * np.cos(
        np.radians(78)
    )
    sight = places - 6358 * up
    elevations = np.degrees(np.arcsin((sight * up).sum(1) / np.linalg.norm(sight, axis=1)))
    in_view = np.searchsorted(passes.ravel(), 86400 * (days - 1), "right") % 2 == 1
    assert elevations[in_view].min() > 9 and elevations[~in_view].max() < 11


def test_the_one_way_cubesat_reports_each_day(command, save, cube, read, tmp_path):
    report = json.loads(
        command("simulate", save(cube), "--scenario", "cubesat-oneway", "--out", "out", "--json").stdout
    )
    assert report["complete"] and np.array_equal(read("out/scene-24.hdr"), cube)
    assert [station["uplink_bytes"] > 0 for station in report["stations"]] == [False, True]
    days, scenes = report["days"], report["scenes"]
    assert [day["acquired_scenes"] for day in days[:3]] == [day["previews"] for day in days[:3]] == [8, 8, 8]
    acquired, delivered = (
        np.sum([day[key] for day in days], 0) for key in ("acquired_bytes", "delivered_bytes")
    )
    assert np.array_equal(acquired, delivered) and acquired.sum() == pytest.approx(
        24 * scenes[0]["bytes"], rel=0.05
    )
    assert days[0]["longest_preview_wait"] == max(
        each["preview_at"] - each["acquired_at"] for each in scenes[:8]
    )
    assert scenes[0]["ratio"] == describe(tmp_path / "out/scene.clk")["ratio"]
