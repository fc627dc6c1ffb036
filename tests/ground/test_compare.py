import io
import math
import tracemalloc

import numpy as np
import pytest

from cubelink.common import InputError
from cubelink.common.cube.fields import VALID_RANGE
from cubelink.common.cube.scene import Scene
from cubelink.ground import decode
from cubelink.ground.compare import compare
from cubelink.onboard import encode


def test_figures_match_their_definitions(pines):
    original = (pines[:20] * 3).astype("i2")
    rebuilt = original + np.random.default_rng(0).integers(-40, 41, original.shape, "i2")
    x, y = original.astype(float), rebuilt.astype(float)
    squares = (x - y) ** 2
    angles = np.arccos((x * y).sum(2) / np.linalg.norm(x, axis=2) / np.linalg.norm(y, axis=2))
    result = compare(original, rebuilt)
    assert result.snr == pytest.approx(10 * np.log10((x**2).mean() / squares.mean()))
    assert result.rmse == pytest.approx(np.sqrt(squares.mean()))
    assert result.psnr_by_band == pytest.approx(10 * np.log10(65535**2 / squares.mean((0, 1))))
    assert (result.mean_angle, result.max_angle) == pytest.approx((angles.mean(), angles.max()))
    assert (result.max_error, result.compared, result.identical) == (40, x.size, False)


def test_the_full_range_does_not_wrap():
    low, high = np.full((1, 1, 2), -32768, "i2"), np.full((1, 1, 2), 32767, "i2")
    result = compare(low, high)
    assert (result.max_error, result.max_angle) == (65535, pytest.approx(math.pi))


def test_nodata_is_left_out_and_counted():
    original = np.array([[[3, -9999, np.nan], [4, 5, np.inf]]], "f4")
    rebuilt = np.array([[[3, -9999, np.nan], [3, -9999, np.inf]]], "f4")
    result = compare(original, rebuilt, nodata=-9999)
    assert (result.compared, result.nodata_changed, result.max_error) == (2, 1, 1)
    assert result.snr == pytest.approx(10 * math.log10(25))
    assert math.isnan(result.psnr_by_band[2])
    assert compare(original, original, nodata=-9999).identical


@pytest.mark.parametrize("fill", [-3.4e38, 9.96921e36, -9999, 1e6])
def test_an_undeclared_fill_counts_in_no_snr(pines, fill):
    original = (pines[:60] / 1e4).astype("f4")
    rebuilt = original + np.random.default_rng(0).normal(0, 0.01, original.shape).astype("f4")
    original[:20] = rebuilt[:20] = fill
    result, clean = compare(original, rebuilt), compare(original[20:], rebuilt[20:])
    assert (result.snr, result.peak, result.mean_angle) == pytest.approx(
        (clean.snr, clean.peak, clean.mean_angle)
    )
    assert (result.compared, result.lost, result.wild_changed) == (clean.compared, 0, 0)


def test_a_change_to_or_from_a_wild_sample_is_reported(cube):
    tame = (cube / 1e4).astype("f4")
    wild = tame.copy()
    wild[3, 4, 5] = 1e8
    result = compare(wild, tame)
    assert (result.wild, result.wild_changed, result.rmse, result.identical) == (1, 1, 0, False)
    assert result.max_error == compare(tame, wild).max_error == pytest.approx(1e8)
    assert compare(tame, wild).snr < 0


def test_each_cube_has_its_own_nodata(cube):
    original, rebuilt = cube.astype("i2"), cube.astype("i2")
    original[0], rebuilt[0], rebuilt[30:40], rebuilt[50, 2, 1] = -9999, -1, -1, -1
    result = compare(Scene(original, nodata=-9999), Scene(rebuilt, nodata=-1))
    assert (result.max_error, result.lost, result.lost_lines) == (0, 10 * 21 * 6 + 1, [(30, 40), (50, 51)])


def test_flags_outside_the_valid_range_are_no_data(cube):
    flagged = cube.astype("i2")
    flagged[:3] = 32001
    scene = Scene(flagged, {VALID_RANGE: "{0, 32000}"}, nodata=-1)
    result = compare(scene, np.where(flagged > 32000, -1, flagged))
    assert (result.max_error, result.lost, result.nodata_changed) == (0, 0, flagged[:3].size)


def test_a_stream_compares_as_its_cube(tmp_path, make_envi, cube):
    data = encode(cube, max_error=9)
    (tmp_path / "a.clk").write_bytes(data)
    assert compare(make_envi(cube), tmp_path / "a.clk").snr == pytest.approx(compare(cube, decode(data)).snr)
    assert compare(cube, io.BytesIO(data)).max_error == 9


def test_a_masked_stream_is_also_measured_outside_its_mask(cube):
    mask = np.indices(cube.shape[:2])[0] < 30
    result = compare(cube, data := encode(cube, max_error=3, mask=mask))
    outside, expected = result.outside_mask, compare(cube[30:], decode(data)[30:])
    assert (outside.masked, outside.max_error, outside.snr) == (630, 3, pytest.approx(expected.snr))
    assert result.max_error > 3


def test_shapes_must_match(cube):
    with pytest.raises(InputError, match="70 x 21 x 6 against 69 x 21 x 6"):
        compare(cube, cube[1:])


def test_memory_does_not_grow_with_the_lines(pines):
    long = np.broadcast_to(pines[:1], (1000, 145, 200))
    tracemalloc.start()
    try:
        assert compare(long, long).identical
        assert tracemalloc.get_traced_memory()[1] < long.nbytes / 8
    finally:
        tracemalloc.stop()
