import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.metrics import rand_score

from sfumato.validity import Estimate, fuzzy_rand_index


def memberships(n_rows, n_clusters, seed):
    return np.random.default_rng(seed).dirichlet([0.3] * n_clusters, n_rows)


def test_against_the_definition():
    a, b = memberships(700, 3, 0), memberships(700, 5, 1)
    expected = 1 - abs(pdist(a, "cityblock") - pdist(b, "cityblock")).mean() / 2
    assert fuzzy_rand_index(a, b) == pytest.approx(expected)
    assert fuzzy_rand_index(a, a[:, ::-1]) == pytest.approx(1)


def test_crisp_partitions_give_the_rand_index():
    a, b = np.random.default_rng(0).integers(3, size=(2, 300))
    expected = pytest.approx(rand_score(a, b))
    assert fuzzy_rand_index(np.eye(3)[a], np.array(["x", "y", "z"])[b]) == expected
    assert fuzzy_rand_index(a, list(b)) == expected
    # Rows with no membership form the noise cluster.
    assert fuzzy_rand_index(np.eye(3)[a][:, :2], b) == expected


def test_many_rows_are_sampled():
    a, b = memberships(50_000, 3, 0), memberships(50_000, 3, 1)
    found = fuzzy_rand_index(a, b)
    assert isinstance(found, Estimate)
    assert found == pytest.approx(fuzzy_rand_index(a[:3000], b[:3000]), abs=0.01)


def test_bad_partitions():
    with pytest.raises(ValueError, match="got 3 and 2"):
        fuzzy_rand_index([0, 1, 1], [0, 1])
    with pytest.raises(ValueError, match=r"second\[1, 0\] must be a degree"):
        fuzzy_rand_index([0, 1], [[1, 0], [2, 0]])
