"""The GPU's agreement with the CPU, and its speed. The targets are for an H100 or H200."""

import sys
from functools import partial

import numpy as np

import sfumato
from benchmarks.fcm_peers import blobs, our_iteration
from benchmarks.harness import Comparison, Figure, peer, seconds_per_iteration

# An automatic m is chosen on a sample, which depends on the blocks and so on the device.
FAMILY = {
    "FuzzyCMeans": {"m": 1.7},
    "GustafsonKessel": {"m": 2},
    "GathGeva": {"m": 2},
    "PossibilisticCMeans": {"m": 2},
    "PossibilisticFuzzyCMeans": {"m": 2},
    "FuzzyKohonenNetwork": {"m_start": 2},
}
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}
CHECKED_ROWS = 2_000_000
# Rows and features, then the most milliseconds and the least speed-up that are wanted.
TIMED = [(100_000_000, 8, 4, 10), (100_000_000, 3, None, None), (10_000_000, 128, None, None)]


def agreement():
    for dtype, tolerance in TOLERANCES.items():
        X, centers = blobs(CHECKED_ROWS, 8, 4, np.dtype(dtype))
        for name, settings in FAMILY.items():
            # Two passes, as later ones are extrapolated, which magnifies rounding.
            build = partial(getattr(sfumato, name), 4, init=centers, max_iter=2, tol=0)
            cpu, gpu = (build(device=device, **settings).fit(X) for device in ("cpu", "cuda"))
            error = max(
                abs(gpu.cluster_centers_ - cpu.cluster_centers_).max() / X.std(),
                abs(gpu.memberships_ - cpu.memberships_).max(),
            )
            yield Figure(f"{name}, {dtype}: difference from the CPU", error, at_most=tolerance)


def plain_fit(cupy, X, centers, limit):
    """The textbook iteration at m = 2, as one would write it in CuPy."""
    centers, lengths = cupy.asarray(centers), (X * X).sum(axis=1, keepdims=True)
    for _ in range(limit):
        shares = 1 / cupy.fmax(lengths - 2 * (X @ centers.T) + (centers**2).sum(axis=1), 1e-12)
        pulls = (shares / shares.sum(axis=1, keepdims=True)) ** 2
        centers = pulls.T @ X / pulls.sum(axis=0)[:, None]
    cupy.asnumpy(centers)  # Waits for the device.
    return limit


def speed(cupy):
    for n_rows, n_features, most, speed_up in TIMED:
        X, centers = blobs(n_rows, n_features, 16, np.float32)
        X = cupy.asarray(X)
        ours = our_iteration(X, centers, 2, long=12, device="cuda", store_memberships=False)
        plain = seconds_per_iteration(partial(plain_fit, cupy, X, centers), 2, 12)
        case = f"{n_rows:,} x {n_features} float32, 16 clusters: iteration"
        yield Figure(case, ours * 1e3, "ms", at_most=most)
        yield Comparison(case, ours, {"plain CuPy": plain}, speed_up)


def run():
    cupy = peer("cupy")
    if cupy is None or not cupy.cuda.is_available():
        print("There is no CuPy or no GPU here, so nothing was measured.", file=sys.stderr)
        return
    yield from agreement()
    yield from speed(cupy)
