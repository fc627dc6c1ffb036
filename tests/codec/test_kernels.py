"""The encoder's kernels against numpy. The decoder's meet the reference decoder in test_golden.py."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from cubelink.common.codec.blocks import Fold, groups_of
from cubelink.common.codec.coefficients import Levels
from cubelink.common.codec.entropy import Words
from cubelink.common.codec.grid import Grid
from cubelink.common.codec.marks import survey_strip
from cubelink.common.codec.model import shipped_model
from cubelink.common.codec.residual import samples_checksum
from cubelink.common.codec.verbatim import Verbatim
from cubelink.common.codec.workspace import Workspace
from cubelink.common.container.models import DEFAULT, RAW_BANDS
from cubelink.common.cube.interleave import AXES, empty_cube
from cubelink.common.kernels import quantisers
from cubelink.common.kernels.integers import pack_integers, unpack_integers
from cubelink.common.kernels.observations import MEANS, NEXT_STATES, Coding
from cubelink.common.kernels.pattern import NO_PATTERN
from cubelink.common.kernels.products import orthonormalise
from cubelink.common.kernels.projection import fill_holes, project
from cubelink.common.kernels.repeats import ABOVE, LEFT, find_repeats
from cubelink.common.kernels.spectral import NO_MENDING, Forward, analyse
from cubelink.common.kernels.statistics import gather_runs
from cubelink.onboard.encoder.inference import Inference
from cubelink.onboard.encoder.klt import Klt

from . import reference, reference_bodies, reference_entropy, reference_groups


@pytest.fixture
def random():
    return np.random.default_rng(5)


def laid_out(cube, interleave):
    copy = empty_cube(cube.shape, cube.dtype, interleave)
    copy[:] = cube
    return copy


def observations_of(random, spreads):
    values = Workspace().components(len(spreads))[: len(spreads)]
    values[:] = random.laplace(size=values.shape) * np.reshape(spreads, (-1, 1, 1))
    return values


@pytest.mark.parametrize("interleave", AXES)
@pytest.mark.parametrize(("dtype", "gain"), [("<u2", 1), (">u2", 1), ("<u2", 6), ("<f4", 1)])
def test_analyse_is_a_product_with_the_centred_pixels(pines, interleave, dtype, gain):
    strip, space = laid_out((pines[:37, :40, :41] * gain).astype(dtype), interleave), Workspace()
    strip[5, 5] = 65535 * (np.arange(41) % 2) if gain > 1 else strip[5, 5]  # too much for int16
    pixels = strip.reshape(-1, 41).astype(float)
    mean, vectors = pixels.mean(0).astype("f4"), np.linalg.eigh(np.cov(pixels.T))[1][:, :-21:-1]
    groups, components = groups_of((37, 40), Fold.BOTH), space.components(20)
    grid = Grid(0, 0, 0, 65535)
    source, forward = (
        (grid.samples(strip, False), groups.places(strip)[0]),
        Forward.of(vectors, mean, np.ones(41), grid.bias),
    )
    missed = np.empty((256, 16), "f4")
    ranges = np.empty((2, 16), "f4")
    power = analyse(
        *source, forward, NO_PATTERN, NO_MENDING, *space.for_analysis(41), components, missed, ranges
    )
    expected, numbers = (pixels - mean) @ vectors, groups.pixels[0].reshape(256, 16)
    misses = components[:20, :256] - np.where(numbers < 0, 0, expected.T[:, numbers])
    assert (np.abs(misses) <= 3e-5 * np.linalg.norm(pixels - mean, axis=1)[numbers]).all()
    centred, kept = (np.square(own).sum() for own in (pixels - mean, expected))
    assert power == pytest.approx(np.square(pixels).sum(), 1e-6)
    assert missed.sum() == pytest.approx(centred - kept, abs=2e-6 * centred)
    assert (ranges[0].min(), ranges[1].max()) == (strip.min(), strip.max()) or dtype == "<f4"


@pytest.mark.parametrize("name", [DEFAULT, RAW_BANDS])
@pytest.mark.parametrize("count", [1, 4])
def test_project_is_a_product_with_u_and_its_transpose_undoes_it(random, name, count):
    model, values = shipped_model(name), observations_of(random, [100] * count)
    before, (forward, backward) = values[:, :256].copy(), model.projections(256)
    project(forward, values, Workspace().spare)
    np.testing.assert_allclose(values[:, :256], model.matrix @ before, atol=2e-3)
    project(backward, values, Workspace().spare)
    np.testing.assert_allclose(values[:, :256], before, atol=4e-3)


def test_a_hole_gets_the_mean_of_the_smallest_square_with_a_pixel(random):
    present = random.random((16, 16, 16)) < np.linspace(0, 1, 16) ** 3
    values = observations_of(random, [10])
    values[0, :256] *= present.reshape(256, 16)
    given = values[0, :256].reshape(16, 16, 16).copy()
    expected = given.copy()
    for (line, column, lane), side in itertools.product(np.argwhere(~present), (16, 8, 4, 2)):
        square = *(slice(at // side * side, at // side * side + side) for at in (line, column)), lane
        if present[square].any():
            expected[line, column, lane] = given[square][present[square]].mean()
    fill_holes(np.where(present, 0, -1), values, Workspace().spare)
    np.testing.assert_allclose(values[0, :256].reshape(16, 16, 16), expected, atol=1e-4)


def test_quantise_and_coarsen_describe_their_levels(random):
    values, model = observations_of(random, [300, 4, 0.01]), shipped_model(DEFAULT)
    fine, coarse = (Levels(np.array([1, 2, 3]), model, Workspace()) for _ in range(2))
    fine.quantise(Coding(16, 256, False), 2.0, values)
    coarse.coarsen(Coding(16, 256, False), 14.0, values, Coding(16, 256, False, 3, 7, 2), fine)
    sizes = np.floor(np.abs(values[:, :256]) / 2 + np.float32(quantisers.ROUNDING)).astype(int)
    for levels, step, own in (fine, 2, sizes), (coarse, 14, (sizes + 2) // 7):
        np.testing.assert_array_equal(levels.values, np.sign(values[:, :256]) * own)
        assert list(levels.sides[:, 1] % 8) == [1, 2, 3] and levels.sides[2, 0] == 0
        np.testing.assert_allclose(MEANS[levels.sides[:2, 0]], own[:2, 1:].mean((1, 2)), 0.07)
        rebuilt = np.sign(levels.values) * (own + (levels.sides[:, 1, None, None] // 8 - 16.0) / 32) * step
        np.testing.assert_allclose(
            levels.errors[:, 1], np.square(rebuilt - values[:, :256]).sum((1, 2)), 1e-4
        )


def test_the_trellis_finds_the_path_of_least_error_where_bits_hardly_differ(random):
    values, levels = (
        observations_of(random, [3000]),
        Levels(np.array([3]), shipped_model(DEFAULT), Workspace()),
    )
    levels.quantise(Coding(16, 256, True), 1.0, values)
    least = found = 0
    for wanted, chosen in zip(np.abs(values[0, :256]).T, np.abs(levels.values[0]).T, strict=True):
        totals, state = {0: 0.0}, 0
        for value, level in zip(wanted.tolist(), chosen, strict=True):
            found, state = (
                found + (value - level + state % 2 / 2 * (level > 0)) ** 2,
                NEXT_STATES[state][level % 2],
            )
            before, totals = totals, {}
            for (old, total), size in itertools.product(
                before.items(), range(max(int(value) - 1, 0), int(value) + 3)
            ):
                new, miss = NEXT_STATES[old][size % 2], value - size + old % 2 / 2 * (size > 0)
                totals[new] = min(totals.get(new, np.inf), total + miss**2)
        least += min(totals.values())
    assert least <= found * 1.0001 < least * 1.04  # bits still count for a little
    assert least < 256 * 16 / 12 * 10**-0.08  # 0.8 dB better than rounding


def test_written_levels_read_back_naively_in_the_bits_that_were_counted(random):
    values, model, space = observations_of(random, [1e7, 900, 3, 0.3]), shipped_model(DEFAULT), Workspace()
    values[3, 77] *= 1e8
    levels, coding, words = Levels(np.arange(4), model, space), Coding(16, 256, False), Words()
    levels.quantise(coding, 1.0, values)
    bits = levels.bits(coding).sum()
    words.prepend(levels.write(coding, levels), space)
    reader = reference_entropy.Words(data := b"".join(words.pieces()))
    basis = SimpleNamespace(trellis=False, kept=256, quantisers=[None])
    tables = reference_bodies.read_model(model.packed)
    read, _ = reference_groups.read_levels(
        reader, levels.sides.tolist(), tables, basis, 0, np.ones(16, bool), None
    )
    reader.close()
    np.testing.assert_array_equal(read, levels.values)
    assert len(data) - 96 == pytest.approx(bits / 8, rel=0.002)


@pytest.mark.parametrize("size", [0, 1, 30, 2**40 - 1])
def test_integers_come_back(random, size):
    numbers = np.rint(random.laplace(size=500) * size).clip(-size, size).astype(np.int64)
    data = pack_integers(numbers)
    np.testing.assert_array_equal(unpack_integers(data, 500), numbers)
    np.testing.assert_array_equal(reference_entropy.integers(data, 500), numbers)


def test_orthonormalise_is_qr_and_drops_a_dependent_column(random):
    columns = random.normal(size=(30, 12))
    columns[:, -1] = columns[:, 0] - columns[:, 4]
    q, r = np.linalg.qr(columns[:, :-1])
    orthonormalise(columns, np.empty(12))
    np.testing.assert_allclose(columns, np.pad(q * np.sign(r.diagonal()), ((0, 0), (0, 1))), atol=1e-12)


@pytest.mark.parametrize("interleave", AXES)
class TestOnEachLayout:
    def test_pixels_are_gathered(self, random, cube, interleave):
        lines, samples = (random.integers(size, size=(3, 16)) for size in cube.shape[:2])
        gather_runs(laid_out(cube, interleave), lines, samples, pixels := np.empty((3, 16, 6), cube.dtype))
        np.testing.assert_array_equal(pixels, cube[lines, samples])

    def test_repeats_are_found_among_the_pixels_that_are_there(self, random, interleave):
        strip, absent = random.integers(2, size=(9, 11, 2), dtype="u2"), random.random((9, 11)) < 0.2
        find_repeats(laid_out(strip, interleave), absent, repeats := np.zeros((9, 11), "u1"))
        expected = np.zeros_like(repeats)
        expected[1:][(strip[1:] == strip[:-1]).all(2) & ~absent[:-1]] = ABOVE
        expected[:, 1:][(strip[:, 1:] == strip[:, :-1]).all(2) & ~absent[:, :-1]] = LEFT
        np.testing.assert_array_equal(repeats, expected * ~absent)

    def test_the_checksum_is_the_same_and_sees_two_samples_swapped(self, cube, interleave):
        strip = laid_out(cube, interleave)
        assert samples_checksum(strip, strip.dtype) == reference.checksum(cube)
        strip[3, 4, [1, 2]] = strip[3, 4, [2, 1]]
        assert samples_checksum(strip, strip.dtype) != reference.checksum(cube)

    @pytest.mark.parametrize("shape", [(1, 1, 3), (7, 9, 5)])
    def test_no_data_is_marked_left_out_and_carried(self, random, interleave, shape):
        strip = laid_out(random.choice(np.float32([1, -2, 30, -9999, np.nan, np.inf]), shape), interleave)
        strip[0, 0, :2], valid = (5, -9999), lambda: np.isin(strip, [1, -2, 30, 5])
        verbatim, extent, power = survey_strip(strip, np.float32(-9999), -1e6, 1e6)
        assert (
            extent == (strip[valid()].min(), strip[valid()].max())
            and power == np.square(strip[valid()]).sum()
        )
        packed, mask = verbatim.packed, ~valid()
        Verbatim.unpack(packed, shape, strip.dtype).apply(target := np.zeros_like(strip))
        np.testing.assert_array_equal(target, np.where(mask, strip, 0))
        np.testing.assert_array_equal(reference.read_verbatim(packed, shape, strip.dtype)[1], strip[mask])


def test_missing_bands_get_their_conditional_mean(pines, random):
    pixels = pines[::4, ::4, ::10].reshape(-1, 20).astype(float)
    mean, covariance, missing = pixels.mean(0), np.cov(pixels.T), random.random((300, 20)) < 0.2
    missing[30:] = np.arange(20) >= 8  # so many that they share one solve
    inferred = Inference(Klt.of(mean, covariance)).infer(pixels[:300], missing, np.arange(300))
    for own, pixel, gone in zip(inferred, pixels, missing, strict=False):
        weights = np.linalg.solve(covariance[~gone][:, ~gone], (pixel - mean)[~gone])
        np.testing.assert_allclose(own, mean + covariance[:, ~gone] @ weights, atol=1)
