"""What users pass to an estimator, checked and turned into sources and arrays."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from sfumato._checks import as_floats, check_degrees, first_index
from sfumato._sources.array import ArraySource
from sfumato._sources.source import Source
from sfumato._types import Array

# Integers up to this many are converted once; more are converted block by block on each pass.
_CONVERTED_ONCE = 1 << 23


def read_rows(estimator: Any, X: Any, *, reset: bool, accept_sparse: bool = False) -> Any:
    """A numeric matrix with X's memory if possible. NaN and infinities are left to the passes."""
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        rows = validate_data(
            estimator,
            X,
            reset=reset,
            accept_sparse="csr" if accept_sparse else False,
            ensure_all_finite=False,
        )
    except (ValueError, TypeError):
        _refuse_text_columns(X)
        raise
    if rows.dtype.kind == "O":
        _refuse_text_columns(X)
        return rows.astype(np.float64)
    if rows.dtype.kind not in "biuf":
        raise TypeError(f"X must hold numbers, got {rows.dtype}.")
    if sparse.issparse(rows):
        rows = sparse.csr_array(rows)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
    elif rows.dtype != np.float32 and rows.size <= _CONVERTED_ONCE:
        return rows.astype(np.float64, copy=False)
    return rows


def _refuse_text_columns(X: Any) -> None:
    for name in getattr(X, "columns", ()):
        values = np.asarray(X[name])
        if values.dtype.kind in "biuf":
            continue
        for row, value in enumerate(values):
            if isinstance(value, str | np.datetime64 | np.timedelta64) or hasattr(value, "year"):
                raise ValueError(
                    f"X must hold numbers, but row {row}, column {name!r} is {value!r}. "
                    "Leave the column out, or use FuzzyKPrototypes for categories."
                ) from None


def read_weights(sample_weight: Any, n_rows: int) -> tuple[Array | None, float]:
    """Weights that neither overflow nor underflow in float32, and the unit they are counted in."""
    if sample_weight is None:
        return None, 1.0
    weights = as_floats(sample_weight, "sample_weight").astype(np.float64, copy=False)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must have shape ({n_rows},), got {weights.shape}.")
    largest = float(weights.max())
    if not (weights.min() >= 0 and largest < math.inf):
        (row,) = first_index(~((weights >= 0) & (weights < math.inf)))
        raise ValueError(
            f"sample_weight must be finite and not negative, got {weights[row]} at row {row}."
        )
    if largest == 0:
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    return (weights, 1.0) if 1e-9 < largest < 1e9 else (weights / largest, largest)


def read_memberships(init_memberships: Any, n_rows: int, n_clusters: int) -> Array | None:
    """A start, with rows scaled to sum to 1."""
    if init_memberships is None:
        return None
    memberships = check_degrees(init_memberships, "init_memberships").astype(np.float64)
    if memberships.shape != (n_rows, n_clusters):
        raise ValueError(
            f"init_memberships must have shape (n_samples, n_clusters) = {(n_rows, n_clusters)}, "
            f"got {memberships.shape}."
        )
    if not (used := memberships.any(axis=0)).all():
        raise ValueError(f"init_memberships leaves cluster {used.argmin()} empty.")
    totals = np.einsum("rk->r", memberships)[:, None]
    np.divide(memberships, totals, out=memberships, where=totals > 0)
    return memberships


def read_centers(init: Any, n_clusters: int, n_features: int) -> Array:
    centers = as_floats(init.toarray() if sparse.issparse(init) else init, "init")
    if centers.shape != (n_clusters, n_features):
        raise ValueError(
            f"init must have shape (n_clusters, n_features) = {(n_clusters, n_features)}, "
            f"got {centers.shape}."
        )
    if not np.isfinite(centers).all():
        row, column = first_index(~np.isfinite(centers))
        raise ValueError(
            f"init must be finite, got {centers[row, column]} at row {row}, column {column}."
        )
    return centers


def _is_mapped(rows: Any) -> bool:
    while isinstance(rows, np.ndarray):
        if isinstance(rows, np.memmap) and rows.filename is not None:
            # joblib maps arrays that were in memory to hand them to its workers.
            return "joblib_memmapping_folder" not in str(rows.filename)
        rows = rows.base
    return False


def read_source(
    estimator: Any, X: Any, sample_weight: Any, *, reset: bool, accept_sparse: bool
) -> tuple[Source, float]:
    """The source, and the unit of its weights."""
    rows = read_rows(estimator, X, reset=reset, accept_sparse=accept_sparse)
    weights, unit = read_weights(sample_weight, rows.shape[0])
    source = ArraySource(
        rows,
        weights,
        names=getattr(estimator, "feature_names_in_", None),
        n_threads=estimator.n_threads,
        in_memory=not _is_mapped(X),
    )
    return source, unit
