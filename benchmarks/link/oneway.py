"""The one-way link: what it repairs, what it adds, the pass after a receipt, and its speed."""

import argparse
import logging
import random
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.flightline import write_flight_line
from cubelink.common.oneway.receipts import Receipt
from cubelink.common.oneway.seals import Seals
from cubelink.common.oneway.space_packets import Framer
from cubelink.common.sample import sample_path
from cubelink.ground.oneway.assembler import Assembler
from cubelink.ground.publish.names import open_store
from cubelink.ground.simulator.channel import Channel
from cubelink.ground.simulator.passes import Passes
from cubelink.ground.simulator.scenario import Scenario
from cubelink.ground.station.store import Store
from cubelink.onboard import Settings
from cubelink.onboard.ingest.ingest import Intake
from cubelink.onboard.oneway.protection import Protection
from cubelink.onboard.oneway.transmitter import Transmitter
from cubelink.onboard.settings import LINK_LAYERS
from cubelink.onboard.spool.spool import Spool

Packets = list[bytes]
KEYS = {"no keys": Seals(), "keys": Seals.agree(bytes(range(32)), bytes(range(32, 64)))}
CHUNK_PACKETS = 4096


def lossy(seed: int = 0, **faults: float) -> Callable[[Packets], Packets]:
    def carry(packets: Packets) -> Packets:
        channel = Channel(Scenario(seed=seed, **faults), None, Passes([(0, float("inf"))]), "down")
        for packet in packets:
            channel.send(0, packet)
        return list(channel.arrivals(0))

    return carry


class Rig:
    """One scene in a spool, of which each trial has a copy."""

    def __init__(self, folder: Path, scene: Path) -> None:
        self.folder = folder
        with closing(Spool(folder / "spool")) as spool:
            intake = Intake(spool, Settings(layers=LINK_LAYERS))
            intake.offer(scene)
            while intake.step():
                pass
            (self.scene,) = spool.scenes.values()

    @contextmanager
    def sender(self, repair: float, seals: Seals) -> Iterator[tuple[Transmitter, Callable[[], Packets]]]:
        with TemporaryDirectory(dir=self.folder) as copy:
            shutil.copytree(self.folder / "spool", copy, dirs_exist_ok=True)
            with closing(Spool(Path(copy))) as spool, spool.lock:
                framer = Framer(seals.packets)
                transmitter = Transmitter(spool, Protection(framer.symbol_size, repair))

                def send() -> Packets:
                    transmitter.begin_pass()
                    packets = [
                        each
                        for symbols in iter(transmitter.next_symbols, [])
                        for each in framer.pack(symbols)
                    ]
                    transmitter.commit(0)
                    return packets

                yield transmitter, send

    @contextmanager
    def station(self, seals: Seals) -> Iterator[tuple[Store, Assembler]]:
        with (
            TemporaryDirectory(dir=self.folder) as out,
            closing(open_store(Path(out))) as store,
            closing(Assembler(store, [seals])) as assembler,
        ):
            yield store, assembler

    def holds(self, store: Store, layers: int = 8) -> bool:
        record = store.saved(self.scene.id)
        packets = (packet for packet in self.scene.packets if packet.key.layer < layers)
        return bool(record) and all(record.held.covers(packet.start, packet.stop) for packet in packets)


def replay(assembler: Assembler, packets: Packets) -> None:
    for at in range(0, len(packets), CHUNK_PACKETS):
        assembler.receive(b"".join(packets[at : at + CHUNK_PACKETS]), 0)
    assembler.flush(0)


