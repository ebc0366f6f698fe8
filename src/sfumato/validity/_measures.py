"""The formulas of the indices, on passes that they share."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist, squareform

from sfumato._methods.geometry import Sums
from sfumato._types import Array
from sfumato.validity._estimate import estimated
from sfumato.validity._partition import Assigned, Partition, UndefinedIndexError
from sfumato.validity._silhouette import leads, pairwise_silhouette, widths

SILHOUETTE_ROWS = 5_000
_PRIOR_ROWS = 3


class _Totals(NamedTuple):
    """Weighted sums over the rows; u is a membership and D a squared distance to a centre."""

    weight: float
    squares: float  # u^2
    entropy: float  # -u ln u
    error: float  # u^m D
    squared_error: float  # u^2 D
    mass: Array  # u^m, for each cluster
    lead: float  # the largest membership minus the second
    led_width: float  # that, times the silhouette from centres


class _Crisp(NamedTuple):
    """For each label that has rows: their weight, mean, and distances from it."""

    sizes: Array
    means: Array
    squares: Array
    lengths: Array


def _total(weights: Array, values: Array) -> float:
    return float((weights * values).sum(dtype=np.float64))


def _ratio(numerator: float, denominator: float) -> float:
    return float(numerator) / float(denominator) if denominator else math.inf


class Measures:
    """Each index as a method. A pass is made when an index first needs it."""

    def __init__(self, partition: Partition, silhouette_rows: int = SILHOUETTE_ROWS) -> None:
        self.partition, self.silhouette_rows = partition, silhouette_rows
        self.ruler, self.ops = partition.space.geometry, partition.ruler.ops

    def _need(self, *, clusters: int = 2, coordinates: bool = True) -> None:
        if self.partition.n_clusters < clusters:
            raise UndefinedIndexError("it needs at least 2 clusters")
        if coordinates and self.partition.dissimilarities is not None:
            raise UndefinedIndexError("it needs coordinates, and X is a precomputed matrix")

    def _one_hot(self, part: Assigned) -> Array:
        pulls = self.ops.empty(*part.memberships.shape)
        np.multiply(np.arange(len(pulls))[:, None] == part.labels, part.weights, out=pulls)
        return pulls

    @cached_property
    def _first_pass(self) -> tuple[_Totals, Sums]:
        ruler, m = self.ruler, self.partition.m
        prepared, tiny = ruler.prepare(self.partition.centers), np.finfo(self.ops.dtype).tiny

        def task(part: Assigned) -> tuple[Any, ...]:
            u, weights = part.memberships, part.weights
            distances = ruler.distances(part.tile, prepared)
            if not weights.all():  # Noise may be infinitely far.
                distances[:, weights == 0] = 0
            squares = u * u
            powers = squares if m == 2 else u**m
            lead, columns = weights * leads(self.ops, u), np.arange(len(weights))
            nearest, least, second = self.ops.two_nearest(distances)
            own, other = (
                distances[part.labels, columns],
                np.where(nearest == part.labels, second, least),
            )
            totals = _Totals(
                float(weights.sum(dtype=np.float64)),
                _total(weights, squares.sum(axis=0)),
                -_total(weights, np.einsum("kr,kr->r", u, np.log(u + tiny))),
                _total(weights, np.einsum("kr,kr->r", powers, distances)),
                _total(weights, np.einsum("kr,kr->r", squares, distances)),
                np.einsum("kr,r->k", powers, weights).astype(np.float64),
                float(lead.sum(dtype=np.float64)),
                _total(lead, widths(np.sqrt(own), np.sqrt(other))) if len(u) > 1 else 0,
            )
            return *totals, *self._label_sums(part, prepared)

        found, count = self.partition.sum(task), len(_Totals._fields)
        if not found[0]:
            raise ValueError("No row of X belongs to a cluster: each is noise or has no values.")
        return _Totals(*found[:count]), found[count:]

    def _label_sums(self, part: Assigned, prepared: Any) -> Sums:
        sums = self.ruler.sums(part.tile, self._one_hot(part), prepared)
        if self.ruler.gaps and part.tile.observed is None:  # Other tiles count what they observe.
            return *sums, np.broadcast_to(sums[0][:, None], sums[1].shape)
        return sums

    @property
    def _totals(self) -> _Totals:
        return self._first_pass[0]

    @cached_property
    def _crisp(self) -> _Crisp:
        self._need()
        ruler, sums = self.ruler, self._first_pass[1]
        used, means = sums[0] > 0, ruler.update(sums, self.partition.centers)
        if used.sum() < 2:
            raise UndefinedIndexError("all rows have the same label")
        prepared = ruler.prepare(means)

        def task(part: Assigned) -> tuple[Array, Array]:
            own = ruler.distances(part.tile, prepared)[part.labels, np.arange(len(part.labels))]
            own[part.weights == 0] = 0
            return (
                np.bincount(part.labels, own * part.weights, len(means)),
                np.bincount(part.labels, np.sqrt(own) * part.weights, len(means)),
            )

        squares, lengths = self.partition.sum(task)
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
        if self.partition.source.is_sparse or self.ruler.gaps:
            raise UndefinedIndexError("it needs dense rows with no missing values")
        ops, centers = self.ops, self.partition.centers.astype(self.ops.dtype)

        def task(part: Assigned) -> tuple[Array, Array]:
            pulls, scatters = part.memberships * part.weights, []
            centred, pulled = (ops.empty(*part.tile.features.shape) for _ in range(2))
            for center, pull in zip(centers, pulls, strict=True):
                np.subtract(part.tile.features, center[:, None], out=centred)
                scatters.append(ops.sums(np.multiply(centred, pull, out=pulled), centred)[0])
            return pulls.sum(axis=1, dtype=np.float64), np.array(scatters)

        mass, scatters = self.partition.sum(task)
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
