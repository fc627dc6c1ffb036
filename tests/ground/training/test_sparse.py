import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

from cubelink.ground.training.sparse import pursue, update_atoms


@pytest.mark.parametrize(("rows", "sparsity"), [(26, 1), (26, 8), (128, 64), (256, 20)])
def test_omp_agrees_with_scikit_learn(rows, sparsity):
    random = np.random.default_rng(rows + sparsity)
    dictionary = random.normal(size=(rows, 256)) * random.uniform(0.1, 5, 256)
    vectors, lengths = random.normal(size=(20, rows)), np.linalg.norm(dictionary, axis=0)
    expected = orthogonal_mp(dictionary / lengths, vectors.T, n_nonzero_coefs=sparsity).T / lengths
    np.testing.assert_allclose(pursue(dictionary, vectors, sparsity), expected, atol=1e-9)


def test_omp_stops_at_empty_vectors_and_at_atoms_that_add_nothing():
    dictionary = np.zeros((8, 16))
    dictionary[0, :4], dictionary[1, 4] = 2, 1
    vectors = np.array([np.zeros(8), np.arange(1, 9)])
    codes = pursue(dictionary, vectors, 100)
    assert np.count_nonzero(codes, axis=1).tolist() == [0, 2]
    np.testing.assert_allclose(dictionary @ codes[1], [1, 2, 0, 0, 0, 0, 0, 0])


def test_ksvd_reaches_the_rank_one_svd_of_each_atom():
    random = np.random.default_rng(0)
    dictionary = random.normal(size=(32, 16))
    dictionary /= np.linalg.norm(dictionary, axis=0)
    codes = random.normal(size=(200, 16)) * (random.random((200, 16)) < 0.3)
    codes[:, 5] = 0
    vectors = codes @ dictionary.T + 0.1 * random.normal(size=(200, 32))
    atoms, weights = update_atoms(dictionary, codes, vectors, 10)
    for j in np.flatnonzero(codes.any(0)):
        users = codes[:, j] != 0
        codes[:, j] = 0
        left, values, right = np.linalg.svd(vectors[users] - codes[users] @ dictionary.T)
        sign = np.sign(right[0] @ dictionary[:, j])
        dictionary[:, j], codes[users, j] = sign * right[0], sign * values[0] * left[:, 0]
    np.testing.assert_allclose(atoms, dictionary, atol=1e-4)
    np.testing.assert_allclose(weights, codes, atol=1e-4)
