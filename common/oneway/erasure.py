"""A systematic Reed-Solomon code: any K of a block's symbols give back its K source symbols.

Leopard's repair symbols do not depend on how many are asked for, as long as that count rounds up to a
power of two no lower than K's. So a later pass can send new ones, which add to those of an earlier pass.
"""

from collections.abc import Mapping

import reed_solomon_leopard as leopard

MAX_SOURCES = 1 << 15
_FIELD = 1 << 16
_MOST_GROWTH, _SMALL_BYTES = 3, 1 << 23  # these bound the memory that a block's last symbol takes to make


def _ceiling(sources: int) -> int:
    return 1 << (sources - 1).bit_length()


def symbol_count(sources: int, symbol_size: int) -> int:
    """How many different symbols a block has, those of its source first."""
    return min(sources + _FIELD - _ceiling(sources), max(_MOST_GROWTH * sources, _SMALL_BYTES // symbol_size))


def _repair_count(sources: int, symbols: int) -> int:
    return max(symbols - sources, _ceiling(sources) // 2 + 1)


def encode(source: list[bytes], symbols: int) -> list[bytes]:
    """A block's first so many symbols."""
    if symbols > len(source):
        source = source + leopard.encode(source, _repair_count(len(source), symbols))
    return source[:symbols]


def decode(sources: int, symbols: Mapping[int, bytes]) -> list[bytes]:
    """The source symbols, from at least as many symbols by their index."""
    source = {index: data for index, data in symbols.items() if index < sources}
    if len(source) < sources:
        # The cost grows with the highest index that is used.
        used = sorted(index for index in symbols if index >= sources)[: sources - len(source)]
        repair = {index - sources: symbols[index] for index in used}
        source |= leopard.decode(sources, _repair_count(sources, used[-1] + 1), source, repair)
    return [source[index] for index in range(sources)]
