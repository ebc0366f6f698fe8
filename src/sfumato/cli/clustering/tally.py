"""Counts over all the rows' results, gathered in the pass that writes them."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from sfumato._types import Array
from sfumato.cli.clustering.job import Assigned, Clustering

DEFAULT_CORE = 0.5


class Tally:
    """Each cluster's size and core, and how its rows divide among the known classes.

    Attributes
    ----------
    core : float
        A row is in its cluster's core if its membership is above this.
    sizes, core_sizes, membership_sums : ndarray of shape (c,)
        Over the rows whose largest membership is in that cluster.
    n_noise : int
        Rows that were clustered, but belong to no cluster.
    """

    def __init__(self, result: Clustering) -> None:
        c = result.n_clusters
        self.core = DEFAULT_CORE if result.settings.core is None else result.settings.core
        self.sizes, self.core_sizes = np.zeros(c, int), np.zeros(c, int)
        self.membership_sums = np.zeros(c)
        self.n_noise = 0
        self._truth = result.data.truth
        self._pairs: Counter[tuple[str, int]] = Counter()

    def add(self, part: Assigned) -> None:
        c, placed = len(self.sizes), part.labels >= 0
        labels, largest = part.labels[placed], part.largest[placed]
        self.n_noise += int(part.clustered.sum() - placed.sum())
        self.sizes += np.bincount(labels, minlength=c)
        self.core_sizes += np.bincount(labels[largest > self.core], minlength=c)
        self.membership_sums += np.bincount(labels, largest, minlength=c)
        if self._truth is not None:
            classes = part.batch.cells[self._truth].cast(pl.String).str.strip_chars()
            known = pl.DataFrame({"class": classes, "cluster": part.labels}).filter(
                placed, ~pl.col("class").is_in(["", "NA", "NaN", "#N/A", "?"])
            )
            for name, cluster, count in known.group_by("class", "cluster").len().iter_rows():
                self._pairs[name, cluster] += count

    def agreement(self) -> dict[str, Any]:
        """The comparison with the known classes, over the clustered rows that have one."""
        from scipy.optimize import linear_sum_assignment

        if not self._pairs:
            raise ValueError(f"--truth: no clustered row has a class in {self._truth!r}")
        classes = sorted({name for name, _ in self._pairs})
        counts = np.array([[self._pairs[n, k] for k in range(len(self.sizes))] for n in classes])
        return {
            "column": self._truth,
            "n_rows": counts.sum(),
            "matched": counts[linear_sum_assignment(counts, maximize=True)].sum(),
            "adjusted_rand_index": _adjusted_rand_index(counts),
            "counts": dict(zip(classes, counts, strict=True)),
        }


def _adjusted_rand_index(counts: Array) -> float:
    """From the contingency table, because scikit-learn's needs all the labels in memory."""

    def pairs(sizes: Array) -> float:
        return float(np.sum(sizes * (sizes - 1.0)) / 2)

    by_class, by_cluster = pairs(counts.sum(axis=1)), pairs(counts.sum(axis=0))
    expected = by_class * by_cluster / max(pairs(counts.sum()), 1)
    best = (by_class + by_cluster) / 2
    return 1.0 if best == expected else (pairs(counts) - expected) / (best - expected)
