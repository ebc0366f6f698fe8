"""Composition, closure, hierarchies and perturbation beside scikit-fuzzy, SciPy and fastcluster."""

import numpy as np
from scipy.cluster.hierarchy import cophenet, linkage
from scipy.spatial.distance import pdist, squareform
from sklearn.datasets import make_blobs

from benchmarks.harness import Comparison, Figure, peak_megabytes, peer, seconds
from sfumato import EquivalenceClustering, PerturbationClustering, relations


def warm_seconds(job):
    job()
    return seconds(job)


def random_similarity(rng, n):
    return squareform(rng.random(n * (n - 1) // 2)) + np.eye(n)


def compositions(rng):
    skfuzzy = peer("skfuzzy")
    for n, operator, name, target in [
        (10, "max-min", "maxmin_composition", None),
        (1000, "max-min", "maxmin_composition", 50),
        (1000, "max-product", "maxprod_composition", 50),
    ]:
        R, S = rng.random((2, n, n))
        ours = warm_seconds(lambda R=R, S=S, operator=operator: relations.compose(R, S, operator))
        peers = {}
        if skfuzzy:
            peers["scikit-fuzzy"] = seconds(
                lambda R=R, S=S, name=name: getattr(skfuzzy, name)(R, S)
            )
        yield Comparison(f"{operator} composition, {n:,} x {n:,}", ours, peers, target)


def closures(rng):
    X = rng.normal(size=(5000, 16))

    def with_scipy():
        distances = pdist(X)
        return squareform(1 - distances / distances.max())

    ours = warm_seconds(lambda: relations.similarity(X))
    yield Comparison("Euclidean similarity of 5,000 x 16", ours, {"SciPy": seconds(with_scipy)})
    R = relations.similarity(X)
    # SciPy is handed its own condensed form, and is not asked for a square result.
    distances = squareform(1 - R)
    yield Comparison(
        "closure of a 5,000 x 5,000 similarity",
        warm_seconds(lambda: relations.transitive_closure(R)),
        {"SciPy linkage + cophenet": seconds(lambda: cophenet(linkage(distances, "single")))},
        3,
    )
    directed = rng.random((2000, 2000))
    ours = warm_seconds(lambda: relations.transitive_closure(directed))
    yield Figure("closure of an asymmetric 2,000 x 2,000 relation", ours, "s")


def hierarchy(case, X, target=None):
    fastcluster = peer("fastcluster")
    peers = {"fastcluster": seconds(lambda: fastcluster.linkage_vector(X))} if fastcluster else {}
    ours = warm_seconds(lambda: EquivalenceClustering().fit(X))
    return Comparison(f"hierarchy of {len(X):,} x {X.shape[1]}, {case}", ours, peers, target)


def hierarchies(rng):
    X = rng.random((50_000, 16))
    yield hierarchy("uniform", X, 3)
    yield hierarchy("30 blobs", make_blobs(20_000, 2, centers=30, random_state=0)[0])
    yield hierarchy("normal", rng.normal(size=(5000, 256)))
    peaks = {}
    for method in relations.SIMILARITIES:
        model = EquivalenceClustering(method).fit(X[:1000])
        peaks[method] = peak_megabytes(lambda model=model: model.fit(X))
    yield Figure("its peak memory at 50,000 x 16, Euclidean", peaks["euclidean"], "MB", at_most=300)
    yield Figure("the highest peak of any similarity", max(peaks.values()), "MB", at_most=300)


def perturbations(rng):
    model = PerturbationClustering("precomputed")
    small = random_similarity(rng, 14)
    yield Figure("exact perturbation of 14 objects", seconds(lambda: model.fit(small)), "s")
    matrices = [random_similarity(rng, 200) for _ in range(5)]
    ours = warm_seconds(lambda: model.fit(matrices[0]))
    yield Figure("perturbation of a random 200 x 200 matrix", ours, "s", at_most=10)
    ratios = []
    for R in matrices:
        distances = squareform(1 - R)
        average = ((cophenet(linkage(distances, "average")) - distances) ** 2).sum()
        ratios.append(model.fit(R).distortion(R) / average)
    yield Figure("its error over average linkage's, worst of 5", max(ratios), at_most=0.9999)


def run():
    rng = np.random.default_rng(0)
    for part in (compositions, closures, hierarchies, perturbations):
        yield from part(rng)
