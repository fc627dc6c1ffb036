"""How large a block is, how many of its symbols are sent, and in what order."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...common.errors import OptionError
from ...common.oneway.manifests import MAX_BLOCK_BYTES

DEFAULT_REPAIR = 0.1
MAX_REPAIR = 1.0
# Bursts of 20 at 5% loss beat 12% of repair once in 20,000 blocks of half this size.
_MOST_SOURCES = 24_576
_USUAL_SHARE = 2 / 3  # of that: 16,384, the largest that the erasure code's smaller transform takes
_LEAST_SOURCES = 256  # where time bounds a block
_BLOCK_SECONDS = 60  # where a pass may end at any time; a block that it cuts off waits for the next
_ESSENTIAL_LOSS = 0.3  # which headers, bases and previews withstand, even in bursts of 20
_BURST_MARGIN = 14  # times the root of a block's size: four standard deviations of such a loss
_LEAST_MARGIN = 8
_MOST_ESSENTIAL = 3  # times a block's size, in repair symbols
_ESSENTIAL_SHARE = 0.02  # of the pass, which may raise their repair to twice their size
_SPREAD_BLOCKS = 4  # over which that repair is spread
_MANIFEST_COPIES = 16
_COPIES_SHARE = 1 / 64  # of a block, at most

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Protection:
    """An essential block has headers, bases and previews. Sizes are in symbols."""

    symbol_size: int
    repair: float = DEFAULT_REPAIR
    symbol_rate: float = math.inf  # a second

    def __post_init__(self) -> None:
        check_repair(self.repair)

    def sources(self, waiting: int, budget: float, *, essential: bool) -> int:
        """The size of the next block. What waits is split evenly, since a small last block would be weak."""
        most = self.most_sources(budget)
        if budget < math.inf:
            fitting = bisect_right(range(1, waiting + 1), budget, key=lambda n: self._cost(n, essential))
            waiting = max(fitting, 1)
        return (
            waiting if waiting <= most else math.ceil(waiting / math.ceil(waiting / int(_USUAL_SHARE * most)))
        )

    def most_sources(self, budget: float) -> int:
        timely = max(self.symbol_rate * _BLOCK_SECONDS, _LEAST_SOURCES) if budget == math.inf else math.inf
        return int(min(_MOST_SOURCES, MAX_BLOCK_BYTES // self.symbol_size, timely))

    def quota(self, need: int, *, essential: bool, following: int = 0) -> int:
        """The symbols to send so that `need` of them arrive. `following` is what else the pass will carry."""
        if not essential:
            return need + math.ceil(self.repair * need)
        against_loss = need * _ESSENTIAL_LOSS / (1 - _ESSENTIAL_LOSS) + _BURST_MARGIN * math.sqrt(need)
        spare = min(2 * need, _ESSENTIAL_SHARE * following)
        repair = min(max(against_loss, spare, _MOST_ESSENTIAL * self.repair * need), _MOST_ESSENTIAL * need)
        return need + math.ceil(repair) + _LEAST_MARGIN

    def spread(self, following: int, budget: float) -> int:
        """The symbols among which essential repair is spread, to outlast a fade or a late start."""
        return min(following, int(_SPREAD_BLOCKS * _USUAL_SHARE * self.most_sources(budget)))

    def _cost(self, sources: int, essential: bool) -> int:
        return self.quota(sources, essential=essential) + manifest_copies(sources, sources)


def check_repair(repair: float) -> None:
    if not 0 <= repair <= MAX_REPAIR:
        raise OptionError(f"the repair is a share from 0 to {MAX_REPAIR:g}, such as 0.1, and not {repair:g}")


def manifest_copies(sources: int, manifest: int) -> int:
    """Repeats of the symbols that hold a manifest, without which a part of a block is of no use."""
    return min(_MANIFEST_COPIES * manifest, int(_COPIES_SHARE * sources))


def interleave(main: Sequence[_Item], other: Sequence[_Item]) -> list[_Item]:
    """Both in their order, with the second spread evenly among the first."""
    merged = [*main, *other]
    places = np.concatenate([np.arange(len(main)), np.linspace(0, len(main) - 1, len(other) + 1)[1:]])
    return [merged[at] for at in places.argsort(kind="stable").tolist()]
