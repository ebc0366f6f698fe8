"""What `partial_fit` keeps of a stream."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from sfumato._sources.array import ArraySource
from sfumato._types import Array

# Refitting only after this much growth keeps the work linear in the rows.
_GROWTH = 1.5


@dataclass
class Rows:
    """Weighted rows that belong to the estimator."""

    values: Any
    weights: Array

    @classmethod
    def of(cls, source: ArraySource, unit: float) -> "Rows":
        chunk = source.whole
        weights = np.ones(len(chunk)) if chunk.weights is None else chunk.weights * unit
        return cls(chunk.values, weights)

    def __len__(self) -> int:
        return len(self.weights)

    def __add__(self, other: "Rows") -> "Rows":
        parts, weights = [self.values, other.values], np.r_[self.weights, other.weights]
        if any(map(sparse.issparse, parts)):
            return Rows(sparse.vstack(list(map(sparse.csr_array, parts)), format="csr"), weights)
        return Rows(np.vstack(parts), weights)


@dataclass
class Opening:
    """The first rows of a stream, kept until they are enough to choose the start and m from."""

    rows: Rows
    wanted: int
    fitted: int

    @property
    def is_full(self) -> bool:
        return len(self.rows) >= self.wanted

    @property
    def is_due(self) -> bool:
        return self.is_full or len(self.rows) >= _GROWTH * self.fitted


def order_like(earlier: Array, centers: Array) -> Array:
    """The order of `centers` that keeps each nearest to the earlier centre of its number."""
    size = float(abs(earlier).max()) or 1.0
    return np.asarray(linear_sum_assignment(cdist(earlier / size, centers / size))[1])
