"""Narrow many brackets at once, down to the resolution of floating point.

Each round evaluates the function once, on a row of points for each bracket. That takes a sixth of
the calls of bisection, and calls, not points, are what costs time here.
"""

from collections.abc import Callable

import numpy as np

from sfumato._types import Array

_POINTS = 65
_ROUNDS = 10


def _spread(low: Array, high: Array) -> Array:
    return np.linspace(low, high, _POINTS, axis=1)


def flips(test: Callable[[Array], Array], grid: Array, outcome: Array) -> tuple[Array, Array]:
    """The points just before and after each change of `test`, given its `outcome` on `grid`."""
    cells = np.flatnonzero(outcome[:-1] != outcome[1:])
    low, high, rows = grid[cells], grid[cells + 1], np.arange(len(cells))
    for _ in range(_ROUNDS if len(cells) else 0):
        points = _spread(low, high)
        changed = test(points) != outcome[cells, None]
        after = changed[:, 1:].argmax(axis=1) + 1
        low, high = points[rows, after - 1], points[rows, after]
    return low, high


def turning_points(function: Callable[[Array], Array], grid: Array) -> Array:
    """The place of each peak and trough of `function` that shows on `grid`."""
    slope = np.sign(np.diff(function(grid)))
    turns = np.flatnonzero((slope[:-1] != 0) & (slope[:-1] != slope[1:]))
    low, high, rows = grid[turns], grid[turns + 2], np.arange(len(turns))
    found = low
    for _ in range(_ROUNDS if len(turns) else 0):
        points = _spread(low, high)
        best = (function(points) * slope[turns, None]).argmax(axis=1)
        found = points[rows, best]
        low = points[rows, np.maximum(best - 1, 0)]
        high = points[rows, np.minimum(best + 1, _POINTS - 1)]
    return found
