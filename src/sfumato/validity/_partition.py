"""Any fitted clusterer and its data, as something that passes can be made over."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_array, check_is_fitted

from sfumato._kernels.choice import choose_ops
from sfumato._kernels.tile import Tile
from sfumato._methods.alternation import Alternation
from sfumato._methods.geometry import Euclidean
from sfumato._methods.model import Model
from sfumato._methods.rules import Fuzzy
from sfumato._methods.space import Space, sum_tiles
from sfumato._methods.sparse import SparseEuclidean
from sfumato._methods.survey import find_gaps, frame_around, survey
from sfumato._solver.sample import all_rows, draw
from sfumato._sources.array import ArraySource
from sfumato._sources.source import Source
from sfumato._types import Array
from sfumato.cluster.inputs import read_weights


class UndefinedIndexError(ValueError):
    """The index has no meaning for this method or these data."""


class Assigned(NamedTuple):
    """A tile with its partition. Rows that are noise or have no values weigh nothing."""

    tile: Tile
    memberships: Array  # (n_clusters, width); each column sums to 1
    labels: Array
    weights: Array


class Sample(NamedTuple):
    """Rows that belong to a cluster, weighted to stand for all such rows."""

    rows: Any  # for precomputed dissimilarities, those among these rows
    weights: Array
    memberships: Array  # (n_clusters, n_rows)
    labels: Array
    size: int | None  # None if no row was left out by chance


def _normalized(memberships: Array, labels: Array, weights: Array) -> tuple[Array, Array, Array]:
    totals = memberships.sum(axis=0)
    counts = (labels >= 0) & (totals > 0)
    return (
        memberships / np.where(counts, totals, 1),
        labels.clip(0, None).astype(np.intp),
        weights * counts,
    )


def _members(
    rows: Any, weights: Array | None, memberships: Array, labels: Array, sampled: bool
) -> Sample:
    weights = np.ones(len(labels)) if weights is None else weights
    memberships, labels, weights = _normalized(memberships.T.astype(np.float64), labels, weights)
    kept = np.flatnonzero(weights)
    size = len(labels) if sampled else None
    return Sample(rows[kept], weights[kept], memberships[:, kept], labels[kept], size)


@dataclass
class Partition:
    """Memberships of a source's rows, with centres and the geometry that indices measure in."""

    source: Source
    geometry: Euclidean  # makes the tiles
    ruler: Euclidean  # squared Euclidean distances, after the map that the metric implies
    centers: Array  # a state of the ruler
    m: float
    weight_unit: float
    # Given instead of coordinates. The source is then a column of zeros.
    dissimilarities: Array | None

    @property
    def n_clusters(self) -> int:
        return len(self.centers)

    def _assign(self, tile: Tile, rows: slice) -> tuple[Array, Array]:
        raise NotImplementedError

    def sample(self, size: int) -> Sample:
        """All rows, or about `size` of them if there are more."""
        raise NotImplementedError

    def sum(self, task: Callable[[Assigned], tuple[Any, ...]]) -> tuple[Any, ...]:
        """One pass."""

        def over_tile(tile: Tile, rows: slice) -> tuple[Any, ...]:
            return task(Assigned(tile, *_normalized(*self._assign(tile, rows), tile.weights)))

        return sum_tiles(self.source, self.geometry, 2 * self.n_clusters, over_tile)

    @cached_property
    def space(self) -> Space:
        """With a ruler that knows whether the rows have gaps, as means need."""
        gaps = self.source.reduce(partial(find_gaps, refusal=self.ruler.refusal), max)
        return Space.measure(self.source, replace(self.ruler, gaps=gaps))


@dataclass
class _OfModel(Partition):
    """Memberships are worked out tile by tile, and never held."""

    model: Model

    def _assign(self, tile: Tile, rows: slice) -> tuple[Array, Array]:
        return self.model.assigner.assign(tile)[:2]

    def sample(self, size: int) -> Sample:
        sampled, rng = self.source.n_rows > size, np.random.default_rng(0)
        drawn = draw(self.space, size, rng, self.centers) if sampled else all_rows(self.space)
        memberships, labels, _ = Model(drawn.source, self.model.assigner).everything()
        assert drawn.block.weights is not None
        weights = drawn.block.weights * self.weight_unit
        return _members(drawn.block.values, weights, memberships, labels, sampled)


