"""The entropy-coded part of a packet: the 32 final states of rANS, then its words."""

import numpy as np

from ..base.buffers import Bytes
from ..errors import check_stream
from ..kernels.observations import MEANS
from ..kernels.rans import LOWEST, Reader, Writer, flush
from ..kernels.simd.vectors import LANES
from .workspace import Workspace

_HALF_CODE = 1.04  # half of the ratio between two codes
_FRESH = np.full((2, LANES), LOWEST, np.int32)


def code_of(values: np.ndarray) -> np.ndarray:
    """The nearest of the magnitudes that a byte of side information can stand for."""
    return np.searchsorted(MEANS[:-1], values / _HALF_CODE)


class Words:
    """Groups go in from the last to the first, and come out in order."""

    def __init__(self) -> None:
        self._states = _FRESH.copy()
        self._pieces: list[bytes] = []

    def prepend(self, writer: Writer, space: Workspace) -> None:
        words, ordered = space.array("words", (2, (len(writer.steps) + 1) * LANES), np.uint16)
        count = flush(writer, self._states, words, ordered)
        self._pieces.append(ordered[len(ordered) - count :].astype("<u2", copy=False).tobytes())

    def pieces(self) -> list[bytes]:
        if not any(self._pieces) and self._states.tobytes() == _FRESH.tobytes():
            return []
        return [self._states.astype("<i4").tobytes(), *reversed(self._pieces)]


def open_words(data: Bytes, space: Workspace, name: str) -> Reader:
    states, head = _FRESH.copy(), 8 * LANES if len(data) else 0
    check_stream(len(data) >= head and len(data) % 2 == 0, "coded words are cut short")
    if head:
        states[:] = np.frombuffer(data, "<i4", states.size).reshape(states.shape)
        check_stream(min(states.ravel().tolist()) >= LOWEST, "a coder's state is out of range")
    # One word more than a refill may look at, so that reading past the end shows in the position.
    count = (len(data) - head) // 2
    words = space.array(name, (count + 1 + LANES,), np.uint16)
    words[:count], words[count:] = np.frombuffer(data, "<u2", offset=head), 0
    return Reader(words, states, np.zeros(1, np.int64))


def close_words(reader: Reader) -> None:
    check_stream(
        reader.position[0] == len(reader.words) - 1 - LANES and reader.states.tobytes() == _FRESH.tobytes(),
        "coded words do not end where they should",
    )
