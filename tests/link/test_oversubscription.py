"""More data than the passes carry: previews first, thinning, and an operator's orders."""

from contextlib import closing

import numpy as np
import pytest

from cubelink.common.errors import InputError
from cubelink.common.files import open_scene
from cubelink.common.link.messages import Action, Cause
from cubelink.common.link.orders import give_orders
from cubelink.ground import Stream
from cubelink.ground.station.notes import StoreQueue, read_notes
from cubelink.onboard import encode
from cubelink.onboard.settings import LINK_LAYERS
from cubelink.onboard.spool.notes import SpoolQueue
from cubelink.onboard.spool.spool import Spool, WhenFull

LATE = {"station": [(5, 10**6)]}


@pytest.fixture
def cubes(pines):
    return {name: pines[:60, :60, at : at + 30] for name, at in zip("abcdef", range(0, 180, 30), strict=True)}


@pytest.fixture
def files(cubes, save):
    return [save(cube, name) for name, cube in cubes.items()]


def test_every_waiting_file_has_its_preview_before_any_is_refined(downlink, files, cubes, read):
    link = downlink(files, limit=(limit := 2 * len(encode(cubes["a"]))), passes=LATE, layers=LINK_LAYERS)
    order = link.packets_in_order()
    assert {name for name, layer in order if layer == 0} == set(cubes)
    assert [layer > 0 for _, layer in order] == sorted(layer > 0 for _, layer in order)
    assert link.fullest <= limit
    assert all(np.array_equal(read(f"station/{name}.hdr"), cube) for name, cube in cubes.items())
    assert sum(len(fragment.data) for fragment in link.fragments()) == sum(
        each.size for each in link.arrivals
    )


def test_each_layer_of_all_scenes_goes_before_the_next(downlink, files, cubes, tmp_path):
    order = downlink(files[:3], layers=LINK_LAYERS, passes=LATE).packets_in_order()
    assert list(dict.fromkeys(order)) == [(name, layer) for layer in range(4) for name in "abc"]
    assert (tmp_path / "station/b.clk").read_bytes() == encode(cubes["b"], layers=LINK_LAYERS)


def test_a_file_that_comes_later_overtakes_one_that_waits_for_room(downlink, files, save, long_cube):
    link = downlink([save(long_cube, "long")], limit=200_000)
    link.run(6)
    link.intake.offer(files[0])
    link.run(6.6)
    link.publish()
    assert sorted(each.path.name for each in link.publications) == ["a.partial.hdr", "long.partial.hdr"]


def test_thinning_takes_the_finest_layers_of_the_least_worthy(downlink, files, cubes, tmp_path, read):
    limit = int(2.5 * len(encode(cubes["a"])))
    link = downlink(
        files, limit=limit, when_full=WhenFull.THIN, layers=LINK_LAYERS, priority=["e"], passes=LATE
    )
    link.run(1)
    assert link.intake.is_idle and link.spool.disk.size <= limit
    link.finish()
    thinned = {arrival.name: arrival.shortfall for arrival in link.arrivals if arrival.shortfall}
    assert "f" in thinned and not {"a", "e"} & set(thinned)
    assert np.array_equal(read("station/e.hdr"), cubes["e"])
    for name, shortfall in thinned.items():
        (told,) = (each for each in link.publications if each.name == name)
        assert shortfall.cause == Cause.THINNED and told.final and not told.complete
        assert str(shortfall) in told.remark and not (tmp_path / f"station/{name}.hdr").exists()
        assert open_scene(told.path).fields["cubelink given up"] == str(shortfall)
        assert all(
            0 < run.layers < run.expected for run in Stream(tmp_path / f"station/{name}.clk").coverage()
        )


@pytest.mark.parametrize("side", ["onboard", "ground"])
@pytest.mark.parametrize("limit", [10**9, 100_000])
def test_orders_are_obeyed_during_a_pass_and_outlive_a_restart(downlink, files, tmp_path, side, limit):
    link = downlink(files, limit=limit, link_rate=2e5, loss=0.1)
    link.run(1.5)
    store = tmp_path / "station/.cubelink"
    if side == "onboard":
        link.spool.close()
    queue = SpoolQueue(tmp_path / "spool") if side == "onboard" else StoreQueue(store)
    assert [scene.name for scene in queue.scenes()] == list("abcdef")
    assert [scene.name for scene in give_orders([queue], ["f", "[de]"], Action.PRIORITY)] == list("fde")
    give_orders([queue], ["b"], Action.DROP)
    with pytest.raises(InputError, match="no unfinished scene matches g"):
        give_orders([queue], ["a", "g"], Action.DROP)
    for _ in range(2):
        link.restart_sender()
        link.run(link.simulation.now + 1)
    link.finish()
    order = "".join(each.name for each in link.arrivals if not each.shortfall)
    assert order == "fdeac" if limit == 10**9 else sorted(order[:3]) == list("def")  # some wait for room
    assert "dropped by order" in read_notes(store)["b"].shortfall
    assert (tmp_path / "station/b.partial.hdr").exists()


def test_an_order_that_is_heard_again_does_nothing(downlink, files, tmp_path):
    link = downlink(files[:1], link_rate=2e5)
    link.run(1)
    give_orders([StoreQueue(link.stores[0].folder)], ["a"], Action.DROP)
    orders = link.stores[0].orders()
    link.finish()
    link.spool.ledger.forget_named_files()
    link.restart_sender()
    link.run(link.simulation.now + 0.5)
    with link.spool.lock:
        link.spool.obey(orders)
    link.finish()
    assert [bool(each.shortfall) for each in link.arrivals] == [True, False]
    link.spool.close()
    with closing(Spool(tmp_path / "spool")) as spool:
        assert not spool.scenes and not spool.disk.size
