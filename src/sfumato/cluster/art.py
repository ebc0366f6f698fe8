"""Fuzzy ART."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sfumato._checks import check_degrees, check_memory
from sfumato._kernels.choice import choose_ops
from sfumato._methods.art import Learning, Network, Recall, mismatch
from sfumato._methods.dissimilarity import FLOAT64
from sfumato._methods.survey import survey
from sfumato._solver.vigilance import choose_vigilance
from sfumato._sources.array import ArraySource
from sfumato._types import Array
from sfumato.cluster.base import IterativeClusterer, Progress
from sfumato.cluster.in_memory import read_dense, row_weights
from sfumato.cluster.parameters import check_choice, check_number

# The count of categories is not known beforehand, so "auto" stores only this many memberships.
_STORED_MEMBERSHIPS = 1 << 25


class FuzzyART(IterativeClusterer):
    """Fuzzy adaptive resonance (Carpenter, Grossberg and Rosen 1991), which finds its own count.

    Each cluster is a box in the scaled features. A row joins the best box that can grow to hold it
    with a mean side of at most ``1 - vigilance``, or else opens a new one. The result depends on
    the order of the rows, and clusters are numbered as they were opened.

    Parameters
    ----------
    vigilance : float in [0, 1] or "auto", default="auto"
        Higher values give more and smaller clusters. "auto" tries rising values, and keeps the one
        with the best Calinski-Harabasz index.
    alpha : float above 0, default=0.001
        The choice parameter. Higher values favour small boxes over those that hold the row.
    beta : float in (0, 1], default=1
        The learning rate.
    scale : bool, default=True
        Map each column's range to [0, 1]. With False, the training rows must lie in [0, 1].
    max_iter : int, default=300
        The most passes over the rows.
    tol : float, default=1e-6
        Stop when a pass opens no box and moves no side by more than this. 0 runs `max_iter`.
    store_memberships : bool or "auto", default="auto"
        "auto" stores up to 2^25 memberships. Labels are always stored.
    n_threads, callback, verbose
        As for `FuzzyCMeans`. Learning is sequential; threads serve prediction.
    device : {"cpu"}, default="cpu"

    Attributes
    ----------
    n_clusters_ : int
    vigilance_ : float
        The value used.
    weights_ : array of shape (n_clusters_, 2 * n_features)
        Each box's low corner, then 1 minus its high corner, in scaled units.
    cluster_centers_ : array of shape (n_clusters_, n_features)
        The middles of the boxes, in the units of X.
    data_min_, data_range_ : arrays of shape (n_features,)
        A row is scaled to ``(x - data_min_) / data_range_``.
    memberships_ : array of shape (n_samples, n_clusters_)
    labels_ : array of shape (n_samples,)
    objective_ : float
        The weighted sum of 1 - match over the rows. It describes the fit, and is not minimised.
    objective_history_, n_iter_, converged_
        As for `FuzzyCMeans`.
    """

    vigilance: float | str
    alpha: float
    beta: float
    scale: bool
    store_memberships: bool | str
    weights_: Array

    def __init__(
        self,
        vigilance: float | str = "auto",
        *,
        alpha: float = 0.001,
        beta: float = 1.0,
        scale: bool = True,
        max_iter: int = 300,
        tol: float = 1e-6,
        n_threads: int | None = None,
        store_memberships: bool | str = "auto",
        device: str = "cpu",
        callback: Callable[[Progress], object] | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Present the rows in order, until the boxes are still. Boxes left with no row are dropped.

        Parameters
        ----------
        X : array or frame of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 learns as the row would twice running; 0 leaves it out.
        """
        return self._learn(X, sample_weight, is_first=True)

    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> Self:
        """Learn from one more chunk. Clusters keep their numbers.

        The first chunk fixes the scaling and an automatic vigilance.
        `memberships_`, `labels_` and `objective_` are those of the last chunk.
        """
        return self._learn(X, sample_weight, is_first=not hasattr(self, "weights_"))

    def transform(self, X: Any) -> Array:
        """Memberships, shape (n_samples, n_clusters_), which sum to 1 in each row.

        The clusters that pass the vigilance test share a row by their choice function.
        """
        source = self._read(X)[0]
        return self._recall(self._points(source), source.dtype).memberships

    def predict(self, X: Any) -> Array:
        """Each row's cluster. A row that passes no vigilance test gets its best match."""
        return self._recall(self._points(self._read(X)[0])).labels

    def score_samples(self, X: Any) -> Array:
        """Each row's match with its cluster, shape (n_samples,). Below `vigilance_` it is novel."""
        source = self._read(X)[0]
        matches = self._recall(self._points(source)).overlaps / source.n_features
        return np.asarray(matches, source.dtype)

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Minus the objective on X. It is not comparable across vigilances."""
        source, unit = self._read(X, sample_weight)
        overlaps = self._recall(self._points(source)).overlaps
        return -mismatch(overlaps, row_weights(source), source.n_features) * unit

    def _learn(self, X: Any, sample_weight: Any, is_first: bool) -> Self:
        self._check_parameters()
        source, unit = read_dense(self, X, sample_weight, reset=is_first)
        weights = row_weights(source) * unit
        used = slice(None) if weights.all() else weights > 0
        if not self.scale:
            check_degrees(source.whole.values, "X")
        if is_first:
            self._measure(source.whole.values[used])
        points = self._points(source)
        if not isinstance(self.vigilance, str):
            self.vigilance_ = float(self.vigilance)
        elif is_first:
            self.vigilance_ = choose_vigilance(
                points[used], weights[used], float(self.alpha), self.n_threads
            )
        method = Learning(self._network, points[used], weights[used], float(self.beta))
        solution = self._run(
            method, np.empty((0, 2 * source.n_features)) if is_first else self.weights_
        )
        self.weights_ = solution.state
        found = self._recall(points, source.dtype if self._stores(source.n_rows) else None)
        is_used = np.bincount(found.labels[used], minlength=len(self.weights_)) > 0
        if is_first and not is_used.all():
            self.weights_ = self.weights_[is_used]
            if self._stores(source.n_rows) or not weights.all():
                found = self._recall(points, source.dtype if self._stores(source.n_rows) else None)
            else:  # No row has lost its category, so a search would only renumber them.
                found.labels[:] = (is_used.cumsum() - 1)[found.labels]
        self._labels = found.labels
        self._memberships = found.memberships if len(found.memberships) else None
        self.n_clusters_ = len(self.weights_)
        self.cluster_centers_ = self._user_centers(method, self.weights_).astype(source.dtype)
        self.objective_ = mismatch(found.overlaps, weights, source.n_features)
        return self._record(method, solution)

    def _check_parameters(self) -> None:
        self._check_solver()
        check_number("alpha", self.alpha, 0, strict=True)
        check_number("vigilance", self.vigilance, 0, words=("auto",))
        check_number("beta", self.beta, 0, strict=True)
        for name in ("vigilance", "beta"):
            if getattr(self, name) != "auto" and getattr(self, name) > 1:
                raise ValueError(f"{name} must be at most 1, got {getattr(self, name)}.")
        check_choice("scale", self.scale, (True, False))
        check_choice("store_memberships", self.store_memberships, ("auto", True, False))

    def _read(self, X: Any, sample_weight: Any = None) -> tuple[ArraySource, float]:
        check_is_fitted(self)
        return read_dense(self, X, sample_weight, reset=False)

    def _measure(self, rows: Array) -> None:
        low, high = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
        if self.scale:
            low, high = survey(ArraySource(rows), choose_ops(len(rows), rows.shape[1], 1, FLOAT64))[
                :2
            ]
        with np.errstate(over="ignore"):
            ranges = high - low
        if np.isinf(ranges).any():
            raise ValueError(f"The range of column {np.isinf(ranges).argmax()} overflows. Rescale.")
        self.data_min_, self.data_range_ = low, np.where(ranges > 0, ranges, 1.0)

    def _points(self, source: ArraySource) -> Array:
        """New rows are not clipped to the unit cube, so that far ones match badly."""
        with np.errstate(over="ignore"):
            points = np.subtract(source.whole.values, self.data_min_, order="C")
            points /= self.data_range_
        return np.asarray(points)

    @property
    def _network(self) -> Network:
        return Network(self.vigilance_, float(self.alpha))

    def _stores(self, n_rows: int) -> bool:
        if self.store_memberships == "auto":
            return n_rows * len(self.weights_) <= _STORED_MEMBERSHIPS
        return bool(self.store_memberships)

    def _recall(self, points: Array, dtype: Any = None) -> Recall:
        if dtype is not None:
            advice = "Use predict, and fit with store_memberships=False or a lower vigilance."
            check_memory((len(points), len(self.weights_)), dtype, advice)
        return self._network.recall(points, self.weights_, dtype, self.n_threads)

    def _user_centers(self, method: Any, state: Array) -> Array:
        low, from_high = np.hsplit(state, 2)
        return np.asarray((low + 1 - from_high) / 2 * self.data_range_ + self.data_min_)
