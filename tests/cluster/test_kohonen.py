"""The fuzzy Kohonen network."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import textbook_step
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from sfumato import FuzzyCMeans, FuzzyKohonenNetwork

IRIS = load_iris().data
START = IRIS[[0, 50, 100]]


@parametrize_with_checks([FuzzyKohonenNetwork(n_epochs=10)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("settings", [{}, {"m_start": 4, "m_end": 1.1, "max_iter": 100, "tol": 0}])
def test_known_answer_on_iris(settings):
    model = FuzzyKohonenNetwork(init=START, **settings).fit(IRIS)
    assert_allclose(model.cluster_centers_[0], [5.0060, 3.4277, 1.4625, 0.2463], atol=5e-5)
    assert (model.m_start_, model.m_) == (4, 1.1)


@pytest.mark.usefixtures("each_backend")
@pytest.mark.parametrize(("first", "last"), [(3, 1.5), (1.2, 2.5), (2, 1)])
def test_follows_the_schedule_step_for_step(first, last):
    centers, objectives = START, []
    for epoch in range(1, 7):
        objective, centers = textbook_step(IRIS, centers, first + epoch * (last - first) / 6)
        objectives.append(objective)
    model = FuzzyKohonenNetwork(m_start=first, m_end=last, init=START, max_iter=6, tol=0).fit(IRIS)
    assert_allclose(model.cluster_centers_, centers)
    assert_allclose(model.objective_history_, objectives)


def test_converges_only_after_the_schedule_and_then_to_c_means():
    assert FuzzyKohonenNetwork(n_epochs=40, tol=1).fit(IRIS).n_iter_ == 40
    model = FuzzyKohonenNetwork(m_end=1.5, n_epochs=5, init=START).fit(IRIS)
    fcm = FuzzyCMeans(m=1.5, init=START).fit(IRIS)
    assert_allclose(model.memberships_, fcm.memberships_, atol=1e-4)


def test_the_end_is_never_above_an_automatic_start():
    assert FuzzyKohonenNetwork(m_start=1.05).fit(IRIS).m_ == 1.05


@pytest.mark.parametrize("seed", range(5))
def test_does_not_collapse_on_digits(seed):
    X, y = load_digits(return_X_y=True)
    model = FuzzyKohonenNetwork(10, random_state=seed).fit(X)
    assert model.m_start_ < 1.5
    assert np.bincount(model.labels_, minlength=10).min() > 50
    assert adjusted_rand_score(y, model.labels_) > 0.6


@pytest.mark.parametrize(("name", "value"), [("m_start", 0.9), ("m_end", "mfuzz"), ("n_epochs", 0)])
def test_bad_parameters_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        FuzzyKohonenNetwork(**{name: value}).fit(IRIS)
