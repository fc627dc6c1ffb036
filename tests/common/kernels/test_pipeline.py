import gc

import numba
import numpy as np
import pytest

from cubelink.common.kernels.simd.jit import inline, kernel, part


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setattr(
        "cubelink.common.kernels.simd.jit.KernelCache", lambda _: numba.core.caching.NullCache()
    )


def mixture(as_kernel, as_part, as_inline):
    @as_inline
    def scaled(value, factor=2):
        return value * factor**2

    @as_part
    def summed(values, start):
        while start < 0:  # a loop at the very start, over an argument that changes
            start += 3
        result = np.float32(0.1)
        for value in values[start:]:
            result += scaled(value) if value & 1 else scaled(value, factor=0.3)
        return result, start

    @as_kernel
    def whole(values, start):
        result, start = summed(values, start)
        values[0] //= 2
        return result / 7, start, values[0] - np.uint8(200)

    return whole


def test_results_are_those_of_numbas_own_compiler():
    ours, theirs = mixture(kernel, part, inline), mixture(*[numba.njit] * 3)
    assert ours(np.arange(5, 60, dtype="u2"), -7) == theirs(np.arange(5, 60, dtype="u2"), -7)


def test_garbage_is_collected_again_after_a_kernel_fails_to_compile():
    with pytest.raises(numba.TypingError):
        kernel(lambda value: value.missing)(1)
    assert gc.isenabled()
