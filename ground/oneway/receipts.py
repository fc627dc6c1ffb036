"""Fitting what a station holds into a receipt."""

from msgspec import structs

from ...common.link.ranges import Ranges, to_steps
from ...common.oneway.receipts import MAX_BYTES, Receipt
from ...common.oneway.seals import Seals
from ..station.store import Store
from .symbols import SymbolStore

_BLOCKS_TO_A_LIST = 16
_MOST_LOSSES = 32
_MOST_ORDERS = 48  # a third of a receipt
_SHRINK = 0.8


def make_receipt(symbols: SymbolStore, store: Store, seals: Seals, now: int) -> bytes:
    """The blocks that were heard longest ago are left out first.

    If their sender has not had a receipt for them, it sends them again, and they are in the next.
    """
    finished, unfinished = symbols.latest(seals.peer)
    issued, most = symbols.next_issue(now), float(max(len(finished), _BLOCKS_TO_A_LIST * len(unfinished)))
    orders, losses = store.orders(most=_MOST_ORDERS), store.losses(_MOST_LOSSES)
    while True:
        # Finished blocks mostly stand in runs, which cost little, and a list of stored symbols costs most.
        runs = Ranges((block, block + 1) for block in finished[: int(most)])
        states = [
            state if at < most // _BLOCKS_TO_A_LIST else structs.replace(state, stored=[])
            for at, state in enumerate(unfinished[: int(most)])
        ]
        if (
            len(
                data := Receipt(store.id, issued, to_steps(runs), states, orders, losses).pack(seals.receipts)
            )
            <= MAX_BYTES
        ):
            return data
        most *= _SHRINK
