"""Where the network runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from ....common.base.threads import count_threads


def best_device() -> torch.device:
    """Other accelerators, such as Apple's, lack kernels that the corrections need."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """PyTorch gets them all: numpy's small products would only spin on the same cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(count_threads(threads))
    try:
        with threadpool_limits(1, "blas"):
            yield
    finally:
        torch.set_num_threads(before)
