"""What a pass has yet to send, and which of it goes next."""

from collections import defaultdict, deque
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from ...common.link.ranges import Ranges
from ..spool.records import SpooledScene, Worth
from .blocks import Unsent
from .history import History, SentBlock


class Turn(NamedTuple):
    """A block's place in a pass. One of no rounds is known to be missing, or was cut short by a budget."""

    rounds: int
    is_refinement: bool
    worth: Worth


@dataclass
class Pending:
    """Each part is in the order of sending."""

    essential: deque[Unsent]  # bytes that are in no block
    rest: deque[Unsent]
    again: deque[tuple[Turn, SentBlock]]

    def take_again(self) -> SentBlock | None:
        """The next block to send more of, unless a new one is worthier."""
        new = self.essential or self.rest
        if self.again and (not new or self.again[0][0] <= Turn(0, not self.essential, new[0].packet.worth)):
            return self.again.popleft()[1]
        return None


def survey(
    scenes: dict[int, SpooledScene], history: History, station: bytes | None, had_turn: Container[int]
) -> Pending:
    """All on the disk that the station is not known to hold. `scenes` are by their number."""
    busy, again = defaultdict[int, Ranges](Ranges), []
    for block in history.blocks.values():
        spans = [span for span in block.spans() if span[0] in scenes]
        for number, start, stop in spans:
            busy[number].add(start, stop)
        if block.id not in had_turn:
            worths = (packet.worth for number, *span in spans for packet in scenes[number].within(*span))
            again.append((Turn(block.rounds, not block.essential, min(worths, default=())), block))
    unsent = []
    for number, scene in scenes.items():
        for start, stop in history.held_by(station, number):
            busy[number].add(start, stop)
        for packet in scene.packets if scene.is_ready or scene.sealed else ():
            if packet.on_disk and not history.holds(station, packet):
                unsent += [Unsent(packet, *gap) for gap in busy[number].gaps(packet.start, packet.stop)]
    unsent.sort(key=lambda each: each.packet.worth)
    return Pending(
        deque(each for each in unsent if each.packet.is_shared),
        deque(each for each in unsent if not each.packet.is_shared),
        deque(sorted(again, key=lambda each: each[0])),
    )