def loss(rig: Rig, seeds: int) -> None:
    for kind, repair in (("loss", 0.08), ("burst_loss", 0.12)):
        for name, seals in reversed(KEYS.items()):
            with rig.sender(repair, seals) as (_, send):
                packets = send()
            extra = sum(map(len, packets)) / rig.scene.size - 1 - repair
            print(f"--repair {repair}, {name}: framing and extra protection add {extra:.1%}")
        for share, layers, what in ((0.05, 8, "whole"), (0.3, 1, "every preview")):
            good = 0
            for seed in range(seeds):
                with rig.station(Seals()) as (store, assembler):
                    replay(assembler, lossy(seed, **{kind: share})(packets))
                    good += rig.holds(store, layers)
            print(f"--repair {repair}, {kind} {share:.0%}: {what} in {good} of {seeds} seeds", flush=True)


def receipts(rig: Rig, seeds: int) -> None:
    faults: dict[str, Callable[[Packets], Packets]] = {
        "the last 40% cut off": lambda packets: packets[: len(packets) * 6 // 10],
        "the first 20% cut off": lambda packets: packets[len(packets) // 5 :],
        "the last 40% cut off, and 5% loss": lambda packets: lossy(loss=0.05)(
            packets[: len(packets) * 6 // 10]
        ),
        "15% loss": lossy(loss=0.15),
        "30% loss": lossy(loss=0.3),
        "30% loss in bursts of 20": lossy(burst_loss=0.3),
        "half of the packets, shuffled": lambda packets: random.Random(0).sample(packets, len(packets) // 2),
    }
    for name, fault in faults.items():
        with rig.sender(0.1, Seals()) as (transmitter, send), rig.station(Seals()) as (store, assembler):
            replay(assembler, heard := fault(first := send()))
            # Missing are the source symbols that were lost from blocks that could not be repaired.
            sources = {packet[8:20] for packet in heard if packet[18:20] < packet[16:18]}
            open_blocks = {(1 << 60 | block).to_bytes(8, "big") for block in assembler.unfinished}
            blocks = {packet[8:16] for packet in first} - {packet[8:16] for packet in heard} | open_blocks
            lost = {p[8:20] for p in first if p[8:16] in blocks and p[18:20] < p[16:18]} - sources
            missing = len(lost) * Framer(Seals().packets).symbol_size
            receipt = assembler.receipt(0, 1)
            transmitter.take_receipt(Receipt.unpack(receipt, Seals().receipts))
            replay(assembler, second := send())
            end = "whole" if rig.holds(store) else "NOT WHOLE"
            print(
                f"{name}: {missing / 1e6:.1f} MB missing, a receipt of {len(receipt)} bytes, a pass of"
                f" {sum(map(len, second)) / missing:.2f} times that, {end}"
            )


def speed(rig: Rig, seeds: int) -> None:
    for name, seals in KEYS.items():
        packing, repairing = [], []
        for seed in range(3):
            with rig.sender(0.1, seals) as (_, send), rig.station(seals) as (store, assembler):
                began = time.process_time()
                packets = send()
                packing.append(8e-6 * rig.scene.size / (time.process_time() - began))
                heard, began = lossy(seed, loss=0.05)(packets), time.process_time()
                replay(assembler, heard)
                repairing.append(8e-6 * rig.scene.size / (time.process_time() - began))
                assert rig.holds(store)
        print(
            f"{name}: packing {min(packing):.0f} to {max(packing):.0f} Mbit/s,"
            f" repairing {min(repairing):.0f} to {max(repairing):.0f} Mbit/s"
        )


def main() -> None:
    parts = {"loss": loss, "receipts": receipts, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path, nargs="?", default=sample_path(), help="which is mirrored")
    parser.add_argument("--lines", type=int, default=512)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    logging.getLogger("cubelink").setLevel(logging.WARNING)
    with TemporaryDirectory() as scratch:
        write_flight_line(arguments.scene, line := Path(scratch) / "line.hdr", arguments.lines, "bil")
        rig = Rig(Path(scratch), line)
        print(f"a scene of {rig.scene.size / 1e6:.1f} MB, coded")
        for name in arguments.only:
            parts[name](rig, arguments.seeds)


if __name__ == "__main__":
    main()
