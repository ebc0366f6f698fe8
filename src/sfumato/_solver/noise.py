"""What a fit with a noise cluster needs of its start."""

import numpy as np

from sfumato._methods.space import Space
from sfumato._types import Array

_DENSE_SHARE = 0.8
_NEIGHBOURS = 10
_LANDMARKS = 512
_MEDIANS_TO_NOISE = 3


def _weighted_quantile(values: Array, weights: Array, share: float) -> float:
    return float(np.quantile(values, share, weights=weights, method="inverted_cdf"))


def densest_rows(sample: Space, n_clusters: int, rng: np.random.Generator) -> Space:
    """The rows with the closest neighbours. Left in, outliers would each attract a centre."""
    rows, weights = sample.block.values, sample.block.weights
    assert weights is not None
    count = min(len(weights), max(_LANDMARKS, 16 * n_clusters))
    landmarks = rng.permutation(len(weights))[:count]
    rank = min(_NEIGHBOURS, count // (4 * n_clusters) + 1, count - 1)
    closest = np.empty((0, len(weights)))
    for first in range(0, count, 64):
        distances = sample.distances(sample.centers_at(rows[landmarks[first : first + 64]]))
        closest = np.partition(np.vstack([closest, distances]), rank, axis=0)[: rank + 1]
    # A row that stands for many equal ones is as dense as can be.
    reach = np.where(weights >= weights.sum() * (rank + 1) / count, 0, closest[rank])
    kept = np.flatnonzero(reach <= _weighted_quantile(reach, weights, _DENSE_SHARE))
    return sample.on(rows[kept], weights[kept]) if len(kept) >= n_clusters else sample


def noise_distance(sample: Space, state: Array) -> float:
    """Three times the median length from a row to its nearest centre, as a working distance."""
    found = sample.nearest(state)
    off_center = (
        found.distance > (8 * np.finfo(sample.geometry.ops.dtype).eps) ** sample.geometry.power
    )
    if not off_center.any():
        return float((sample.radius or 1) ** sample.geometry.power)
    median = _weighted_quantile(found.distance[off_center], found.weight[off_center], 0.5)
    return float(median * _MEDIANS_TO_NOISE**sample.geometry.power)
