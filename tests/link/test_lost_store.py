"""A station that no longer holds what it has acknowledged."""

import shutil

import numpy as np
import pytest

from cubelink.common.link.messages import Cause


def lose_all(store, backup):
    shutil.rmtree(store.out)


def lose_the_bytes(store, backup):
    next((store.folder / "scenes").iterdir()).unlink()


def lose_half(store, backup):
    with next((store.folder / "scenes").iterdir()).open("r+b") as file:
        file.truncate(100_000)


def go_back(store, backup):
    shutil.rmtree(store.folder)
    shutil.copytree(backup, store.folder)


@pytest.mark.parametrize(
    ("lose", "restarts"),
    [
        (lose_all, "station"),
        (lose_all, "both"),
        (lose_half, "both"),
        (go_back, "station"),
        (lose_the_bytes, ""),
    ],
)
def test_what_it_has_lost_is_sent_again(downlink, save, long_cube, tmp_path, read, lose, restarts):
    link = downlink([save(long_cube)], limit=400_000, link_rate=1e7)
    link.run(0.2)
    shutil.copytree(link.stores[0].folder, tmp_path / "backup")
    link.run(0.8)
    if restarts:
        link.stores[0].close()
    lose(link.stores[0], tmp_path / "backup")
    if restarts:
        link.restart_station()
    if restarts == "both":
        link.restart_sender()
    link.finish()
    assert [(each.stations, each.shortfall) for each in link.arrivals] == [(1, None)]
    assert np.array_equal(read("station/scene.hdr"), long_cube) and link.fullest <= 400_000


def test_it_is_a_failure_once_the_source_is_gone(downlink, save, long_cube, tmp_path):
    link = downlink([path := save(long_cube)], link_rate=1e7)
    link.run(0.8)
    path.unlink()
    link.stores[0].close()
    shutil.rmtree(tmp_path / "station")
    link.restart_station()
    link.finish()
    assert link.intake.failures and [each.shortfall.cause for each in link.arrivals] == [Cause.LOST]
    assert [(each.complete, "was lost" in each.remark) for each in link.publications] == [(False, True)]
