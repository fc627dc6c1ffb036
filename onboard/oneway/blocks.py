"""Cutting the spool's bytes into blocks, and making a block's symbols."""

from collections import deque
from typing import NamedTuple

import msgspec

from ...common.base.hashing import digest
from ...common.link.messages import Backlog
from ...common.oneway import erasure
from ...common.oneway.manifests import Entry, Manifest, Piece
from ...common.oneway.space_packets import Symbol
from ..spool.records import SpooledPacket, SpooledScene
from ..spool.spool import Spool
from .history import SentBlock
from .protection import interleave, manifest_copies

# The most that a manifest's parts can take.
_HEAD_BYTES = 48
_PIECE_BYTES = 18


class Unsent(NamedTuple):
    packet: SpooledPacket
    start: int  # among its scene's bytes
    stop: int


def entry_of(scene: SpooledScene, fresh: bool) -> Entry:
    label = scene.label
    label.fresh &= fresh
    return Entry(scene.id, label, scene.size if scene.sealed else None)


def bytes_to_send(queue: deque[Unsent]) -> int:
    """With the manifest of a block that would hold them all."""
    scenes = {each.packet.scene for each in queue}
    entries = sum(len(msgspec.msgpack.encode(entry_of(scene, True))) for scene in scenes)
    return (
        _HEAD_BYTES + entries + sum(_PIECE_BYTES + stop - start for _, start, stop in queue) if queue else 0
    )


def cut_manifest(
    queue: deque[Unsent], room: int, closings: list[Entry], known: set[int], backlog: Backlog
) -> tuple[Manifest, list[int]]:
    """Take off the queue what fits `room` bytes with its manifest. Returns that, and each entry's scene.

    `known` are the scenes of which a station has acknowledged something.
    """
    manifest, places = Manifest([], [], backlog), dict[int, int]()
    room -= _HEAD_BYTES
    while queue:
        packet, start, stop = queue[0]
        scene = packet.scene
        entry = None if scene.number in places else entry_of(scene, scene.number not in known)
        room -= _PIECE_BYTES + (len(msgspec.msgpack.encode(entry)) if entry else 0)
        if room <= 0:
            break
        if entry:
            places[scene.number] = len(manifest.entries)
            manifest.entries.append(entry)
        size = min(stop - start, room)
        manifest.pieces.append(Piece(places[scene.number], start, size))
        room -= size
        queue.popleft()
        if start + size < stop:
            queue.appendleft(Unsent(packet, start + size, stop))
    manifest.entries += closings
    return manifest, [*places, *[0] * len(closings)]


def read_source(block: SentBlock, scenes: dict[int, SpooledScene], spool: Spool) -> bytes | None:
    """None if the spool no longer has it all, just as it was when the block was first sent."""
    parts = [block.head]
    for number, start, stop in block.spans():
        packets = scenes[number].within(start, stop) if number in scenes else []
        if len(packets) != 1 or not packets[0].on_disk:
            return None
        parts.append(spool.read(packets[0], start, stop))
    source = b"".join([*parts, bytes(block.sources * block.symbol_size - sum(map(len, parts)))])
    content = digest(source)
    block.digest = block.digest or content
    return source if block.digest == content else None


def next_symbols(block: SentBlock, source: bytes, count: int) -> list[Symbol]:
    """So many from the block's cursor on, with repeats of the manifest among any that carry its pieces."""
    size, period = block.symbol_size, erasure.symbol_count(block.sources, block.symbol_size)
    indices = [index % period for index in range(block.cursor, block.cursor + count)]
    symbols = erasure.encode([source[at : at + size] for at in range(0, len(source), size)], max(indices) + 1)
    if not block.cursor and not block.essential:
        manifest = -(-len(block.head) // size)
        copies = manifest_copies(min(block.sources, count), manifest)
        indices = interleave(indices, [index % manifest for index in range(min(copies, count - manifest))])
    return [(block.id, block.sources, index, symbols[index]) for index in indices]
