import os
from contextlib import nullcontext

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

from cubelink.common import InputError
from cubelink.common.files import open_scene
from cubelink.common.formats import lazy

CUBE = np.arange(40 * 5 * 3, dtype="u2").reshape(40, 5, 3)
layouts = st.tuples(
    st.permutations(range(3)).map(tuple), st.tuples(*[st.integers(1, 45)] * 3), st.integers(1, 900)
)


def lazy_copy(axes, chunks, box_bytes):
    """It also gives the number of times that each sample has been read."""
    stored = np.ascontiguousarray(CUBE.transpose(axes))
    counts = np.zeros(stored.shape, int)

    def read(box):
        assert all(each.start % size == 0 for each, size in zip(box, chunks, strict=True))
        counts[box] += 1
        return stored[box]

    with pytest.MonkeyPatch.context() as patch:
        # So that some rows wait on the disk, and some cubes are inflated at once.
        for name, size in dict(_BOX_BYTES=box_bytes, _KEPT_BYTES=200, _HEAVY_BYTES=400).items():
            patch.setattr(lazy, name, size)
        return lazy.LazyCube(
            lazy.Stored(stored.shape, CUBE.dtype, lambda: nullcontext(read), chunks), axes
        ), counts


@settings(derandomize=True, deadline=None, max_examples=60)
@given(layouts, st.lists(basic_indices(CUBE.shape).filter(lambda key: key != ()), max_size=4))
def test_it_is_indexed_like_an_array(layout, keys):
    cube, _ = lazy_copy(*layout)
    for key in keys:
        np.testing.assert_array_equal(cube[key], CUBE[key], strict=True)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(layouts, st.integers(1, 20))
def test_a_pass_reads_each_chunk_once(layout, step):
    cube, counts = lazy_copy(*layout)
    runs = [cube[start : start + step] for start in range(0, 40, step)]
    np.testing.assert_array_equal(np.concatenate(runs), CUBE)
    assert (counts == 1).all()


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_raw_samples_without_a_map(make_envi, cube, interleave, monkeypatch):
    monkeypatch.setattr(lazy, "_BOX_BYTES", 1000)
    header = make_envi(cube.astype(">u2"), interleave=interleave, before=b"odd", after=b"end")
    scene = open_scene(header, mapped=False)
    header.with_suffix(".img").rename(moved := header.with_name("moved"))
    np.testing.assert_array_equal(scene.cube, cube)
    assert (scene.before, scene.after) == (b"odd", b"end")
    os.truncate(moved, 100)
    with pytest.raises(InputError, match=r"scene\.img: it was changed or cut"):
        scene.cube[:]
