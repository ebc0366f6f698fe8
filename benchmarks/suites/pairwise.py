"""Whole fits of the kernel, relational, medoid and ART methods, beside their closest peers.

Every program runs to its own default tolerance. The peers' kernel method keeps its centres in the
input space, which is cheaper and cannot separate rings.
"""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles
from sklearn.metrics import adjusted_rand_score

from benchmarks.harness import Comparison, Figure, peak_megabytes, peer, seconds
from sfumato import (
    FuzzyART,
    FuzzyCMeans,
    FuzzyCMedoids,
    KernelFuzzyCMeans,
    RelationalFuzzyCMeans,
    select_n_clusters,
)

TARGET = 2


def blobs(n_rows, n_features, n_clusters):
    return make_blobs(n_rows, n_features, centers=n_clusters, cluster_std=2.0, random_state=0)[0]


def our_time(estimator, X):
    estimator.fit(X)
    return seconds(partial(estimator.fit, X), 0.4)


def peer_time(fit):
    """The mean over seeds, since a peer's iteration count depends on its random start."""
    times = []
    while len(times) < 5 and sum(times) < 1.5:
        times.append(seconds(partial(fit, len(times)), 0.05))
    return float(np.mean(times))


def fcmeans_time(name, X, n_clusters, **parameters):
    if not (fcmeans := peer("fcmeans")):
        return {}
    model = partial(getattr(fcmeans, name), n_clusters=n_clusters, **parameters)
    return {"fuzzy-c-means": peer_time(lambda seed: model(random_state=seed).fit(X))}


def title(method, X, n_clusters):
    return f"{method}, {len(X):,} x {X.shape[1]}, {n_clusters} clusters"


def kernel():
    for n_rows in (400, 100_000):
        X, y = make_circles(n_rows, factor=0.3, noise=0.05, random_state=0)
        model = KernelFuzzyCMeans(2, random_state=0)
        ours = our_time(model, X)
        yield Comparison(title("Kernel, rings", X, 2), ours, fcmeans_time("KFCM", X, 2), TARGET)
        agreement = adjusted_rand_score(y, model.labels_)
        yield Figure(f"Kernel, {n_rows:,} rows of rings: adjusted Rand", agreement, at_least=0.99)
    for shape in ((150, 4, 3), (5000, 8, 8), (100_000, 8, 8)):
        X, c = blobs(*shape), shape[2]
        model = KernelFuzzyCMeans(c, random_state=0)
        yield Comparison(
            title("Kernel", X, c), our_time(model, X), fcmeans_time("KFCM", X, c), TARGET
        )


def relational():
    tribble = peer("tribbleclustering")
    for shape in ((150, 4, 3), (1000, 8, 5), (5000, 8, 8)):
        X, c = blobs(*shape), shape[2]
        D, peers = cdist(X, X, "sqeuclidean"), {}
        if tribble:
            fit = partial(tribble.relational_fuzzy_c_means, D, c)
            peers["tribble-clustering"] = peer_time(lambda seed, fit=fit: fit(random_state=seed))
        model = RelationalFuzzyCMeans(c, metric="precomputed", random_state=0)
        yield Comparison(title("Relational", D, c), our_time(model, D), peers, TARGET)


def medoids():
    # The peer squares its distance, so its default is our "sqeuclidean".
    for shape in ((150, 4, 3), (2000, 8, 5), (200_000, 8, 8)):
        X, c = blobs(*shape), shape[2]
        peers = fcmeans_time("FCMedoids", X, c)
        for metric in ("sqeuclidean", "euclidean"):
            model = FuzzyCMedoids(c, metric=metric, random_state=0)
            yield Comparison(title(f"Medoids, {metric}", X, c), our_time(model, X), peers, TARGET)
    yield Figure(title("Medoids, memory", X, c), peak_megabytes(partial(model.fit, X)), "MB")
    X = blobs(2000, 8, 5)
    ours = our_time(FuzzyCMedoids(5, metric="cosine", random_state=0), X)
    peers = fcmeans_time("FCMedoids", X, 5, distance="cosine")
    yield Comparison(title("Medoids, cosine", X, 5), ours, peers, TARGET)


def art():
    for n_rows, n_features, c in ((150, 4, 3), (50_000, 8, 8)):
        X, y = make_blobs(n_rows, n_features, centers=c, cluster_std=2.0, random_state=0)
        model, means = FuzzyART(), FuzzyCMeans(c, random_state=0)
        choosing = {"our select_n_clusters": seconds(partial(select_n_clusters, means, X), 0.4, 2)}
        yield Comparison(title("ART, finding its count", X, c), our_time(model, X), choosing)
        yield Figure(title("ART, adjusted Rand", X, c), adjusted_rand_score(y, model.labels_))
        given = our_time(FuzzyART(0.5), X)
        yield Comparison(title("ART, vigilance 0.5", X, c), given, {"our FCM": our_time(means, X)})


def run():
    for cases in (kernel, relational, medoids, art):
        yield from cases()
