"""Segmentation beside scikit-fuzzy on the same pixels."""

import time

import numpy as np

from benchmarks.harness import Comparison, Figure, peer, seconds
from sfumato.image import segment

# The settings of scikit-fuzzy's own tutorial, which are looser than ours.
STOPPING = "scikit-fuzzy stops at error=0.005"


def objective(pixels, centers):
    """At m = 2, with the best memberships for these centres."""
    total, centers = 0.0, centers.reshape(len(centers), 1, -1)
    for part in np.array_split(pixels, len(pixels) // 100_000 + 1):
        distances = ((part - centers) ** 2).sum(axis=-1) + 1e-300
        total += (1 / (1 / distances).sum(axis=0)).sum()
    return total


def run_peer(pixels, n_classes):
    """scikit-fuzzy's time by its name, and its centres; nothing if it is not installed."""
    if not (skfuzzy := peer("skfuzzy")):
        return {}, None
    start = time.perf_counter()
    centers, *_, n_iter, _ = skfuzzy.cmeans(
        pixels.T.astype(float), n_classes, 2, 0.005, 1000, seed=0
    )
    return {f"scikit-fuzzy ({n_iter} iterations)": time.perf_counter() - start}, centers


def compare(name, image, n_classes, target=None):
    """Plain and default segmentation, each from the image to labels and memberships."""

    def ours(**settings):
        return segment(image, n_classes, channel_axis=-1 if image.ndim == 3 else None, **settings)

    pixels, found = image.reshape(image.shape[0] * image.shape[1], -1), ours(spatial=False).centers
    plain, default = seconds(lambda: ours(spatial=False)), seconds(ours)
    peers, centers = run_peer(pixels, n_classes)
    case = f"{name}, {n_classes} classes"
    yield Comparison(f"{case}, spatial=False; {STOPPING}", plain, peers, target)
    yield Comparison(f"{case}, default settings", default, peers, 1)
    if peers:
        ratio = objective(pixels, found) / objective(pixels, centers)
        yield Figure(f"{case}: objective over scikit-fuzzy's", ratio, at_most=1.01)
