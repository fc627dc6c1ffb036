"""Passes and receipts between the two state machines, without sockets or clocks."""

import math
import random
import shutil
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from cubelink.common.link.messages import Action, Cause, Order
from cubelink.common.oneway.receipts import MAX_BYTES, Receipt, Unfinished
from cubelink.common.oneway.seals import Seals
from cubelink.common.oneway.space_packets import Framer
from cubelink.ground import Stream
from cubelink.ground.oneway.assembler import Assembler
from cubelink.ground.oneway.receipts import make_receipt
from cubelink.ground.oneway.symbols import Block, SymbolStore
from cubelink.ground.publish.names import open_store
from cubelink.ground.publish.publisher import Publisher
from cubelink.onboard import Settings
from cubelink.onboard.ingest.ingest import Intake
from cubelink.onboard.oneway.protection import Protection
from cubelink.onboard.oneway.transmitter import Transmitter
from cubelink.onboard.settings import LINK_LAYERS
from cubelink.onboard.spool.spool import Spool

SEALS = Seals()


class Link:
    """Each call is a run of its own, so all that it goes by comes from the disk."""

    def __init__(self, folder, files):
        self.folder, self.files, self.clock = folder, files, count(1)
        self.arrivals, self.publications = [], []

    def send(self, *receipts, budget=math.inf, repair=0.1, free_sent=False, **options):
        with closing(Spool(self.folder / "spool", **options)) as spool, spool.lock:
            framer, packets = Framer(SEALS.packets, size=256), []
            protection = Protection(framer.symbol_size, repair)
            transmitter = Transmitter(spool, protection, free_sent=free_sent, on_arrival=self.arrivals.append)
            for receipt in receipts:
                transmitter.take_receipt(Receipt.unpack(receipt, SEALS.receipts))
            intake = Intake(spool, Settings(threads=1, layers=LINK_LAYERS))
            for file in self.files:
                intake.offer(file)
            while intake.step():
                pass
            while symbols := transmitter.next_symbols(budget - len(packets)):
                packets += framer.pack(symbols)
            transmitter.commit(next(self.clock))
            self.spooled = spool.disk.size
        return packets

    def receive(self, packets, out="out", order=None):
        with ExitStack() as stack:
            store = stack.enter_context(closing(open_store(self.folder / out)))
            assembler = stack.enter_context(closing(Assembler(store)))
            assembler.receive(b"".join(packets), 0)
            receipt = Receipt.unpack(assembler.receipt(0, next(self.clock)), SEALS.receipts)
            receipt.orders += [Order(1, store.arriving(1)[0][0], order)] if order else []
            assert Publisher(store, 1, self.publications.append).flush(0)
        return receipt.pack(SEALS.receipts)

    def layers(self, name="scene"):
        with Stream(self.folder / "out" / f"{name}.clk") as stream:
            return min(run.layers for run in stream.coverage())


@pytest.fixture(scope="module")
def scene(pines):
    return np.pad(pines[:, :140, 20:24], ((0, 750), (0, 0), (0, 0)), mode="symmetric")


@pytest.fixture
def link(tmp_path, save, scene):
    return Link(tmp_path, [save(scene)])


def lose(packets, share, burst=1):
    draw = random.Random(1)
    return [
        p for at in range(0, len(packets), burst) if draw.random() >= share for p in packets[at : at + burst]
    ]


def test_loss_within_the_repair_needs_no_second_pass(link, scene, read):
    packets = link.send()
    link.receive(lose(packets, 0.05))
    assert np.array_equal(read("out/scene.hdr"), scene)
    assert len(packets) * 228 < 1.2 * link.spooled and not link.arrivals


def test_recordings_add_up_in_any_order_and_across_runs(link, scene, read):
    packets = lose(link.send(), 0.03)
    random.Random(0).shuffle(packets)
    for part in (packets[2::3], packets[1::3], packets[1::3], packets[::3], packets):
        link.receive(part)
    assert np.array_equal(read("out/scene.hdr"), scene)
    assert [each.name for each in link.publications if each.final] == ["scene"]


