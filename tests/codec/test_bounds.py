"""The promises of each mode, on seeded cubes of every shape, type and layout."""

import os
import re

import numpy as np
import pytest

from cubelink.common import OptionError
from cubelink.common.cube.nodata import is_measured
from cubelink.ground import Stream, decode
from cubelink.onboard import encode

DTYPES = ("u1", "<u2", ">i2", ">i4", "<f4", ">f4", "<f8")
if "CUBELINK_SEEDS" in os.environ:  # each type takes a quarter of a minute to compile
    DTYPES += ("i1", "<u4")
SEEDS = range(int(os.environ.get("CUBELINK_SEEDS", 8)))


def random_cube(dtype, seed):
    """Gives the cube and its no-data value."""
    random, dtype = np.random.default_rng([seed, DTYPES.index(dtype)]), np.dtype(dtype)
    shape = [
        random.choice(sizes) for sizes in ([1, 2, 15, 16, 33, 70], [1, 3, 16, 17, 50], [1, 2, 7, 16, 37])
    ]
    info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    walk = random.normal(size=shape).cumsum(0).cumsum(1) / 30 + random.normal(size=shape).cumsum(2) / 5
    size = 10.0 ** random.integers(-12, 12) if dtype.kind == "f" else info.max * 10 ** random.uniform(-3, 0)
    cube = {
        0: lambda: np.frombuffer(random.bytes(walk.size * dtype.itemsize), dtype).reshape(shape),
        1: lambda: random.choice(np.array([info.min, info.max, 0, 1], dtype), shape),
        2: lambda: np.full(shape, random.choice(np.array([info.min, info.max, 0, 7], dtype))),
        3: lambda: np.rint(walk * 100).clip(info.min, info.max),
        4: lambda: (walk.repeat(2, 1)[:, : shape[1]] * size).clip(info.min, info.max),
        5: lambda: np.where(random.random(shape) < 0.002, info.max / 8, np.abs(walk) * 10),
    }.get(
        random.integers(9), lambda: ((walk + random.choice([0, 3, 1000]) / 4) * size).clip(info.min, info.max)
    )()
    cube, nodata = cube.astype(dtype), None
    if random.random() < 0.3:
        cube[..., random.integers(shape[2])] = cube.flat[0]
    if random.random() < 0.4:
        nodata = float(random.choice([cube.flat[-1], 0, info.max, info.min]))
        where = [(shape[0], 1, 1), (*shape[:2], 1), (1, 1, shape[2]), shape]
        for fill in [nodata, np.nan, -np.inf, -0.0][: 4 if dtype.kind == "f" else 1]:
            cube[np.broadcast_to(random.random(where[random.integers(4)]) < 0.15, shape)] = fill
    axes = random.permutation(3)
    cube = np.ascontiguousarray(cube.transpose(axes)).transpose(np.argsort(axes))
    return (cube[::-1] if random.random() < 0.1 else cube), nodata


def valid_errors(cube, rebuilt, nodata, keeps_wild=True):
    """Checks the no-data, and gives the other samples with their errors."""
    assert (rebuilt.shape, rebuilt.dtype) == (cube.shape, cube.dtype)
    with np.errstate(invalid="ignore"):
        values, back = cube.astype(np.float64), rebuilt.astype(np.float64)
        special = ~(np.abs(values) < (2.0**122 if cube.itemsize == 4 else 2.0**400)) | (values == nodata)
    special |= keeps_wild & ~is_measured(cube, nodata)
    assert cube[special].tobytes() == rebuilt[special].tobytes()
    assert np.isfinite(back[~special]).all() and not (back[~special] == nodata).any()
    assert special.all() or values[~special].min() <= back[~special].min() or not keeps_wild
    assert special.all() or values[~special].max() >= back[~special].max() or not keeps_wild
    return np.where(special, 0, values), np.where(special, 0, back) - np.where(special, 0, values)


def snr_of(values, errors):
    return 10 * np.log10(np.square(values).sum() / np.square(errors).sum()) if errors.any() else np.inf


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dtype", DTYPES)
class TestAnyCube:
    def test_lossless_keeps_every_bit(self, dtype, seed):
        cube, nodata = random_cube(dtype, seed)
        data = encode(cube, nodata=nodata, effort=("fast", "best")[seed % 2])
        assert decode(data).tobytes() == cube.tobytes()
        valid_errors(cube, decode(data, preview=True), nodata)

    def test_the_maximum_error_holds(self, dtype, seed):
        cube, nodata = random_cube(dtype, seed)
        random = np.random.default_rng(seed)
        typical = np.median(np.abs(valid_errors(cube, cube, nodata)[0])) + 1e-30
        bounds = random.choice(
            [0, 0.5, 1, 4, typical / 1e7, typical / 100, 1e300], cube.shape[2] if seed % 3 == 0 else 1
        )
        data = encode(cube, max_error=bounds, nodata=nodata, effort=("fast", "best")[seed % 2])
        assert (np.abs(valid_errors(cube, decode(data), nodata)[1]) <= bounds).all()

    def test_the_snr_is_reached_and_stated(self, dtype, seed):
        cube, nodata = random_cube(dtype, seed)
        target = np.random.default_rng(seed).choice([0.5, 10, 30, 45, 70, 130, 400])
        data = encode(cube, snr=target, nodata=nodata, effort=("fast", "best")[seed % 2])
        reached = snr_of(*valid_errors(cube, decode(data), nodata))
        assert reached >= target - 0.05
        assert (Stream(data).summary().snr or np.inf) == pytest.approx(reached, abs=0.1) or reached < 0.1

    def test_the_rate_is_kept_or_the_smallest_is_named(self, dtype, seed):
        cube, nodata = random_cube(dtype, seed)
        rate = np.random.default_rng(seed).choice([0.01, 0.3, 1, 4, 12, 40])
        try:
            data = encode(cube, rate=rate, nodata=nodata, effort=("fast", "best")[seed % 2])
        except OptionError as error:
            smallest = float(re.search(r"smallest rate that works is (\S+)", str(error))[1])
            assert smallest > rate
            data, rate = encode(cube, rate=smallest, nodata=nodata), smallest
        assert 8 * len(data) <= rate * cube.size
        valid_errors(cube, decode(data), nodata, keeps_wild=False)

    def test_the_papers_scheme_keeps_no_data(self, dtype, seed):
        cube, nodata = random_cube(dtype, seed)
        data = encode(cube, sampling_rate=(0.001, 0.1, 0.5, 1)[seed % 4], nodata=nodata)
        values, errors = valid_errors(cube, decode(data), nodata)
        if seed % 4 == 3 and errors.size:
            # The step bounds no single sample: a faint spike spreads over observations that all round to 0.
            unit = max(np.abs(values).max() * 1e-3, 1)
            assert np.square(errors / unit).mean() <= 0.25
