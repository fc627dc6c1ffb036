"""Both state machines with real spools and stores, on the simulated clock."""

import json
import zlib
from pathlib import Path

import numpy as np
import pytest

from cubelink.common.codec.model import shipped_model
from cubelink.common.container.models import DEFAULT
from cubelink.common.errors import LinkError
from cubelink.common.link import messages
from cubelink.ground import Stream, decode
from cubelink.onboard import encode
from cubelink.onboard.ingest import files as intake

LATE = {"station": [(5, 10**6)]}


def test_a_clean_link_sends_each_byte_once_and_gives_the_local_stream(downlink, save, cube, tmp_path, read):
    link = downlink([save(cube)])
    link.finish()
    assert (tmp_path / "station/scene.clk").read_bytes() == encode(cube)
    assert np.array_equal(read("station/scene.hdr"), cube)
    assert sum(len(fragment.data) for fragment in link.fragments()) == len(encode(cube))
    assert not list((tmp_path / "spool/packets").iterdir())
    assert not list((tmp_path / "station/.cubelink/scenes").iterdir())


def test_previews_go_first_and_then_a_scene_with_priority(downlink, save, pines):
    files = [save(pines[:60, :60, at : at + 30], name) for name, at in (("a", 0), ("b", 30), ("fire", 60))]
    order = list(dict.fromkeys(downlink(files, priority=["f*"], passes=LATE).packets_in_order()))
    assert order == [
        ("fire", 0),
        ("a", 0),
        ("b", 0),
        ("fire", 1),
        ("fire", 2),
        ("a", 1),
        ("b", 1),
        ("a", 2),
        ("b", 2),
    ]


def test_previews_go_first_with_more_scenes_than_a_beacon_names(downlink, save, cube):
    files = [save(cube[:16, :16] + number, f"scene-{number}") for number in range(60)]
    layers = [layer for _, layer in downlink(files, passes=LATE, delay=0.3, link_rate=1e7).packets_in_order()]
    assert layers == sorted(layers) and layers[-1] > 1


def test_a_short_pass_leaves_a_partial_cube_that_later_ones_improve(
    downlink, save, long_cube, tmp_path, read
):
    link = downlink([save(long_cube)], passes={"station": [(0, 4)]}, period=100, loss=0.05)
    errors = []
    for end in (50, 150):
        assert not link.run(end)
        link.publish()
        assert not (tmp_path / "station/scene.hdr").exists()
        errors.append(np.square(read("station/scene.partial.hdr") - long_cube.astype(float)).mean())
        layers = read("station/scene.partial.mask.hdr")[:, 0, 0]
        assert layers[0] == 3 and layers[-1] == 2
        assert not json.loads((tmp_path / "station/scene.partial.json").read_text())["complete"]
    assert errors[0] > errors[1] > 0
    link.finish()
    assert np.array_equal(read("station/scene.hdr"), long_cube)
    assert not list((tmp_path / "station").glob("*partial*"))


@pytest.mark.parametrize("side", ["restart_sender", "restart_station"])
def test_a_restart_sends_no_acknowledged_byte_again(downlink, save, pines, read, side):
    cube = pines[:80, :80, :60]  # whose residual is one packet of many fragments
    link = downlink([save(cube)])
    link.run(1.5)
    (share,) = link.sender.routes[0].schedule.shares.values()
    acknowledged, before = next(iter(share.held))[1], len(link.fragments())
    assert 50_000 < acknowledged < share.scene.size
    getattr(link, side)()
    link.finish()
    assert min(fragment.offset for fragment in link.fragments()[before:]) >= acknowledged
    assert np.array_equal(read("station/scene.hdr"), cube)