@pytest.mark.parametrize(
    ("fault", "missing", "frees"),
    [
        (lambda packets: packets[: len(packets) * 7 // 10], 0.3, True),
        (lambda packets: packets[len(packets) // 5 :], 0.2, True),
        (lambda packets: lose(packets, 0.3), 0.3, False),
        (lambda packets: lose(packets, 0.3, 20), 0.3, False),
    ],
)
def test_previews_outlast_heavy_loss_and_a_receipt_brings_the_rest(link, scene, read, fault, missing, frees):
    first, spooled = link.send(), link.spooled
    receipt = link.receive(fault(first))
    assert link.layers() >= 1 and not (link.folder / "out/scene.hdr").exists()
    second = link.send(receipt)
    assert len(second) < 1.15 * missing * len(first) and (link.spooled < spooled or not frees)
    assert link.send(link.receive(second)) == [] and link.spooled == 0
    assert np.array_equal(read("out/scene.hdr"), scene)
    assert [(each.name, each.size, each.shortfall) for each in link.arrivals] == [("scene", spooled, None)]


def test_without_a_receipt_nothing_is_freed_and_each_pass_adds_to_the_last(link, scene, read):
    first, spooled = link.send(), link.spooled
    second = link.send()
    link.receive(second, "alone")
    link.receive(lose(first + second, 0.45))
    assert link.spooled == spooled
    assert np.array_equal(read("out/scene.hdr"), scene) and np.array_equal(read("alone/scene.hdr"), scene)


def test_budgets_send_every_preview_first_and_then_go_on(tmp_path, save, scene, read):
    link = Link(tmp_path, [save(scene + number, f"s{number}") for number in range(3)])
    passes = [link.send(budget=1500) for _ in range(6)]
    assert all(1400 < len(packets) <= 1500 for packets in passes)
    link.receive(passes[0])
    assert min(link.layers(f"s{number}") for number in range(3)) >= 1 and not list(
        tmp_path.glob("out/s?.hdr")
    )
    link.receive(packet for packets in passes[1:] for packet in packets)
    assert all(np.array_equal(read(f"out/s{number}.hdr"), scene + number) for number in range(3))


def test_stale_repeated_and_foreign_receipts_do_no_harm(link, tmp_path, scene, read):
    (tmp_path / "other").mkdir()
    other = Link(tmp_path / "other", link.files)
    first = link.send()
    spooled, foreign = link.spooled, other.receive(other.send())
    stale, latest = link.receive(first[:400]), link.receive(first[400:1500])
    assert link.send(foreign, budget=0) == [] and link.spooled == spooled
    second = link.send(latest, stale, latest, foreign)
    assert len(second) < 1.1 * (len(first) - 1500)
    link.receive(link.send(latest))  # the second pass was lost
    assert np.array_equal(read("out/scene.hdr"), scene)


@pytest.mark.parametrize("lost", ["out", "out/.cubelink/scenes"])
def test_what_a_store_has_lost_is_never_acknowledged(link, tmp_path, scene, read, lost):
    first = link.send(budget=1000)
    receipt = link.receive(first)
    shutil.rmtree(tmp_path / lost)
    packets = link.send(receipt)
    for _ in range(3):
        packets = link.send(link.receive(packets))
        assert not link.arrivals or link.publications[-1].complete
    assert np.array_equal(read(link.publications[-1].path), scene) and link.spooled == 0


def test_a_scene_larger_than_the_spool_crosses_pass_by_pass(link, scene, read):
    packets = link.send(limit=200_000)
    while packets:
        packets = link.send(link.receive(packets), limit=200_000)
    assert np.array_equal(read("out/scene.hdr"), scene) and link.spooled == 0


def test_an_order_in_a_receipt_drops_a_scene_and_the_ground_is_told(link):
    packets = link.send(link.receive(link.send(budget=600), order=Action.DROP))
    assert [each.shortfall.cause for each in link.arrivals] == [Cause.DROPPED] and len(packets) < 20
    assert link.send(link.receive(packets)) == []
    assert link.publications[-1].final and "dropped" in link.publications[-1].remark


def test_the_operator_may_free_what_was_sent(link, scene, read):
    link.receive(link.send(free_sent=True))
    assert link.spooled == 0 and [each.is_confirmed for each in link.arrivals] == [False]
    assert np.array_equal(read("out/scene.hdr"), scene)


def test_a_receipt_fits_its_limit_and_has_the_latest_blocks(tmp_path):
    draw = random.Random(0)
    with closing(SymbolStore(tmp_path, b"s" * 12)) as symbols:
        symbols._database.execute("PRAGMA synchronous = OFF")
        for _ in range(500):
            symbols.finish(finished := draw.getrandbits(55), b"", b"")
            state = Unfinished(draw.getrandbits(55), 20_000, [200] * 128)
            symbols.save(Block(state.block, b"", 1, 2), state)
        orders = [Order(2**41, b"x" * 12, Action.DROP)] * 48
        store = SimpleNamespace(
            id=b"s" * 12, orders=lambda most: orders, losses=lambda most: [(9, b"x" * 12)] * most
        )
        data = make_receipt(symbols, store, SEALS, 2**41)
    receipt = Receipt.unpack(data, SEALS.receipts)
    assert len(data) <= MAX_BYTES < 4000 and receipt.orders == orders
    assert receipt.unfinished[0] == state and finished in np.cumsum(receipt.finished)


def test_a_spool_and_a_store_of_version_1_are_finished_one_way(tmp_path, read):
    golden, link = Path(__file__).with_name("golden"), Link(tmp_path, [])
    shutil.copytree(golden / "spool", tmp_path / "spool")
    shutil.copytree(golden / "store", tmp_path / "out/.cubelink")
    assert link.send(link.receive(link.send())) == [] and link.spooled == 0
    assert {(each.name, each.stations) for each in link.arrivals} >= {("made-up", 1), ("lines", 1)}
    assert (tmp_path / "out/made-up.clk").exists() and read("out/lines.hdr").shape == (3, 4, 3)
