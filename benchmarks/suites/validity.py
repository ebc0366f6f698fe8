"""Validity indices and the choice of a count, beside fuzzy-c-means, and their accuracy."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_iris, make_blobs

from benchmarks.harness import Comparison, Figure, peak_megabytes, peer, seconds, shared_folder
from sfumato import FuzzyCMeans, select_n_clusters, validity

peer_validation = peer("fcmeans.validation")

BENCHMARK_SETS = ["s1", "s2", "s3", "s4", "a1", "a3", "unbalance", "d31", "r15"]
SEEDS = range(3)
CLOUDS = [
    lambda rng, shape: rng.normal(size=shape),
    lambda rng, shape: rng.normal(size=shape) @ rng.normal(size=(shape[1],) * 2),
    lambda rng, shape: rng.random(shape),
    lambda rng, shape: rng.lognormal(size=shape),
]


def _select(X, candidates=range(2, 12), seed=0):
    return select_n_clusters(FuzzyCMeans(random_state=seed), X, candidates)


def _peer_select(X, candidates=range(2, 12)):
    return peer_validation.select_n_clusters(X, candidates, random_state=0)[0]


def _fitted_blobs(n_rows, n_features):
    X = make_blobs(n_rows, n_features, centers=8, random_state=0)[0]
    return FuzzyCMeans(8, m=2, random_state=0).fit(X), X


def _compare(case, ours, theirs):
    ours()
    peers = {"fuzzy-c-means": seconds(theirs, 0.5)} if peer_validation else {}
    return Comparison(case, seconds(ours, 0.5), peers)


def _index(name, model, X):
    return _compare(
        f"{name}, {len(X):,} x {X.shape[1]}, 8 clusters",
        lambda: getattr(validity, name)(model, X),
        lambda: getattr(peer_validation, name)(X, model.memberships_, model.cluster_centers_, 2),
    )


def _speed():
    model, X = _fitted_blobs(80_000, 20)
    for name in ("xie_beni", "fukuyama_sugeno", "davies_bouldin"):
        yield _index(name, model, X)
    validity.scores(model, X)
    memory = peak_megabytes(lambda: validity.scores(model, X))
    yield Figure("scores, 80,000 x 20: memory", memory, "MB", at_most=300)
    yield _index("fuzzy_silhouette", *_fitted_blobs(5000, 20))
    iris, X = load_iris().data, X[:20_000]
    for case, rows in [("iris", iris), ("20,000 x 20", X)]:
        yield _compare(
            f"select_n_clusters over 2..11, {case}",
            lambda rows=rows: _select(rows),
            lambda rows=rows: _peer_select(rows),
        )

    def judge(model, X):
        return validity.structure(model, X), validity.scores(model, X)

    whole = seconds(lambda: judge(_select(iris).estimator, iris))
    yield Figure("selection, structure and scores, iris", whole, "s", at_most=0.2)
    model, X = _fitted_blobs(1_000_000, 10)
    yield Figure(
        "structure and scores, 1,000,000 x 10", seconds(lambda: judge(model, X)), "s", at_most=1
    )
    yield Figure("select_n_clusters over 2..11, 1,000,000 x 10", seconds(lambda: _select(X)), "s")


def _benchmark_sets(folder):
    right = clear = 0
    for name in BENCHMARK_SETS:
        table = pd.read_csv(folder / "data" / f"{name}.csv")
        X, true = table.drop(columns="label").to_numpy(float), table["label"].nunique()
        for seed in SEEDS:
            found = _select(X, range(2, true + 9), seed)
            right += found.n_clusters == true
            clear += validity.structure(found.estimator, X, random_state=seed).clear
    runs = len(BENCHMARK_SETS) * len(SEEDS)
    case = f"of {runs} runs on the 9 benchmark sets"
    yield Figure(f"true count from 2..(true + 8), {case}", right, at_least=runs)
    yield Figure(f"clear structure, {case}", clear, at_least=runs)


def _generated(runs=100):
    rng, right, plain_right, clear = np.random.default_rng(2024), 0, 0, 0
    for run in range(runs):
        n_rows, n_features = rng.choice([100, 300, 600]), rng.choice([1, 2, 3, 5, 10, 25])
        true = int(rng.integers(2, 7))
        steps = np.abs(rng.normal(size=(true, n_features)))
        steps *= rng.uniform(6, 9, (true, 1)) / np.linalg.norm(steps, axis=1, keepdims=True)
        X = make_blobs(n_rows, centers=steps.cumsum(axis=0), random_state=run)[0]
        found = _select(X)
        right += found.n_clusters == true
        plain_right += max(found.scores, key=lambda c: found.scores[c]["calinski_harabasz"]) == true
        X = CLOUDS[run % len(CLOUDS)](rng, X.shape)
        clear += validity.structure(FuzzyCMeans(true, random_state=run).fit(X), X).clear
    yield Figure(f"true count, of {runs} chains of blobs in 1 to 25 features", right)
    yield Figure("the same by Calinski-Harabasz alone", plain_right)
    yield Figure(f"clear structure, of {runs} single clouds", clear, at_most=runs / 100)


def run():
    yield from _speed()
    yield from _generated()
    if folder := shared_folder():
        yield from _benchmark_sets(folder)