def test_a_full_spool_holds_back_a_larger_scene(downlink, save, long_cube, tmp_path, read):
    link = downlink([save(long_cube)], limit=200_000, passes=LATE)
    link.run(1)
    assert link.spool.disk.size == sum(path.stat().st_size for path in (tmp_path / "spool/packets").iterdir())
    link.finish()
    assert 150_000 < link.fullest <= 200_000 < len(encode(long_cube)) / 5
    assert np.array_equal(read("station/scene.hdr"), long_cube)


def test_the_number_of_waiting_scenes_is_bounded(downlink, save, cube, monkeypatch):
    monkeypatch.setattr(intake, "MAX_SCENES", 3)
    link = downlink([save(cube + number, f"scene-{number}") for number in range(5)], passes=LATE)
    link.run(1)
    assert len(link.spool.scenes) == 3
    link.finish()
    assert [publication.complete for publication in link.publications] == [True] * 5


def test_two_scenes_of_one_name_are_both_kept(downlink, save, cube, read):
    downlink([save(cube, "a/scene"), save(cube + 1, "b/scene")]).finish()
    assert np.array_equal(read("station/scene.hdr"), cube)
    assert np.array_equal(read("station/scene-2.hdr"), cube + 1)


def test_a_scene_sent_again_crosses_only_if_its_files_are_gone(downlink, save, cube, tmp_path, listing):
    link, sizes = downlink([save(cube)]), []
    for spoil in (None, None, Path.unlink, lambda path: path.write_text("cut short")):
        for path in (tmp_path / "station").glob("scene*") if spoil else []:
            spoil(path)
        link.finish()
        sizes.append(sum(len(fragment.data) for fragment in link.fragments()))
        link.spool.ledger.forget_named_files()
        link.restart_sender()
    assert sizes == [link.arrivals[0].size * times for times in (1, 1, 2, 3)]
    assert sorted(path.stem for path in (tmp_path / "station").glob("*.clk")) == ["scene", "scene-2"]


@pytest.mark.parametrize(
    "passes",
    [{"a": [(0, 100)], "b": [(0, 100)]}, {"a": [(0, 5)], "b": [(20, 100)]}],
    ids=["together", "in turn"],
)
def test_each_share_decodes_alone_and_the_shares_merge(downlink, save, long_cube, tmp_path, passes):
    link = downlink([save(long_cube)], passes=passes)
    link.finish()
    shares = [tmp_path / name / "scene.clk" for name in passes]
    for share in shares:
        assert share.with_suffix(".partial.hdr").exists() and not share.with_suffix(".hdr").exists()
        assert sum(len(run.lines) for run in Stream(share).coverage() if run.layers) > len(long_cube) / 3
    assert np.array_equal(Stream(*shares).read(), long_cube)
    assert sum(share.stat().st_size for share in shares) < 1.05 * len(encode(long_cube))
    assert [arrival.stations for arrival in link.arrivals] == [2]


def test_a_station_that_was_out_of_view_learns_later_that_its_share_is_final(downlink, save, long_cube):
    link = downlink([save(long_cube)], passes={"a": [(0, 5), (200, 300)], "b": [(20, 100)]})
    link.finish()
    assert [publication.final for publication in link.publications] == [False, True]
    link.files, link.simulation.now = [*link.files, save(long_cube[:20], "next")], 200
    link.restart_sender()
    link.finish()
    assert [publication.final for publication in link.publications[2:]] == [True, True]
    assert not link.spool.ledger.shares_to_close(link.stores[0].id, 1)


def test_a_custom_model_crosses_once_and_is_in_every_stream(downlink, save, cube, tmp_path):
    packed, model = shipped_model(DEFAULT).packed, tmp_path / "own.clm"
    model.write_bytes(packed[:4] + zlib.compress(zlib.decompress(packed[4:], -15), 1, -15))
    link = downlink([save(cube + number, f"s{number}") for number in range(3)], model=model, passes=LATE)
    link.finish()
    link.files = [save(cube + 3, "s3")]
    link.restart_station()
    link.restart_sender()
    link.finish()
    streams = [(tmp_path / f"station/s{number}.clk").read_bytes() for number in range(4)]
    assert streams == [encode(cube + number, model=model) for number in range(4)]
    saved = sum(map(len, streams)) - sum(len(fragment.data) for fragment in link.fragments())
    assert saved == 3 * Stream(streams[0]).summary().model_bytes > 3 * len(packed) / 2


