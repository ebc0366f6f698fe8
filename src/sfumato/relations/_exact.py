"""The nearest fuzzy equivalence of a small matrix, by dynamic programming over subsets.

A merge is best at the mean similarity across it, and a block with sum w and mean mu takes
w * mu off the squared error. A subset keeps the trees over it that no other beats in both root
level and gain; a split may use those whose root is at least as high as its own.
"""

from typing import NamedTuple

import numpy as np

from sfumato._types import Array
from sfumato.relations.chain import Chain

_TIE = 1e-12


class _Fronts(NamedTuple):
    """For each subset (a bit mask), its unbeaten trees by falling level and rising gain."""

    levels: Array
    gains: Array
    parts: Array

    def best_gain(self, subsets: Array, level: Array) -> Array:
        """The gain of each subset's best tree with a root at `level` or above."""
        best, floor = np.full(subsets.shape, -np.inf), level - _TIE
        for levels, gains in zip(self.levels, self.gains, strict=True):
            best = np.where(levels[subsets] >= floor, gains[subsets], best)
        return best


def exact_fit(R: Array) -> Chain:
    """The equivalence with the least squared error to R. It tries about 3^n / 2 splits."""
    n = len(R)
    members = (np.arange(1 << n)[:, None] >> np.arange(n)) & 1
    sizes = members.sum(axis=1)
    inside = np.einsum("si,si->s", members @ np.triu(R, 1).astype(np.float64), members)
    fronts = _Fronts(
        np.where(sizes == 1, np.inf, -np.inf)[None],
        np.zeros((1, 1 << n)),
        np.zeros((1, 1 << n), int),
    )
    for size in range(2, n + 1):
        subsets = np.flatnonzero(sizes == size)
        bits = 1 << np.nonzero(members[subsets])[1].reshape(-1, size)
        # Every split once: the first part holds the lowest member, and not all of the others.
        first = bits[:, :1]
        for k in range(1, size):
            first = np.hstack([first, first | bits[:, k : k + 1]])
        first = first[:, :-1]
        second = subsets[:, None] ^ first
        across = inside[subsets, None] - inside[first] - inside[second]
        level = across / (sizes[first] * sizes[second])
        gain = across * level + fronts.best_gain(first, level) + fronts.best_gain(second, level)
        fronts = _with_unbeaten(fronts, subsets, level, gain, first)
    order, links = _unfold(fronts, (1 << n) - 1, -1.0)
    return Chain(np.array(order), np.array(links))


def _with_unbeaten(
    fronts: _Fronts, subsets: Array, level: Array, gain: Array, part: Array
) -> _Fronts:
    falling = np.argsort(-level, axis=1)
    record = np.maximum.accumulate(np.take_along_axis(gain, falling, axis=1), axis=1)
    rows, places = np.nonzero(np.c_[record[:, 0] > -np.inf, record[:, 1:] > record[:, :-1]])
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    more = ((0, max(0, ranks.max() + 1 - len(fronts.levels))), (0, 0))
    fronts = _Fronts(
        np.pad(fronts.levels, more, constant_values=-np.inf),
        np.pad(fronts.gains, more),
        np.pad(fronts.parts, more),
    )
    for table, values in zip(fronts, (level, gain, part), strict=True):
        table[ranks, subsets[rows]] = values[rows, falling[rows, places]]
    return fronts


def _unfold(fronts: _Fronts, subset: int, floor: float) -> tuple[list[int], list[float]]:
    """The chain of the best tree over `subset` whose root is at `floor` or above."""
    if subset.bit_count() == 1:
        return [subset.bit_length() - 1], []
    rank = np.count_nonzero(fronts.levels[:, subset] >= floor - _TIE) - 1
    level, part = float(fronts.levels[rank, subset]), int(fronts.parts[rank, subset])
    first_order, first_links = _unfold(fronts, part, level)
    second_order, second_links = _unfold(fronts, subset ^ part, level)
    return first_order + second_order, [*first_links, level, *second_links]
