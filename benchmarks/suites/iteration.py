"""Time per iteration of Euclidean fuzzy c-means, beside every installed peer."""

from benchmarks.fcm_peers import blobs, our_iteration, peer_iterations
from benchmarks.harness import Comparison

TARGETS = {
    (1_000_000, 3, 8): {2: 35, 1.7: 20},
    (200_000, 16, 16): {2: 15, 1.7: 11},
    (50_000, 128, 32): {2: 2.5, 1.7: 2.2},
}


def run():
    for (n, d, c), targets in TARGETS.items():
        X, centers = blobs(n, d, c)
        for m, target in targets.items():
            ours, peers = our_iteration(X, centers, m), peer_iterations(X, centers, m)
            yield Comparison(f"{n:,} x {d}, {c} clusters, m={m}", ours, peers, target)