def test_packets_that_a_power_cut_emptied_are_encoded_again(downlink, save, long_cube, tmp_path, read):
    link = downlink([save(long_cube)], limit=200_000, passes=LATE)
    link.run(1)
    for number, path in enumerate(sorted((tmp_path / "spool/packets").iterdir())[::3]):
        path.unlink() if number % 2 else path.write_bytes(b"")
    link.restart_sender()
    link.finish()
    assert np.array_equal(read("station/scene.hdr"), long_cube)


def test_a_packet_that_rots_in_the_spool_is_never_sent(downlink, save, cube, tmp_path, read):
    link = downlink([save(cube)], passes=LATE)
    link.run(1)
    largest = max((tmp_path / "spool/packets").iterdir(), key=lambda path: path.stat().st_size)
    largest.write_bytes(largest.read_bytes()[::-1])
    link.restart_sender()
    with pytest.raises(LinkError, match="Run the command again"):
        link.finish()
    link.restart_sender()
    link.finish()
    assert np.array_equal(read("station/scene.hdr"), cube)


def test_a_file_may_go_once_it_has_been_spooled(downlink, save, cube, read):
    link = downlink([path := save(cube)], passes=LATE, coding={"max_error": 3})
    link.run(1)
    path.unlink()
    link.restart_sender()
    link.intake.files.check(path)
    link.finish()
    assert np.array_equal(read("station/scene.hdr"), decode(encode(cube, max_error=3)))


def test_a_file_that_changes_half_way_is_not_mixed_with_itself(downlink, save, long_cube, tmp_path, read):
    link = downlink([save(long_cube)], limit=200_000, passes=LATE)
    link.run(1)
    link.restart_sender()
    save(long_cube + 1)
    link.finish()
    assert ["was changed" in str(error) for error in link.intake.failures] == [True]
    assert [bool(arrival.shortfall) for arrival in link.arrivals] == [True, False]
    assert (tmp_path / "station/scene.partial.hdr").exists()
    assert np.array_equal(read("station/scene-2.hdr"), long_cube + 1)


def test_a_scene_that_cannot_be_coded_does_not_stop_the_others(downlink, save, cube, pines):
    link = downlink([save(cube[:1, :1], "tiny"), save(pines[:64, :64, :20], "large")], coding={"rate": 2})
    link.finish()
    assert len(link.intake.failures) == 1 and [arrival.name for arrival in link.arrivals] == ["large"]


@pytest.mark.parametrize(
    ("channel", "least"),
    [
        ({"loss": 0.05, "delay": 0.3}, 0.95 * 0.95),
        ({"bit_error_rate": 1e-5, "delay": 0.3}, 0.8),
        ({"uplink_rate": 600, "loss": 0.05}, 0.85),
    ],
    ids=["loss", "bit errors", "thin uplink"],
)
def test_the_link_is_kept_full(downlink, save, pines, channel, least):
    link = downlink([save(pines)], link_rate=4e5, **channel)
    assert link.run()
    (radio,) = link.radios
    assert 8 * radio.goodput.total / link.simulation.now >= least * 4e5
    assert radio.uplink.total <= 0.002 * radio.downlink.total
    assert radio.largest_message <= 16_000


def test_nothing_but_beacons_is_sent_out_of_view(downlink, save, long_cube):
    link = downlink([save(long_cube)], passes={"station": [(0, 2), (9, 100)]})
    link.finish()
    dark = [message for time, _, message in link.sent if 5.5 < time < 9]
    assert dark and all(isinstance(message, messages.Poll) for message in dark)
