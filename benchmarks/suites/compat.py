"""Whole calls of `sfumato.compat` beside the same calls of scikit-fuzzy."""

from functools import partial

import numpy as np
from sklearn.datasets import load_iris

from benchmarks.fcm_peers import blobs
from benchmarks.harness import Comparison, Figure, peer, seconds
from sfumato import compat


def _compare(case, function, *arguments, target=None):
    results, times = {}, {}
    getattr(compat, function)(*arguments, seed=0)
    for library in filter(None, (compat, peer("skfuzzy"))):
        call = partial(getattr(library, function), *arguments, seed=0)
        times[library] = seconds(lambda c=call, key=library: results.update({key: c()}), 0.5)
    ours, mine = times.pop(compat), results.pop(compat)
    peers = dict(zip(["scikit-fuzzy"], times.values(), strict=False))
    yield Comparison(f"{case} ({mine[-2]} iterations)", ours, peers, target)
    if target == 10:
        for theirs in results.values():
            gaps = (abs(a - b) / np.fmax(abs(b), 1) for a, b in zip(mine, theirs, strict=True))
            yield Figure("  largest difference in any output", max(map(np.max, gaps)), at_most=1e-8)


def run():
    iris = load_iris().data.T
    yield from _compare("cmeans, iris, 3 clusters", "cmeans", iris, 3, 2, 0.005, 1000, target=1)
    yield from _compare("cmeans, iris, m = 1.7", "cmeans", iris, 3, 1.7, 0.005, 1000, target=1)
    centers = compat.cmeans(iris, 3, 2, 0.005, 1000, seed=0)[0]
    arguments = iris, centers, 2, 0.005, 1000
    yield from _compare("cmeans_predict, iris", "cmeans_predict", *arguments, target=1)
    medium = blobs(5000, 8, 5)[0].T
    yield from _compare("cmeans, 5,000 x 8, 5", "cmeans", medium, 5, 2, 0.005, 1000, target=1)
    for c, m, maxiter in ((4, 2, 1000), (16, 2, 30), (8, 1.7, 30)):
        large, centers = blobs(200_000, 16, c)
        case = f"cmeans, 200,000 x 16, {c} clusters, m = {m}"
        yield from _compare(case, "cmeans", large.T, c, m, 0.005, maxiter, target=10)
    case = "200,000 x 16, 8 clusters"
    yield from _compare(f"cmeans, {case}, cut short", "cmeans", large.T, 8, 2, 0.005, 6)
    yield from _compare(f"cmeans, {case}, cityblock", "cmeans", large.T, 8, 2, 0, 10, "cityblock")
    arguments = large.T, centers, 2, 0.005, 1000
    yield from _compare(f"cmeans_predict, {case}", "cmeans_predict", *arguments)
