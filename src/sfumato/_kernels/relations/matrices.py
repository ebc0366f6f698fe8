"""Single passes over a square matrix that is C-ordered and at least one `Lanes` wide."""

import numpy as np

from sfumato._kernels.compile import kernel
from sfumato._kernels.simd import (
    absolute,
    filled,
    lane_count,
    load,
    load_down,
    maximum,
    minimum,
    select,
    store,
)
from sfumato._types import Array


@kernel
def inspect_band(R: Array, start: int, stop: int) -> tuple[bool, float]:
    """Of ``R[start:stop, start:]`` and its mirror image: whether all entries are in [0, 1], and
    the largest difference between the two."""
    n, width = len(R), lane_count(R)
    lowest, asymmetry = filled(R, 0), filled(R, 0)
    for column in range(start, n, width):
        j = min(column, n - width)
        for i in range(start, stop):
            entry, mirror = load(R, i, j), load_down(R, j, i)
            asymmetry = maximum(absolute(entry - mirror), asymmetry)
            # NaN fails the comparison, as does anything above 1.
            entry, mirror = select(entry <= 1, entry, -1), select(mirror <= 1, mirror, -1)
            lowest = minimum(minimum(entry, mirror), lowest)
    results = np.empty((2, width), R.dtype)
    store(results, 0, 0, lowest)
    store(results, 1, 0, asymmetry)
    return results[0].min() >= 0, results[1].max()


@kernel
def prim(R: Array, order: Array, links: Array) -> None:
    """Write the objects in the order in which Prim's maximum tree takes them, and their weights."""
    n, width = len(R), lane_count(R)
    # Each object's strongest link to the tree. NaN marks those in it, and loses every comparison.
    best = np.full((1, n), -np.inf, R.dtype)
    winners = np.empty((2, width), R.dtype)
    newest = 0
    for step in range(n - 1):
        best[0, newest] = np.nan
        top, where = filled(R, -np.inf), filled(R, 0)
        for column in range(0, n, width):
            j = min(column, n - width)
            raised = maximum(load(R, newest, j), load(best, 0, j))
            store(best, 0, j, raised)
            where = select(raised > top, j, where)
            top = maximum(raised, top)
        store(winners, 0, 0, top)
        store(winners, 1, 0, where)
        links[step], newest = winners[0].max(), n
        for lane in range(width):
            if winners[0, lane] == links[step]:
                newest = min(newest, int(winners[1, lane]) + lane)
        order[step + 1] = newest


@kernel
def expand_chain(out: Array, own_positions: Array, positions: Array, links: Array) -> None:
    """Write the rows of a chain's matrix for the objects at `own_positions`."""
    n = len(positions)
    line = np.empty(n, out.dtype)
    for row in range(len(out)):
        position = own_positions[row]
        line[position] = 1
        for side, side_links in (
            (line[position + 1 :: 1], links[position::1]),
            (line[:position][::-1], links[:position][::-1]),
        ):
            weakest = line[position]
            for k in range(len(side)):
                if side_links[k] < weakest:
                    weakest = side_links[k]
                side[k] = weakest
        for j in range(n):
            out[row, j] = line[np.uint64(positions[j])]
