"""The base of estimators whose fit is the one pass: a geometry and a rule on any source."""

import math
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from sfumato._checks import check_memory
from sfumato._kernels.choice import choose_ops
from sfumato._kernels.tile import Ops
from sfumato._methods.geometry import Euclidean
from sfumato._methods.model import Assigner, Model
from sfumato._methods.rules import Fuzzy
from sfumato._methods.space import Space
from sfumato._methods.survey import Survey, frame_around, survey
from sfumato._solver.fuzzifier import mfuzz_m
from sfumato._solver.start import STARTS, Fit, Start
from sfumato._sources.source import Source
from sfumato._types import Array
from sfumato.cluster import inputs
from sfumato.cluster.base import IterativeClusterer
from sfumato.cluster.parameters import as_generator, check_choice, check_number, precision_for

MAX_CLUSTERS = 10_000
# Beside a fill value such as 9.97e36, the other rows' squared distances would vanish in float32.
_LARGEST_IN_FLOAT32 = 1e12


class CenteredClusterer(IterativeClusterer):
    """Fitting and prediction. A variant overrides what differs of these:

    - `_space`: the geometry of the data, in which the start is found;
    - `_fit_once`: one run from a `Start`, and `_rank`: which of several runs is best;
    - `_store`: the fitted attributes, in the user's units;
    - `_assigner`: the geometry, rule and state again, from those attributes alone.
    """

    m: float | str
    init: Any
    store_memberships: bool | str
    device: str

    _weight_unit = 1.0

    def fit(
        self, X: Any, y: None = None, sample_weight: Any = None, init_memberships: Any = None
    ) -> Self:
        """Find the clusters.

        Parameters
        ----------
        X : array, frame or sparse matrix of shape (n_samples, n_features)
        y : ignored
        sample_weight : array of shape (n_samples,), optional
            A weight of 2 counts as two equal rows.
        init_memberships : array of shape (n_samples, n_clusters), optional
            Start from these memberships instead of `init`.
        """
        self._check_parameters()
        source, self._weight_unit = self._read(X, sample_weight, reset=True)
        self._check_row_count(source.n_rows)
        if self._stores_memberships(source):
            shape = source.n_rows, self.n_clusters
            check_memory(shape, source.dtype, "Fit with store_memberships=False.")
        start = self._start(self._space(source), init_memberships)
        fit = self._best_fit(start)
        order = np.arange(self.n_clusters)
        if not start.is_given:
            centers = self._user_centers(fit.method, fit.solution.state)
            order = np.lexsort(centers.astype(source.dtype).T[::-1])
        return self._finish(fit, order, source, self._weight_unit)

    def _best_fit(self, start: Start) -> Fit:
        fits = (self._fit_once(start) for _ in range(1 if start.is_given else self.n_init))
        return min(fits, key=self._rank)

    def _finish(self, fit: Fit, order: Array, source: Source, weight_unit: float) -> Self:
        self._store(fit, order)
        self._memberships = self._labels = None
        model = self._model_on(source)
        if self._stores_memberships(source):
            self._memberships, self._labels, objective = model.everything()
        else:
            objective = model.objective()
        self.objective_ = objective * weight_unit
        if not math.isfinite(self.objective_):
            raise ValueError("The objective overflows: X or its weights are too large. Rescale.")
        return self._record(fit.method, fit.solution)

    def transform(self, X: Any) -> Any:
        """Memberships of the rows, shape (n_samples, n_clusters)."""
        return self._model(X).memberships()

    def predict(self, X: Any) -> Any:
        """Each row's cluster of largest membership; -1 for noise and for rows with no values."""
        return self._model(X).labels()

    def distances(self, X: Any) -> Any:
        """Unsquared distances from the rows to the centres, shape (n_samples, n_clusters)."""
        return self._model(X).lengths()

    def score(self, X: Any, y: None = None, sample_weight: Any = None) -> float:
        """Minus the objective on X. It is not comparable across m or cluster counts."""
        check_is_fitted(self)
        source, unit = self._read(X, sample_weight, reset=False)
        return -self._model_on(source).objective() * unit

    def _assignment(self, X: Any) -> tuple[Any, ...]:
        """`transform`, `predict` and the least of `distances`, for the price of one."""
        return self._model(X).assignment()

    def _model(self, X: Any) -> Model:
        check_is_fitted(self)
        return self._model_on(self._read(X, None, reset=False)[0])

    def _model_on(self, source: Source) -> Model:
        largest = float(abs(self.cluster_centers_).max())
        ops = self._ops(source, self._n_memberships, self.m_, largest)
        return Model(source, self._assigner(source, ops))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("m", self.m, 1, words=("auto", "mfuzz"))
        check_choice("store_memberships", self.store_memberships, ("auto", True, False))
        if isinstance(self.init, str):
            check_choice("init", self.init, STARTS)
        if self.n_clusters > MAX_CLUSTERS:
            raise ValueError(f"n_clusters must be at most {MAX_CLUSTERS}, got {self.n_clusters}.")

    def _read(self, X: Any, sample_weight: Any, *, reset: bool) -> tuple[Source, float]:
        takes_sparse = self.__sklearn_tags__().input_tags.sparse
        return inputs.read_source(self, X, sample_weight, reset=reset, accept_sparse=takes_sparse)

    def _stores_memberships(self, source: Source) -> bool:
        return (
            source.in_memory if self.store_memberships == "auto" else bool(self.store_memberships)
        )

    def _highest_m(self, source: Source) -> float:
        if self.m == "mfuzz":
            return mfuzz_m(source.n_rows, source.n_features)
        return 2.0 if self.m == "auto" else float(self.m)

    def _precision(self, source: Source) -> np.dtype[Any]:
        return source.dtype

    def _ops(self, source: Source, n_clusters: int, m: float, largest: float = 0) -> Ops:
        wanted = self._precision(source) if largest < _LARGEST_IN_FLOAT32 else np.float64
        dtype = precision_for(m, n_clusters, wanted)
        return choose_ops(source.job_rows, source.row_length, n_clusters, dtype, self.device)

    @property
    def _gap_refusal(self) -> str | None:
        if self.__sklearn_tags__().input_tags.allow_nan:
            return None
        return f"{type(self).__name__} does not support missing values"

    def _surveyed(self, source: Source, m: float) -> tuple[Ops, Survey]:
        found = survey(source, self._ops(source, self.n_clusters, m), self._gap_refusal)
        largest = max(-found.low.min(), found.high.max())
        return self._ops(source, self.n_clusters, m, largest), found

    def _space(self, source: Source) -> Space:
        ops, found = self._surveyed(source, self._highest_m(source))
        frame = frame_around(found.low, found.high, ops.dtype)
        return Space.measure(source, Euclidean(ops, frame, found.gaps))

    def _start(self, space: Space, init_memberships: Any) -> Start:
        source = space.source
        start = Start(
            space,
            self.n_clusters,
            as_generator(self.random_state),
            self._highest_m(source),
            lower_m=self.m == "auto",
            memberships=inputs.read_memberships(init_memberships, source.n_rows, self.n_clusters),
        )
        if isinstance(self.init, str):
            start.kind = self.init
        elif init_memberships is not None:
            raise ValueError("Give centres in init or init_memberships, not both.")
        else:
            start.centers = space.geometry.enter(self._given_centers(source))
        if start.is_given:  # A fit from a given start must not depend on the seed.
            start.rng = np.random.default_rng(0)
        return start

    def _given_centers(self, source: Source) -> Array:
        return inputs.read_centers(self.init, self.n_clusters, source.n_features)

    def _fit_once(self, start: Start) -> Fit:
        return start.fit(self._run)

    def _rank(self, fit: Fit) -> Any:
        # Objectives at different m do not compare; the lower m was needed.
        return fit.method.rule.m, fit.solution.history[-1]

    def _store(self, fit: Fit, order: Array) -> None:
        """`order` lists the state's clusters in the order that users see."""
        centers = self._user_centers(fit.method, fit.solution.state)
        self.cluster_centers_ = centers[order].astype(fit.method.space.source.dtype)
        self.m_ = fit.method.rule.m

    def _assigner(self, source: Source, ops: Ops) -> Assigner:
        centers = self.cluster_centers_
        frame = frame_around(centers.min(axis=0), centers.max(axis=0), ops.dtype)
        geometry = Euclidean(ops, frame, refusal=self._gap_refusal)
        return Assigner(geometry, Fuzzy(self.m_), geometry.enter(centers))

    def _user_objective(self, method: Any, objective: Any) -> Any:
        return method.space.geometry.to_user(objective) * self._weight_unit

    def _user_centers(self, method: Any, state: Array) -> Array:
        return np.asarray(method.space.geometry.centers(state))
