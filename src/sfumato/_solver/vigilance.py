"""Choosing Fuzzy ART's vigilance."""

import math

import numpy as np

from sfumato._methods.art import Learning, Network
from sfumato._solver.loop import solve
from sfumato._types import Array

# The largest mean side that a box may have is 1 - vigilance.
_SIDES = 0.9 * 0.85 ** np.arange(32)
_MOST_CATEGORIES = 200
_PASSES = 6


def _separation(points: Array, weights: Array, labels: Array) -> float:
    """Calinski and Harabasz's index."""
    mass = np.bincount(labels, weights)
    count = int(np.count_nonzero(mass))
    if count < 2:
        return 0.0
    centred = points - np.average(points, axis=0, weights=weights)
    sums = np.array([np.bincount(labels, column * weights) for column in centred.T])
    between = float((sums[:, mass > 0] ** 2 / mass[mass > 0]).sum())
    whole = float(np.einsum("rf,rf,r->", centred, centred, weights))
    within = max(whole - between, 1e-12 * whole)
    return between / (count - 1) / (within / max(len(points) - count, 1))


def choose_vigilance(points: Array, weights: Array, alpha: float, n_threads: int | None) -> float:
    """The vigilance whose clusters are best separated, of those that give few for the rows.

    It sees every row, because boxes grow with the rows and a sample's choice does not carry over.
    """
    # The index grows without bound as clusters shrink to single rows.
    most = max(min(2 * math.sqrt(len(points)), len(points) / 2, _MOST_CATEGORIES), 2)
    weights, best, chosen = weights / weights.max(), 0.0, 0.0
    for side in _SIDES:
        network = Network(round(1 - float(side), 3), alpha)
        solution = solve(
            Learning(network, points, weights, 1.0),
            np.empty((0, 2 * points.shape[1])),
            _PASSES,
            1e-9,
            watch=lambda now: len(now.state) > most,
        )
        templates = solution.state
        if len(templates) > most:
            break
        if not solution.converged:  # Boxes that creep on for many passes lie across the groups.
            chosen = chosen if best else network.vigilance
            continue
        labels = network.recall(points, templates, None, n_threads).labels
        if (separation := _separation(points, weights, labels)) > best:
            best, chosen = separation, network.vigilance
    return chosen
