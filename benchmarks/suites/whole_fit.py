"""Whole default fits, start included, beside scikit-fuzzy run to convergence."""

import numpy as np
from skimage import data
from sklearn.datasets import load_iris

from benchmarks.fcm_peers import blobs
from benchmarks.harness import Comparison, Figure, peak_megabytes, peer, seconds
from sfumato import FuzzyCMeans

# The stopping rule of scikit-fuzzy's own example.
ERROR, MAX_ITER = 0.005, 1000


def beside_scikit_fuzzy(X, n_clusters):
    """Its time, and its objective."""
    skfuzzy, objectives = peer("skfuzzy"), []
    if skfuzzy is None:
        return {}, None

    def fit():
        objectives.append(skfuzzy.cmeans(X.T, n_clusters, 2, ERROR, MAX_ITER, seed=0)[4][-1])

    return {"scikit-fuzzy": seconds(fit)}, objectives[0]


def our_seconds(X, n_clusters, **parameters):
    model = FuzzyCMeans(n_clusters, random_state=0, **parameters).fit(X)
    return seconds(lambda: model.fit(X)), model


def run():
    for name in ("astronaut", "coffee", "chelsea"):
        pixels = getattr(data, name)().reshape(-1, 3).astype(float)
        peers, objective = beside_scikit_fuzzy(pixels, 8)
        ours, model = our_seconds(pixels, 8)
        yield Comparison(f"{name}, {len(pixels):,} pixels, 8 clusters", ours, peers, 100)
        if peers:
            ratio = model.objective_ / objective
            yield Figure(f"{name}: our objective over scikit-fuzzy's", ratio, at_most=1.01)

    iris = load_iris().data
    peers, _ = beside_scikit_fuzzy(iris, 3)
    yield Comparison("iris", our_seconds(iris, 3)[0], peers, 0.2)
    yield Comparison("iris from given centres", our_seconds(iris, 3, init=iris[::50])[0], peers, 1)

    X, _ = blobs(10_000_000, 8, 8)
    model = FuzzyCMeans(8, random_state=0)
    peak = peak_megabytes(lambda: model.fit(X))
    outputs = (model.memberships_.nbytes + model.labels_.nbytes) / 1e6
    yield Figure("10,000,000 x 8: heap beyond input and outputs", peak - outputs, "MB", at_most=200)
    yield Figure("10,000,000 x 8, 8 clusters", seconds(lambda: model.fit(X)), "s")
    yield Figure("10,000,000 x 8: transform", seconds(lambda: model.transform(X)), "s")
    yield Figure("10,000,000 x 8: predict", seconds(lambda: model.predict(X)), "s")
    single = X.astype(np.float32)
    model.fit(single[:100_000])
    yield Figure("10,000,000 x 8, 8 clusters, float32", seconds(lambda: model.fit(single)), "s")
