from pathlib import Path

import numpy as np
import pytest
import zarr

from cubelink.common import InputError, OptionError
from cubelink.ground import decode


def create(store, values, chunks=(64, 16, 6), fill_value=0, **configuration):
    serializer = {"name": "cubelink", "configuration": configuration}
    options = dict(chunks=chunks, serializer=serializer, compressors=None, fill_value=fill_value)
    return zarr.create_array(store, shape=values.shape, dtype=values.dtype, **options)


def test_it_is_lossless_and_a_chunk_is_a_stream(tmp_path, cube):
    zarr.create_array(tmp_path / "a", data=cube, serializer={"name": "cubelink"})
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "a")[:], cube, strict=True)
    create(tmp_path / "b", cube)[:] = cube
    np.testing.assert_array_equal(zarr.open_array(tmp_path / "b")[60:, 9], cube[60:, 9])
    np.testing.assert_array_equal(decode((tmp_path / "b/c/1/1/0").read_bytes()), cube[64:, 16:])


@pytest.mark.parametrize("shape", [(8820,), (70, 126), (2, 35, 21, 6)])
def test_any_number_of_axes(cube, shape):
    array = create({}, values := cube.reshape(shape), chunks=shape)
    array[:] = values
    np.testing.assert_array_equal(array[:], values)


@pytest.mark.parametrize(("dtype", "fill", "bound"), [("u2", 0, 4), ("u2", 65535, 30), ("f4", -9999, 0.3)])
def test_the_bound_holds_however_often_a_chunk_is_rewritten(tmp_path, cube, dtype, fill, bound):
    values = (cube[:24] / (7 if dtype == "f4" else 1)).astype(dtype)
    values[1, 1], values[2, 2], values[3, 3] = fill, 65534, 1
    array = create(tmp_path / "a", values, (24, 21, 6), fill, max_error=bound)
    for line in range(0, 24, 2):
        array[line : line + 2] = values[line : line + 2]
    read = zarr.open_array(tmp_path / "a")[:]
    assert bound / 3 < np.abs(read.astype(float) - values).max() <= bound
    np.testing.assert_array_equal(read == fill, values == fill)


def test_a_rate_with_the_bands_first(tmp_path, pines):
    values = pines[:64, :64, :50].transpose(2, 0, 1)
    array = create(tmp_path / "a", values, values.shape, rate=1, axes="bands,lines,samples")
    array[:] = values
    stream = (tmp_path / "a/c/0/0/0").read_bytes()
    assert 8 * len(stream) <= values.size
    np.testing.assert_array_equal(array[:], decode(stream).transpose(2, 0, 1))
    assert np.std(array[:] - values.astype(float)) < 0.02 * values.mean()


def test_a_rate_leaves_room_for_a_sliver_at_the_edge(pines):
    array = create({}, values := pines[:33, :33, :50], (32, 32, 50), rate=1)
    array[:] = values
    assert np.abs(array[32, 32] - values[32, 32].astype(float)).max() < 100


@pytest.mark.parametrize(
    "wrong", [{"maxerror": 1}, {"rate": 1, "snr": 40}, {"rate": "low"}, {"effort": "some"}]
)
def test_a_wrong_configuration_is_refused_at_once(cube, wrong):
    with pytest.raises(OptionError):
        create({}, cube, **wrong)


def test_so_is_a_type_that_cannot_be_coded(cube):
    with pytest.raises(InputError, match="int64"):
        create({}, cube.astype("i8"))


def test_the_example_of_the_manual(tmp_path, monkeypatch, cube):
    page = (Path(__file__).parents[2] / "docs" / "zarr.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(page.split("```")[1].removeprefix("python"), {"cube": cube})
    assert np.abs(zarr.open_array("pines.zarr")[:].astype(int) - cube).max() == 4
