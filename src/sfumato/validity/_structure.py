"""Are these clusters real? A comparison with data that resemble X but have no clusters."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import stdtrit
from sklearn.base import clone
from sklearn.utils.extmath import randomized_svd

from sfumato._kernels.choice import choose_ops
from sfumato._methods.geometry import Euclidean
from sfumato._methods.space import Space
from sfumato._methods.survey import frame_around
from sfumato._solver import hard_start
from sfumato._sources.array import ArraySource
from sfumato._types import Array
from sfumato.cluster.parameters import as_generator
from sfumato.validity import _nulls
from sfumato.validity._partition import Partition, Sample, partition_of
from sfumato.validity._silhouette import coordinates

_ROWS, _MATRIX_ROWS, _REFIT_ROWS = 8192, 1000, 1000
_MOST_FEATURES, _COMPONENTS = 50, 24
# A lead must be this unlikely by chance, and this share of the way to 0 or 1, whichever is nearer.
_CHANCE, _LEAST_LEAD = 0.001, 0.06
_TRIALS = (4, 8, 16)


@dataclass(frozen=True)
class Structure:
    """The finding of `structure`. ``str()`` states it in a sentence.

    Attributes
    ----------
    clear : bool
        Whether the clusters beat every kind of structureless data.
    measure : str
        What was compared: "explained variance" or "crispness". Both run from 0 to 1.
    observed : float
        The measure for the model's clusters.
    expected, deviation : float
        Its mean and standard deviation for as many clusters of structureless data.
    needed : float
        What `observed` has to exceed.
    reference : str
        The kind of structureless data that was hardest to beat, which those figures are for.
    sample_size : int or None
        The number of rows that were looked at, or None if it was all of them.
    """

    clear: bool
    measure: str
    observed: float
    expected: float
    deviation: float
    needed: float
    reference: str
    sample_size: int | None

    def __bool__(self) -> bool:
        return self.clear

    def __str__(self) -> str:
        source = f" Estimated from {self.sample_size:,} rows." if self.sample_size else ""
        return (
            f"{'Clear' if self.clear else 'No clear'} structure: {self.measure} is "
            f"{self.observed:.0%}, against {self.expected:.0%} for {self.reference}.{source}"
        )


def structure(model: Any, X: Any, *, random_state: Any = 0) -> Structure:
    """Whether the model's clusters are more than a way to cut up one cloud.

    Any method splits any data, and a low m makes the split look crisp. So data without clusters,
    but with the size, covariance and skew of X, are split into as many parts. The structure is
    clear if the model's labels explain distinctly more of the variance than those parts do.

    Parameters
    ----------
    model : a fitted clusterer
    X : array, frame or sparse matrix of shape (n_samples, n_features)
        As for the model's `fit`.
    random_state : int, Generator or RandomState, default=0

    Returns
    -------
    Structure
    """
    partition, rng = partition_of(model, X), as_generator(random_state)
    sample = partition.sample(_ROWS if partition.dissimilarities is None else _MATRIX_ROWS)
    n_clusters = len(np.unique(sample.labels))
    if not 1 < n_clusters < sample.weights.sum():
        share = float(n_clusters > 1)
        return Structure(False, "explained variance", share, share, 0, share, "any data", None)
    are_profiles = (
        partition.dissimilarities is None
        and not sparse.issparse(sample.rows)
        and _nulls.are_profiles(sample.rows)
    )
    sample = sample if are_profiles else _without_gaps(partition, sample)
    points = np.nan_to_num(sample.rows) if are_profiles else _points(partition, sample)
    even = points[_even_rows(sample)].astype(np.float64)
    if not np.ptp(even, axis=0).any():  # Nearly all rows are equal.
        even = points
    nulls = (_nulls.for_profiles if are_profiles else _nulls.for_points)(even)
    split = partial(_best_split, n_clusters, partition.source.n_rows, rng)
    found = _compare("explained variance", _explained(points, sample), split, nulls, sample, rng)
    if found.clear or not _finds_shapes(model, partition):
        return found
    by_shape = _by_refitting(model, partition, rng)
    return by_shape if by_shape.clear else found


def _without_gaps(partition: Partition, sample: Sample) -> Sample:
    """The complete rows, if they are enough. Filling gaps would draw lines through the cloud."""
    if not partition.space.geometry.gaps:
        return sample
    kept = np.flatnonzero(~np.isnan(sample.rows).any(axis=1))
    if len(kept) < max(len(sample.labels) / 5, 5 * partition.n_clusters):
        return sample
    rows, weights, memberships, labels, size = sample
    size = size and len(kept)
    return Sample(rows[kept], weights[kept], memberships[:, kept], labels[kept], size)


def _points(partition: Partition, sample: Sample) -> Array:
    """Dense coordinates without gaps. Wide data keep their leading principal components."""
    if partition.dissimilarities is not None:  # Classical scaling.
        products = np.square(sample.rows) / -2
        products -= products.mean(axis=0)
        values, vectors = np.linalg.eigh(products - products.mean(axis=1, keepdims=True))
        return np.asarray(vectors * np.sqrt(values.clip(0, None)))[:, -_COMPONENTS:]
    points = coordinates(partition.space, sample.rows)
    if sparse.issparse(points) and points.shape[1] <= _MOST_FEATURES:
        return np.asarray(points.toarray())
    if not sparse.issparse(points):
        mean = partition.space.geometry.positions(partition.space.mean)
        points = np.where(np.isnan(points), mean, points)
        if points.shape[1] <= _MOST_FEATURES:
            return np.asarray(points)
        points -= mean
    left, lengths, _ = randomized_svd(points, _COMPONENTS, n_iter=2, random_state=0)
    return np.asarray(left * lengths)


def _even_rows(sample: Sample) -> Array:
    """Indices of rows that stand for the sample without weights."""
    ends = sample.weights.cumsum()
    # Half of a sample is drawn evenly, so a larger draw would repeat rows.
    count = round(min(ends[-1], _ROWS) if sample.size is None else min(ends[-1], sample.size / 2))
    return np.asarray(ends.searchsorted((np.arange(count) + 0.5) * (ends[-1] / count)))


def _explained(points: Array, sample: Sample) -> float:
    centred = points - np.average(points, axis=0, weights=sample.weights)
    members = (np.unique(sample.labels)[:, None] == sample.labels) * sample.weights
    between = np.square(members @ centred).sum(axis=1) @ (1 / members.sum(axis=1))
    total = sample.weights @ np.square(centred).sum(axis=1)
    return float(between / total) if total else 0.0


def _best_split(n_clusters: int, n_rows: int, rng: np.random.Generator, points: Array) -> float:
    """The share of the variance that hard c-means explains."""
    ops = choose_ops(n_rows, points.shape[1], n_clusters, np.dtype(np.float64))
    frame = frame_around(points.min(axis=0), points.max(axis=0), ops.dtype)
    source = ArraySource(points, np.ones(len(points)), n_threads=1)
    space = Space.measure(source, Euclidean(ops, frame, False))
    if not space.radius:
        return 1.0
    error = hard_start.lloyd(space, hard_start.spread_rows(space, n_clusters, rng)).history[-1]
    return 1 - error / space.weight / space.radius**2


def _compare(
    measure: str,
    observed: float,
    of_cloud: Callable[[Array], float],
    nulls: dict[str, _nulls.Null],
    sample: Sample,
    rng: np.random.Generator,
) -> Structure:
    """Against each null, with more trials while the outcome is in doubt."""
    outcomes = []
    for reference, draw in nulls.items():
        values: list[float] = []
        for count in _TRIALS:
            values += [of_cloud(draw(rng)) for _ in range(count - len(values))]
            mean, deviation = float(np.mean(values)), float(np.std(values, ddof=1))
            least = max(_LEAST_LEAD * min(mean, 1 - mean), 1e-9)
            by_chance = float(stdtrit(count - 1, 1 - _CHANCE)) * math.sqrt(1 + 1 / count)
            needed = mean + max(least, by_chance * deviation)
            if observed > needed or observed < mean + max(least / 2, deviation):
                break
        clear = observed > needed
        figures = observed, mean, deviation, needed
        outcomes.append(Structure(clear, measure, *figures, reference, sample.size))
    return max(outcomes, key=lambda outcome: (not outcome.clear, outcome.expected))


def _finds_shapes(model: Any, partition: Partition) -> bool:
    """Whether clusters may be crosses or rings, which explain little variance."""
    is_flexible = hasattr(model, "covariances_") or hasattr(model, "kernel")
    is_plain = partition.dissimilarities is None and not partition.source.is_sparse
    return is_flexible and is_plain and not partition.space.geometry.gaps


def _crispness(memberships: Array) -> float:
    c = memberships.shape[1]
    return float((c * np.square(memberships).sum(axis=1).mean() - 1) / (c - 1))


def _by_refitting(model: Any, partition: Partition, rng: np.random.Generator) -> Structure:
    """Compare the modified partition coefficient with the method's own on nulls, at the same m."""
    sample = partition.sample(_REFIT_ROWS)
    even = _even_rows(sample)
    settings = {"m": model.m_, "tol": 1e-3, "max_iter": 50, "random_state": 0, "init": "auto"}
    settings |= {"callback": None, "verbose": False, "n_init": 1}
    trial = clone(model)
    trial.set_params(**{name: settings[name] for name in settings.keys() & trial.get_params()})

    def of_cloud(points: Array) -> float:
        with warnings.catch_warnings(action="ignore"):  # Centres merge where there are no clusters.
            return _crispness(np.asarray(trial.fit(points).transform(points)))

    nulls = _nulls.for_points(sample.rows[even].astype(np.float64))
    observed = _crispness(sample.memberships.T[even])
    return _compare("crispness", observed, of_cloud, nulls, sample, rng)
