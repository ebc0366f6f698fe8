"""The formulas of the indices, on passes that they share."""

import math
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from sfumato._methods.geometry import Euclidean, Sums
from sfumato._methods.mahalanobis import Mahalanobis
from sfumato._types import Array
from sfumato.validity._estimate import estimated
from sfumato.validity._partition import Partition, UndefinedIndexError
from sfumato.validity._silhouette import pairwise_silhouette
from sfumato.validity._tasks import Totals, fuzzy_scatters, label_errors, totals_and_sums

SILHOUETTE_ROWS = 5_000
_PRIOR_ROWS = 3


class _Crisp(NamedTuple):
    """For each label that has rows: their weight, mean, and distances from it."""

    sizes: Array
    means: Array
    squares: Array
    lengths: Array


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator) / float(denominator) if denominator else math.inf


class Measures:
    """Each index as a method. A pass is made when an index first needs it."""

    def __init__(self, partition: Partition, silhouette_rows: int = SILHOUETTE_ROWS) -> None:
        self.partition, self.silhouette_rows = partition, silhouette_rows
        self.ruler = partition.space.geometry

    def _need(self, *, clusters: int = 2, coordinates: bool = True) -> None:
        if self.partition.n_clusters < clusters:
            raise UndefinedIndexError("it needs at least 2 clusters")
        if coordinates and self.partition.dissimilarities is not None:
            raise UndefinedIndexError(
                "it needs coordinates, and the model has only dissimilarities"
            )

    @cached_property
    def _first_pass(self) -> tuple[Totals, Sums]:
        prepared, count = self.ruler.prepare(self.partition.centers), len(Totals._fields)
        found = self.partition.sum(partial(totals_and_sums, self.ruler, prepared, self.partition.m))
        if not found[0]:
            raise ValueError("No row of X belongs to a cluster: each is noise or has no values.")
        return Totals(*found[:count]), found[count:]

    @property
    def _totals(self) -> Totals:
        return self._first_pass[0]

    @cached_property
    def _crisp(self) -> _Crisp:
        self._need()
        ruler, sums = self.ruler, self._first_pass[1]
        used, means = sums[0] > 0, ruler.update(sums, self.partition.centers)
        if used.sum() < 2:
            raise UndefinedIndexError("all rows have the same label")
        squares, lengths = self.partition.sum(partial(label_errors, ruler, ruler.prepare(means)))
        return _Crisp(sums[0][used], means[used], squares[used], lengths[used])

    def _from_mean(self, centers: Array) -> Array:
        """Squared distances from the mean of the rows that have a cluster."""
        pooled = tuple(sums.sum(axis=0, keepdims=True) for sums in self._first_pass[1])
        mean = self.ruler.update(pooled, self.partition.space.mean)
        return np.asarray(np.square(self.ruler.positions(centers - mean)).sum(axis=1))

    @cached_property
    def _squared_gap(self) -> float:
        self._need()
        return float(pdist(self.ruler.positions(self.partition.centers), "sqeuclidean").min())

    def smallest_gap(self) -> float:
        return math.sqrt(self.ruler.to_user(self._squared_gap))

    def partition_coefficient(self) -> float:
        return self._totals.squares / self._totals.weight

    def partition_entropy(self) -> float:
        return abs(self._totals.entropy / self._totals.weight)

    def modified_partition_coefficient(self) -> float:
        self._need(coordinates=False)
        c = self.partition.n_clusters
        return 1 - c / (c - 1) * (1 - self.partition_coefficient())

    def xie_beni(self) -> float:
        return _ratio(self._totals.error / self._totals.weight, self._squared_gap)

    def fukuyama_sugeno(self) -> float:
        self._need(clusters=1)
        between = float(self._totals.mass @ self._from_mean(self.partition.centers))
        return float(self.ruler.to_user(self._totals.error - between) * self.partition.weight_unit)

    def kwon(self) -> float:
        self._need()
        error = self._totals.squared_error * self.partition.weight_unit
        return _ratio(error + self._from_mean(self.partition.centers).mean(), self._squared_gap)

    def fuzzy_hypervolume(self) -> float:
        self._need(clusters=1)
        if type(self.ruler) not in (Euclidean, Mahalanobis) or self.ruler.gaps:
            raise UndefinedIndexError(
                "it needs dense, complete rows of numbers, and not directions"
            )
        centers = self.partition.centers

        mass, scatters = self.partition.sum(partial(fuzzy_scatters, self.ruler.ops, centers))
        scatters = scatters + np.tril(scatters, -1).swapaxes(1, 2)
        signs, logs = np.linalg.slogdet(scatters[mass > 0] / mass[mass > 0, None, None])
        logs = logs[signs > 0] / 2 - centers.shape[1] * math.log(self.ruler.frame.scale)
        with np.errstate(over="ignore"):
            return float(np.exp(logs).sum())

    def fuzzy_silhouette(self) -> float:
        self._need(coordinates=False)
        sample = self.partition.sample(self.silhouette_rows)
        return estimated(pairwise_silhouette(self.partition, sample), sample.size)

    def simplified_fuzzy_silhouette(self) -> float:
        self._need()
        return self._totals.led_width / self._totals.lead if self._totals.lead else 0.0

    @property
    def _between(self) -> float:
        return float(self._crisp.sizes @ self._from_mean(self._crisp.means))

    def variance(self) -> float:
        """Of the rows that have a cluster, in working units."""
        return float((self._between + self._crisp.squares.sum()) / self._crisp.sizes.sum())

    def unexplained(self) -> float:
        """The share of that variance which lies within the labels."""
        return _ratio(self._crisp.squares.sum() / self._crisp.sizes.sum(), self.variance())

    def calinski_harabasz(self) -> float:
        crisp, between = self._crisp, self._between
        n, c = crisp.sizes.sum() * self.partition.weight_unit, len(crisp.sizes)
        if n <= c:  # Such weights are shares, not counts.
            n = self.partition.source.n_rows
        if n <= c:
            raise UndefinedIndexError("it needs more rows than clusters")
        return _ratio(between * (n - c), crisp.squares.sum() * (c - 1))

    def davies_bouldin(self) -> float:
        return self._overlap(self._crisp.lengths / self._crisp.sizes)

    def steady_davies_bouldin(self, n_rows: int) -> float:
        """With spreads drawn towards the common one, so that a pair of rows does not look tight."""
        crisp = self._crisp
        rows = n_rows / crisp.sizes.sum()
        lengths, freedom = crisp.lengths * rows, (crisp.sizes * rows - 1).clip(0, None)
        common = lengths.sum() / max(freedom.sum(), 1)
        return self._overlap((lengths + _PRIOR_ROWS * common) / (freedom + _PRIOR_ROWS))

    def _overlap(self, spreads: Array) -> float:
        gaps = squareform(pdist(self.ruler.positions(self._crisp.means)))
        overlaps = np.full(gaps.shape, math.inf)
        np.divide(spreads[:, None] + spreads, gaps, out=overlaps, where=gaps > 0)
        np.fill_diagonal(overlaps, 0)
        return float(overlaps.max(axis=1).mean())
