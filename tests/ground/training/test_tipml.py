from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from cubelink.common.cube.scene import Scene
from cubelink.ground.training.dataset import Region, band_examples, vectors_of
from cubelink.ground.training.tipml import IMPROVED, PRINTED, theta, tipml
from cubelink.ground.training.transform import dct, principal

QUICK = replace(IMPROVED, sparsity=32, rounds=25, batch=512)


@pytest.mark.parametrize("t", [0, 3, 7])
def test_theta_is_the_product_of_equation_11(t):
    def q(i, r):
        matrix = np.eye(8)
        matrix[0, i - 1], matrix[i - 1, i - 1] = r, 1 - r
        return matrix

    factors = [q(i, 0.3 if i > 8 - t else 0) for i in range(1, 9)]
    np.testing.assert_allclose(theta(8, t, 0.3), reduce(np.matmul, factors))


def test_theta_leans_each_atom_to_the_first_as_in_equations_12_and_13():
    atoms = dct(16).T
    leaning = atoms @ theta(256, 255, 0.3)
    np.testing.assert_allclose(leaning[:, 0], atoms[:, 0])
    np.testing.assert_allclose(leaning[:, 1:], 0.3 * atoms[:, :1] + 0.7 * atoms[:, 1:], atol=1e-15)


def test_codes_stay_sparse_as_in_equations_14_to_17_whose_first_sign_is_misprinted():
    atoms, alpha, r = dct(16).T, np.zeros(256), 0.3
    alpha[[3, 40, 41, 200]] = 1.5, -2, 4, 0.25
    leaning, beta = atoms @ theta(256, 255, r), alpha / (1 - r)
    beta[0] = r * alpha.sum() / (1 - r)
    assert np.abs(leaning @ beta - atoms @ alpha).max() > 0.1
    beta[0] = -beta[0]
    np.testing.assert_allclose(leaning @ beta, atoms @ alpha, atol=1e-12)


@pytest.fixture(scope="module")
def vectors(pines):
    return vectors_of(band_examples([Region.of(Scene(pines[:64]))], np.random.default_rng(0), 1200))


@pytest.fixture(scope="module")
def psnr(pines):
    held = pines[64:144, :144].astype(float).reshape(5, 16, 9, 16, 200).transpose(4, 0, 2, 1, 3)
    held = held.reshape(200, 45, 256)
    return lambda rows: np.mean(10 * np.log10(65535**2 / np.square(held - held @ rows.T @ rows).mean((1, 2))))


@threadpool_limits.wrap(limits=1)
def test_ours_matches_pca_from_either_start_and_beats_the_printed_form(vectors, psnr):
    def trained(recipe, start=None, data=vectors):
        rows = tipml(data, 26, np.random.default_rng(0), recipe, start).rows
        np.testing.assert_allclose(rows @ rows.T, np.eye(256), atol=1e-9)
        return psnr(rows[:26])

    noise, ours = np.linalg.qr(np.random.default_rng(1).normal(size=(256, 256)))[0], trained(QUICK)
    assert ours >= 60.3
    assert abs(ours - psnr(principal(vectors)[:26])) < 0.1
    assert trained(replace(QUICK, rounds=0), noise) < ours - 10
    assert trained(QUICK, noise) > ours - 0.5
    assert trained(replace(PRINTED, rounds=5), data=vectors[:, ::10]) < ours - 1


@threadpool_limits.wrap(limits=1)
def test_the_energy_share_ends_the_loop(vectors):
    def shares(recipe):
        return tipml(vectors[:, :500], 26, np.random.default_rng(0), recipe).shares

    enough = shares(replace(PRINTED, threshold=0.4))
    assert max(enough[:-1]) <= 0.4 < enough[-1]
    assert len(shares(replace(PRINTED, threshold=1, rounds=2))) == 3
    assert len(shares(replace(QUICK, tolerance=1, batch=64))) == 11


@threadpool_limits.wrap(limits=1)
def test_the_printed_form_starts_from_equal_singular_values_and_its_atoms_collapse(vectors):
    def values(rounds):
        recipe = replace(PRINTED, rounds=rounds, threshold=1)
        return tipml(vectors[:, ::20], 26, np.random.default_rng(0), recipe).values

    assert np.isclose(values(0), 0.7).sum() == 254
    assert (values(20) < 0.01).sum() > 128
