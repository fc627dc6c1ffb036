import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from cubelink.common.formats import lazy

CUBE = np.arange(40 * 3 * 2, dtype="u2").reshape(40, 3, 2)


def lazy_copy(order, step, reads, least_lines=0):
    def read(start, stop):
        reads.append((start, stop))
        return np.array(CUBE[start:stop], order=order)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lazy, "_LEAST_BYTES", least_lines * CUBE[0].nbytes)
        return lazy.LazyCube(CUBE.shape, CUBE.dtype, read, step)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.lists(basic_indices(CUBE.shape).filter(lambda key: key != ())),
    st.sampled_from("CF"),
    st.integers(1, 50),
)
def test_it_is_indexed_like_an_array(keys, order, step):
    cube = lazy_copy(order, step, [])
    for key in keys:
        np.testing.assert_array_equal(cube[key], CUBE[key], strict=True)


def test_a_pass_reads_each_chunk_once():
    cube = lazy_copy("F", 16, reads := [])
    for start in range(0, 40, 7):
        assert cube[start : start + 7].strides[1] == 2
    assert reads == [(0, 16), (16, 32), (32, 40)]


def test_only_a_small_request_reads_beyond_its_lines():
    cube = lazy_copy("C", 1, reads := [], least_lines=6)
    for start, stop in ((0, 16), (16, 32), (32, 33), (33, 35)):
        np.testing.assert_array_equal(cube[start:stop], CUBE[start:stop])
    assert reads == [(0, 16), (16, 32), (32, 38)]


def test_reading_ahead_gives_the_same_lines_in_any_order():
    with lazy.reading_ahead(lazy_copy("F", 1, reads := [])) as cube:
        for start, stop in ((0, 16), (16, 32), (32, 40), (0, 16), (32, 40)):
            np.testing.assert_array_equal(cube[start:stop], CUBE[start:stop])
    assert reads[:3] == [(0, 16), (16, 32), (32, 40)]
