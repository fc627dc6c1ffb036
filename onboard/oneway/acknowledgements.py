"""What a receipt does to the spool, and to the blocks that have been sent from it."""

from ...common.base.log import log
from ...common.link.ranges import Ranges, from_steps
from ...common.oneway.receipts import Receipt
from ..spool.records import SpooledScene
from ..spool.spool import Spool
from .history import UNCONFIRMED, Heard, History, SentBlock

Part = tuple[SentBlock, Ranges | None]  # with some of its source symbols, or all


def take_receipt(receipt: Receipt, spool: Spool, history: History) -> None:
    _take_blocks(receipt, spool, history)
    spool.obey(receipt.orders)  # afterwards, so that a dropped scene keeps what had arrived


def _take_blocks(receipt: Receipt, spool: Spool, history: History) -> None:
    """What it calls stored stays true however old it is. What it calls missing counts only once."""
    finished, station = Ranges(from_steps(receipt.finished)), receipt.station
    unfinished = {state.block: state for state in receipt.unfinished}
    done = {block for block in history.blocks.values() if finished.covers(block.id, block.id + 1)}
    if station not in history.stations:
        if not done and not unfinished.keys() & history.blocks.keys():
            if any(block.sent_at <= receipt.issued for block in history.blocks.values()):
                log.warning("the receipt tells of nothing that this spool has sent")
            return
        _replace_stations(spool, history)
    parts: list[Part] = [(block, None) for block in done]
    if receipt.issued > (before := history.stations.get(station, Heard())).issued:
        for number, scene in receipt.losses:
            if number > before.losses and scene in spool.scenes:
                _recall(spool.scenes[scene], station, spool, history)
        history.note_receipt(station, Heard(receipt.issued, max(receipt.losses, default=[before.losses])[0]))
        for block in set(history.blocks.values()) - done:
            # One that was sent after the receipt had been written may well have arrived since.
            state, is_judged = unfinished.get(block.id), block.sent_at <= receipt.issued
            if state and not (state.stored and is_judged):
                block.need = min(max(state.need, 1), block.sources)
                if is_judged:
                    block.rounds = block.owed = 0
                history.save(block)
            elif is_judged:
                parts.append((block, Ranges(from_steps(state.stored if state else []))))
    acknowledge(parts, station, spool, history)


def _recall(scene: SpooledScene, station: bytes, spool: Spool, history: History) -> None:
    log.warning("the ground has lost what it held of %s, so that goes again", scene.name)
    history.held[scene.number][station] = Ranges()
    history.save_held(scene.number, station)
    spool.recall([packet for packet in scene.packets if packet.station == station])


def _replace_stations(spool: Spool, history: History) -> None:
    """A store that has not been heard of may stand in for one that was lost, so it is sent whole scenes."""
    earlier = history.stations
    packets = [each for scene in spool.scenes.values() for each in scene.packets if each.station in earlier]
    if packets:
        log.warning("the receipt is from a new store, so what others hold of unfinished scenes goes again")
        spool.recall(packets)


def acknowledge(parts: list[Part], station: bytes, spool: Spool, history: History) -> None:
    """The station holds these parts of blocks. What else they have counts as never sent."""
    scenes = {scene.number: scene for scene in spool.scenes.values()}
    for block, symbols in parts:
        for number, start, stop in block.spans(symbols):
            history.held[number][station].add(start, stop)
        for scene_id in block.closes() if symbols is None else ():
            _close_share(scene_id, station, spool)
    sized = {
        entry.scene for block, symbols in parts if symbols is None for entry in block.entries if entry.size
    }
    for number in sorted(history.held.keys() & scenes.keys()):
        # A station ends by itself a scene that it has whole, once it knows its size.
        if _deliver(scenes[number], station, spool, history) and scenes[number].id in sized:
            _close_share(scenes[number].id, station, spool)
    for block, _ in parts:
        history.forget(block)


def _deliver(scene: SpooledScene, station: bytes, spool: Spool, history: History) -> bool:
    """Returns whether the station holds all of the scene."""
    held = {packet for packet in scene.packets if history.holds(station, packet)}
    new = [
        packet
        for packet in scene.packets
        if packet.station is None
        and packet in held
        # One that has been freed is with another station, and is not coded again for this one.
        and all(need in held or (need.station and not need.on_disk) for need in packet.needs())
    ]
    if history.held_by(station, scene.number):
        spool.ledger.open_share(station, scene.id)
    spool.deliver(new, station)
    for packet in new:  # so that this does not outlast a recall
        history.held[scene.number][station].remove(packet.start, packet.stop)
    history.save_held(scene.number, station)
    return len(held) == len(scene.packets)


def _close_share(scene: bytes, station: bytes, spool: Spool) -> None:
    for each in (station, UNCONFIRMED):
        spool.ledger.close_share(each, scene)