@dataclass
class _OfMemberships(Partition):
    """For methods that do not fit the pass, whose memberships are one array."""

    memberships: Array
    labels: Array

    def _assign(self, tile: Tile, rows: slice) -> tuple[Array, Array]:
        memberships = self.geometry.ops.empty(self.memberships.shape[1], len(tile.weights))
        memberships[:, : tile.size], memberships[:, tile.size :] = self.memberships[rows].T, 0
        return memberships, np.pad(self.labels[rows], (0, len(tile.weights) - tile.size))

    def sample(self, size: int) -> Sample:
        block, n_rows = self.space.block, self.source.n_rows
        rows = np.sort(np.random.default_rng(0).permutation(n_rows)[:size])
        weights = np.ones(len(rows)) if block.weights is None else block.weights[rows]
        found = _members(rows, weights, self.memberships[rows], self.labels[rows], n_rows > size)
        if self.dissimilarities is None:
            return found._replace(rows=block.values[found.rows])
        return found._replace(rows=self.dissimilarities[np.ix_(found.rows, found.rows)])


def is_precomputed(model: Any) -> bool:
    settings = (getattr(model, name, None) for name in ("metric", "similarity", "kernel"))
    return any(isinstance(value, str) and value == "precomputed" for value in settings)


def euclidean_space(source: Source, n_clusters: int) -> Space:
    ops = choose_ops(source.n_rows, source.row_length, n_clusters, np.dtype(np.float64))
    found = survey(source, ops)
    kind = SparseEuclidean if source.is_sparse else Euclidean
    frame = frame_around(found.low, found.high, ops.dtype)
    return Space.measure(source, kind(ops, frame, found.gaps))


def partition_of(model: Any, X: Any, sample_weight: Any = None) -> Partition:
    if not hasattr(model, "fit"):
        raise TypeError(f"model must be a fitted clusterer, got {type(model).__name__}.")
    check_is_fitted(model)
    if hasattr(model, "_model_on"):
        return _of_model(model, X, sample_weight)
    return _of_memberships(model, X, sample_weight)


def _of_model(estimator: Any, X: Any, sample_weight: Any) -> Partition:
    source, unit = estimator._read(X, sample_weight, reset=False)
    model = estimator._model_on(source)
    geometry, state = model.assigner.geometry, model.assigner.state
    ruler, n_features = geometry, len(geometry.frame.origin)
    if geometry.power != 2 or state.shape[1] > n_features:
        # Neither L1 nor a norm for each cluster has sums of squares that compare.
        ruler = Euclidean(geometry.ops, geometry.frame, geometry.gaps, geometry.refusal)
    centers = np.ascontiguousarray(state[:, :n_features])
    return _OfModel(source, geometry, ruler, centers, model.assigner.rule.m, unit, None, model)


def _memberships(model: Any, X: Any) -> tuple[Array, Array]:
    is_fuzzy = hasattr(type(model), "memberships_")
    if is_fuzzy and hasattr(model, "transform"):
        return np.asarray(model.transform(X)), np.asarray(model.predict(X))
    labels = np.asarray(model.predict(X) if hasattr(model, "predict") else model.labels_)
    if is_fuzzy:
        return np.asarray(model.memberships_), labels
    return labels[:, None] == np.arange(labels.max() + 1), labels


def _of_memberships(model: Any, X: Any, sample_weight: Any) -> Partition:
    memberships, labels = _memberships(model, X)
    values = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan", dtype=np.float64)
    if values.shape[0] != len(labels):
        raise ValueError(
            f"X must be the {len(labels)} rows that {type(model).__name__} was fitted to, "
            f"got {values.shape[0]}."
        )
    dissimilarities = None
    if is_precomputed(model):
        dissimilarities, values = _dissimilarities(model, values), np.zeros((len(labels), 1))
    values = sparse.csr_array(values) if sparse.issparse(values) else values
    weights, unit = read_weights(sample_weight, len(labels))
    space = euclidean_space(ArraySource(values, weights), memberships.shape[1])
    ruler, m = space.geometry, float(getattr(model, "m_", 1))
    centers = space.mean.repeat(memberships.shape[1], axis=0)
    given = getattr(model, "cluster_centers_", None)
    if dissimilarities is None and np.shape(given) == centers.shape:
        centers = ruler.enter(given)
    elif dissimilarities is None:
        centers = Alternation(space, Fuzzy(m)).from_memberships(memberships, centers)
    return _OfMemberships(
        space.source, ruler, ruler, centers, m, unit, dissimilarities, memberships, labels
    )


def _dissimilarities(model: Any, matrix: Array) -> Array:
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"X must be the square matrix that was fitted, got shape {matrix.shape}.")
    if hasattr(model, "kernel"):
        own = matrix.diagonal()
        return np.asarray(np.sqrt((own[:, None] + own - 2 * matrix).clip(0, None)))
    return 1 - matrix if hasattr(model, "similarity") else matrix
