"""The installed fuzzy c-means peers behind one signature, and data to time them on."""

import math

import numpy as np

from benchmarks.harness import peer, seconds_per_iteration
from sfumato import FuzzyCMeans


def blobs(n_rows, n_features, n_clusters, dtype=np.float64):
    """Rows, and centres to start from.

    The clusters are wide along two axes, so that fits converge slowly enough to be timed, while
    their centres stay apart with any number of features.
    """
    rng = np.random.default_rng(0)
    centers = rng.normal(size=(n_clusters, n_features)) * 2 / np.sqrt(n_features)
    side = n_clusters if n_features == 1 else math.ceil(math.sqrt(n_clusters))
    grid = np.column_stack(np.divmod(np.arange(n_clusters), side)[::-1])
    centers[:, :2] = 6 * grid[:, :n_features]
    X = rng.standard_normal((n_rows, n_features), dtype=dtype)
    X[:, 2:] *= 0.5 / np.sqrt(n_features)
    X[:, :2] *= 2
    X += centers.astype(dtype)[rng.integers(n_clusters, size=n_rows)]
    return X, centers + 0.5


def our_iteration(X, centers, m, estimator=FuzzyCMeans, long=42, **parameters):
    def fit(limit):
        settings = {"m": m, "init": centers, "max_iter": limit, "tol": 0, "accelerate": False}
        return estimator(len(centers), **settings, **parameters).fit(X).n_iter_

    return seconds_per_iteration(fit, 2, long)


def peer_fits(X, centers, m):
    """For each peer, a function that runs at most `limit` iterations and says how many it ran."""
    c, fits = len(centers), {}
    if skfuzzy := peer("skfuzzy"):
        fits["scikit-fuzzy"] = lambda limit: skfuzzy.cmeans(X.T, c, m, 0, limit, seed=0)[5]
    if ubukit := peer("ubukit"):
        fits["ubukit"] = lambda limit: (
            ubukit.fcm(X, c, m=m, init=centers, max_iter=limit, tol=0).n_iter
        )
    if tribble := peer("tribbleclustering.cfcm"):
        fits["tribble-clustering"] = lambda limit: tribble.fuzzy_c_means(
            X, c, m, max_iter=limit, initial_guess=centers
        )[2]
    if tribble_numpy := peer("tribbleclustering.fcm"):
        fits["tribble-clustering on NumPy"] = lambda limit: (
            tribble_numpy.fuzzy_c_means(X, c, m, max_iter=limit, initial_guess=centers).n_iter_
        )
    if fcmeans := peer("fcmeans"):

        def fit(limit):
            # It reports no count, and cannot reach its smallest tolerance in so few iterations.
            fcmeans.FCM(n_clusters=c, m=m, max_iter=limit, error=1e-9, random_state=0).fit(X)
            return limit

        fits["fuzzy-c-means"] = fit
    return fits


def peer_iterations(X, centers, m, long=7):
    fits = peer_fits(X, centers, m)
    return {name: seconds_per_iteration(fit, 1, long) for name, fit in fits.items()}
