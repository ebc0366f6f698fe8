"""Measures of clusters that are not round, and so explain little variance."""

import numpy as np
from scipy.spatial import KDTree

from sfumato._types import Array

NEIGHBOUR_ROWS = 1000


def log_likelihood_ratio(points: Array, weights: Array, labels: Array) -> float:
    """The mean for a row: a Gaussian for each label, against a single Gaussian."""
    shares = weights / weights.sum()
    points = points - shares @ points
    spans = np.ptp(points, axis=0)
    points = points[:, spans > 0] / spans[spans > 0]
    variances, axes = np.linalg.eigh((points.T * shares) @ points)
    kept = variances > 1e-10 * variances[-1]
    points, d = points @ (axes[:, kept] / np.sqrt(variances[kept])), int(kept.sum())
    masses, scatters = [], []
    for label in np.unique(labels):
        rows, own = points[labels == label], shares[labels == label]
        rows = rows - np.average(rows, axis=0, weights=own)
        masses.append(own.sum())
        scatters.append((rows.T * own) @ rows)
    # A few rows' worth of the common shape keeps a small or flat cluster from looking certain.
    mass, prior = np.array(masses), (d + 1) / len(labels)
    common = sum(scatters) + 1e-6 * np.eye(d)
    logs = np.linalg.slogdet((scatters + prior * common) / (mass + prior)[:, None, None])[1]
    return float(mass @ (np.log(mass) - logs / 2))


def leak(points: Array, labels: Array) -> float:
    """The largest share, in any cluster, of near neighbours that belong to another cluster."""
    count = min(max(len(points) // 50, 5), len(points) - 1)
    neighbours = KDTree(points).query(points, range(2, count + 2))[1]
    foreign = (labels[neighbours] != labels[:, None]).mean(axis=1)
    return float((np.bincount(labels, foreign) / np.bincount(labels).clip(1, None)).max())
