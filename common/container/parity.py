"""Mending one damaged run of bytes.

The bytes are cut into rows, with zeros in front to fill the first. The parity is one more row, which makes
every column XOR to 0. A run that is no longer than a row touches each column once, and at most two rows.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ..base.buffers import Bytes
from ..base.hashing import checksum

RUN_BYTES = 4096  # a sector of a disk, or a page of flash


def rows_of(parts: Iterable[Bytes], size: int, period: int) -> Iterator[np.ndarray]:
    """`size` is of all the parts."""
    row = bytearray(-size % period)
    for part in (memoryview(part) for part in parts):
        while part:
            taken = period - len(row)
            row += part[:taken]
            part = part[taken:]
            if len(row) == period:
                yield np.frombuffer(row, np.uint8)
                row = bytearray()


def protect(rows: Iterable[np.ndarray], period: int) -> tuple[bytes, list[int]]:
    """The parity, and a checksum of each row and of the parity."""
    parity, checksums = np.zeros(period, np.uint8), []
    for row in rows:
        parity ^= row
        checksums.append(checksum(row.data))
    return parity.tobytes(), [*checksums, checksum(parity.data)]


def mend(rows: Iterable[np.ndarray], period: int, checksums: list[int]) -> dict[int, bytes]:
    """The true bytes of each damaged row, by its number. The last of the rows is the parity."""
    errors, damaged = np.zeros(period, np.uint8), {}
    for number, (row, expected) in enumerate(zip(rows, checksums, strict=False)):
        errors ^= row
        if checksum(row.data) != expected:
            damaged[number] = row
            if len(damaged) > 2:
                return {}
    if len(damaged) < 2:
        return {number: (row ^ errors).tobytes() for number, row in damaged.items()}
    # The run takes the end of one row and the start of the next. Try each column at which it may start.
    (upper, first), (lower, second) = damaged.items()
    for column in np.flatnonzero(errors)[::-1][:RUN_BYTES]:
        first[column] ^= errors[column]
        errors[column] = 0
        if checksum(first.data) == checksums[upper]:
            return {upper: first.tobytes(), lower: (second ^ errors).tobytes()}
    return {}
