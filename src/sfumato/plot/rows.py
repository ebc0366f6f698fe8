"""Rows with their memberships: what the figures of clusters are drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from sfumato._checks import check_degrees
from sfumato._types import Array
from sfumato.cluster.inputs import is_dask


@dataclass(frozen=True)
class Rows:
    """Rows of a table, each with its cluster.

    Attributes
    ----------
    values : ndarray of shape (n, d)
        NaN for gaps.
    labels, largest : ndarray of shape (n,)
        Each row's cluster, or -1, and its largest membership.
    centers : ndarray of shape (c, d)
    columns : list of str
    """

    values: Array
    labels: Array
    largest: Array
    centers: Array
    columns: list[str]

    def take(self, rows: Array) -> "Rows":
        return replace(
            self, values=self.values[rows], labels=self.labels[rows], largest=self.largest[rows]
        )

    def thinned(self, most: int) -> "Rows":
        """About `most` of the rows, always the same ones."""
        if most < 1:
            raise ValueError(f"max_rows must be at least 1, got {most}")
        chances = keeping_chances(np.bincount(self.labels + 1), most)[self.labels + 1]
        return self.take(np.random.default_rng(0).random(len(chances)) < chances)


def keeping_chances(sizes: Array, most: int) -> Array:
    """The chance to give each group's rows, so that about `most` stay and no group vanishes."""
    at_least = max(most / max(int(np.count_nonzero(sizes)), 1) / 4, 3)
    return np.asarray(np.maximum(most / max(sizes.sum(), 1), at_least / np.maximum(sizes, 1)))


def cluster_means(values: Array, labels: Array, largest: Array, n_clusters: int) -> Array:
    """Each cluster's own rows averaged by their membership, for methods that have no centres."""
    own = np.flatnonzero(labels >= 0)
    weights = sparse.csr_array((largest[own], (labels[own], own)), (n_clusters, len(labels)))
    totals = weights @ (~np.isnan(values)).astype(float)
    return np.asarray(weights @ np.nan_to_num(values) / np.where(totals > 0, totals, np.nan))


def read_partition(model: Any, X: Any) -> tuple[Array, Array, int]:
    """Labels, largest memberships and the number of clusters."""
    if is_dask(X) or is_dask(model):
        raise TypeError("Figures take rows that are in memory: compute a sample of the Dask data.")
    if not hasattr(model, "fit"):
        memberships, labels = check_degrees(model, "memberships"), None
    elif X is not None and hasattr(model, "transform"):
        memberships, labels = check_degrees(model.transform(X), "memberships"), model.predict(X)
    elif hasattr(type(model), "memberships_"):
        memberships, labels = model.memberships_, model.labels_
    else:  # A hierarchy's classes are crisp.
        return model.labels_, np.ones(len(model.labels_)), int(model.labels_.max()) + 1
    if memberships.ndim != 2 or not memberships.size:
        raise ValueError(
            f"memberships must have shape (n_samples, n_clusters), got {memberships.shape}"
        )
    labels = memberships.argmax(axis=1) if labels is None else np.asarray(labels)
    return labels, memberships.max(axis=1), memberships.shape[1]


def read_rows(model: Any, X: Any, columns: Sequence[object] | None) -> Rows:
    labels, largest, n_clusters = read_partition(model, X)
    try:
        values = np.asarray(X.toarray() if sparse.issparse(X) else X, dtype=float)
    except (TypeError, ValueError) as error:
        raise TypeError(
            f"X must hold only numbers ({error}). To draw some columns of a mixed table, pass "
            "model.transform(X) and those columns."
        ) from None
    if values.ndim != 2 or len(values) != len(labels):
        raise ValueError(f"X must be a table of {len(labels)} rows, got shape {values.shape}")
    d = values.shape[1]
    names = getattr(X, "columns", [f"x{j}" for j in range(d)]) if columns is None else columns
    if len(names) != d:
        raise ValueError(f"columns must name all {d} columns, got {len(names)}")
    centers = getattr(model, "cluster_centers_", np.empty(0))
    if np.shape(centers) != (n_clusters, d):
        centers = cluster_means(values, labels, largest, n_clusters)
    return Rows(values, labels, largest, np.asarray(centers, float), list(map(str, names)))
