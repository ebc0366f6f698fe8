"""Fuzzy ART's search and learning, with the lanes across categories.

`templates` holds one category to a column, and its last row holds their sums. Its width is a
multiple of the lanes, and columns that are not in use are minus infinity, which matches nothing.
"""

import numpy as np

from sfumato._kernels.compile import helper, kernel
from sfumato._kernels.simd import (
    filled,
    item,
    lane_count,
    load,
    maximum,
    minimum,
    select,
    store,
    total,
)
from sfumato._types import Array


@helper
def _search(
    points: Array,
    row: int,
    templates: Array,
    count: int,
    alpha: float,
    least: float,
    tie: float,
    work: Array,
) -> int:
    """The category that resonates first, or -1. `work` gets the overlaps, then the choices."""
    d, lanes = points.shape[1], lane_count(templates)
    best = filled(templates, -1.0)
    for column in range(0, count, lanes):
        low = high = filled(templates, 0.0)
        for f in range(d):
            x = item(points, row, f)
            low += minimum(load(templates, f, column), x)
            high += minimum(load(templates, d + f, column), 1 - x)
        overlap = low + high
        store(work, 0, column, overlap)
        choice = select(overlap >= least, overlap / (load(templates, 2 * d, column) + alpha), -1.0)
        store(work, 1, column, choice)
        best = maximum(choice, best)
    store(work, 2, 0, best)
    top = -1.0
    for lane in range(min(lanes, count)):
        top = max(top, item(work, 2, lane))
    if top < 0:
        return -1
    column = 0
    while not total(select(load(work, 1, column) >= top - tie, filled(work, 1.0), 0.0)):
        column += lanes
    while item(work, 1, column) < top - tie:
        column += 1
    return column


@kernel
def learn(
    points: Array,
    rates: Array,
    first: int,
    templates: Array,
    count: int,
    alpha: float,
    least: float,
    tie: float,
    overlaps: Array,
) -> tuple[int, int]:
    """Present the rows from `first` on, until they end or `templates` is full.

    Writes each row's overlap with its category. Returns the next row and the category count.
    """
    d = points.shape[1]
    work = np.empty((3, templates.shape[1]))
    for row in range(first, len(points)):
        if count == templates.shape[1]:
            return row, count
        winner, rate = _search(points, row, templates, count, alpha, least, tie, work), rates[row]
        is_new = winner < 0
        overlaps[row] = d if is_new else work[0, winner]
        if is_new:
            winner, count = count, count + 1
        size = 0.0
        for f in range(2 * d):
            x = item(points, row, f) if f < d else 1 - item(points, row, f - d)
            weight = x if is_new else item(templates, f, winner)
            if x < weight:
                weight = x + (1 - rate) * (weight - x)
            templates[f, winner] = weight
            size += weight
        templates[2 * d, winner] = size
    return len(points), count


@kernel
def recall(
    points: Array,
    templates: Array,
    count: int,
    alpha: float,
    least: float,
    tie: float,
    labels: Array,
    overlaps: Array,
    memberships: Array,
) -> None:
    """Write what `art.recall` returns. `memberships` may have no rows."""
    work = np.empty((3, templates.shape[1]))
    for row in range(len(points)):
        winner = _search(points, row, templates, count, alpha, least, tie, work)
        labels[row] = label = work[0, :count].argmax() if winner < 0 else winner
        overlaps[row] = work[0, label]
        if len(memberships):
            whole, top = 0.0, work[1, label]
            for k in range(count):
                choice = max(item(work, 1, k), 0.0)
                work[1, k] = choice = top if choice >= top - tie and top > 0 else choice
                whole += choice
            if whole == 0:
                work[1, label] = whole = 1.0
            for k in range(count):
                memberships[row, k] = item(work, 1, k) / whole
