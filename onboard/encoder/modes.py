"""Each segment of a cube, coded as its fidelity asks."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from ...common.base.threads import Workers
from ...common.codec.model import Model
from ...common.container.header import Header
from ..settings import Effort
from .plan import CodedSegment, code_sampled, code_with_residual
from .rate.allocation import Budget
from .segment import Segment


def code_segments(
    cube: np.ndarray, header: Header, model: Model, effort: Effort, workers: Workers, header_bytes: int
) -> Iterator[CodedSegment]:
    @lru_cache(1)
    def segment(index: int) -> Segment:
        lines = header.segment_lines(index)
        return Segment(cube[lines.start : lines.stop], header, effort, workers)

    if header.fidelity.mode in ("rate", "snr"):
        yield from Budget(header, model, effort, segment, header_bytes).segments()
        return
    for index in range(header.segments):
        if header.fidelity.mode == "sampling_rate":
            yield code_sampled(segment(index), model)
        else:
            yield code_with_residual(segment(index), model, effort)
