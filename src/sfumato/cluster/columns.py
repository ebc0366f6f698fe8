"""The columns of a table with numbers and categories, each parsed into one or the other."""

import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from sfumato._types import Array

# Text with more distinct values than this, nearly all of them numbers, is a column gone wrong.
_FEW_VALUES, _NEARLY_ALL = 10, 0.9
# Whole numbers below this are counted instead of sorted.
_COUNTABLE = 1 << 20


class Factor(NamedTuple):
    """A column as indices into its distinct values. A gap has the index -1."""

    values: list[Any]
    indices: Array

    def mapped(self, numbers: Sequence[float]) -> Array:
        """The column with these numbers for its values, and NaN in its gaps."""
        return np.asarray(np.array([*numbers, np.nan])[self.indices])

    def first_row(self, position: int) -> int:
        return int((self.indices == position).argmax())


def _is_gap(value: Any) -> bool:
    # pandas' NA has no truth value, so it is known by name.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _plain(value: Any) -> Any:
    """As a type that a model file can hold. Dates and the like become their text."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral):
        return int(value)
    return float(value) if isinstance(value, Real | Decimal) else str(value)


def _factorize_numbers(column: Array) -> Factor:
    low, high = np.fmin.reduce(column), np.fmax.reduce(column)
    if column.dtype.kind != "b" and 0 <= low <= high < min(_COUNTABLE, 4 * len(column)):
        filled = np.fmin(column, np.float64(high) + 1)
        whole = filled.astype(np.intp)
        if high == int(high) and (whole == filled).all():
            present = np.bincount(whole)[: int(high) + 1] > 0
            values = np.flatnonzero(present).astype(column.dtype)
            return Factor(values.tolist(), np.r_[present.cumsum() - 1, -1][whole])
    values, indices = np.unique(column, return_inverse=True)
    indices[column != column] = -1
    return Factor(values[values == values].tolist(), indices)


def factorize(column: Any, name: str) -> Factor:
    """`column` is a pandas or Polars series, or an array."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        if np.isinf(column).any():
            raise ValueError(f"X contains infinity in {name}.")
        return _factorize_numbers(column)
    if hasattr(column, "to_physical"):
        import polars as pl

        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            text = column.cast(pl.String)
            distinct = text.drop_nulls().unique()
            indices = text.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1)
            return Factor(distinct.to_list(), indices.to_numpy())
    try:
        if hasattr(column, "factorize"):
            indices, distinct = column.factorize()
            return Factor([_plain(value) for value in distinct.tolist()], indices)
        entries = column.tolist() if isinstance(column, np.ndarray) else column.to_list()
        values = [value for value in dict.fromkeys(entries) if not _is_gap(value)]
    except TypeError as error:
        raise TypeError(
            f"X has an {error} in {name}, but each argument must be a string or a number."
        ) from None
    positions = {value: position for position, value in enumerate(values)}
    indices = np.array([positions.get(entry, -1) for entry in entries], np.intp)
    return Factor([_plain(value) for value in values], indices)


def _kind(column: Any) -> str:
    """NumPy's letter for the column's type, with C for a categorical one."""
    dtype = column.dtype
    if hasattr(dtype, "kind"):
        return "C" if dtype.name == "category" else str(dtype.kind)
    if dtype.is_numeric():
        return "f"
    if dtype.is_temporal():
        return "M"
    return "C" if str(dtype).startswith(("Categorical", "Enum", "Boolean")) else "O"


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except ValueError:
        return None


def _refuse_cell(factor: Factor, position: int, name: str, advice: str) -> ValueError:
    row, value = factor.first_row(position), factor.values[position]
    return ValueError(f"X has {value!r} at row {row}, {name}, {advice}")


def parse_numbers(column: Any, name: str) -> Array:
    """As float64, with NaN in the gaps."""
    if _kind(column) in "biuf":
        if hasattr(column, "factorize"):
            return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
        return np.asarray(column, np.float64)
    return _numbers_of(factorize(column, name), name)


def _numbers_of(factor: Factor, name: str) -> Array:
    numbers = [_as_number(value) for value in factor.values]
    if None in numbers:
        advice = "which must hold numbers unless it is listed in `categorical`."
        raise _refuse_cell(factor, numbers.index(None), name, advice)
    return factor.mapped(numbers)  # type: ignore[arg-type]


def parse_either(column: Any, name: str) -> Array | Factor:
    """Text, truth values and categorical types are categories; what is ambiguous is refused."""
    kind = _kind(column)
    if kind in "iuf":
        return parse_numbers(column, name)
    if kind in "cmM":
        raise ValueError(
            f"X has the type {column.dtype} in {name}. Turn it into real numbers, leave it out, "
            "or list it in `categorical`."
        )
    factor = factorize(column, name)
    if kind in "bC":
        return factor
    if all(type(value) in (int, float) for value in factor.values):
        return _numbers_of(factor, name)
    numbers = [_as_number(value) for value in factor.values]
    count = sum(number is not None and math.isfinite(number) for number in numbers)
    has_fractions = any(type(value) is float and value % 1 for value in factor.values)
    if has_fractions or (count > _FEW_VALUES and count >= _NEARLY_ALL * len(numbers)):
        is_text = [isinstance(value, str) for value in factor.values]
        position = numbers.index(None) if None in numbers else is_text.index(any(is_text))
        advice = "which looks numeric but has text. Convert it, or list it in `categorical`."
        raise _refuse_cell(factor, position, name, advice)
    return factor


def table_columns(X: Any) -> list[Any] | None:
    """The columns of a frame, list or array that may hold text; None for any other input."""
    if hasattr(X, "get_columns"):
        return list(X.get_columns())
    if hasattr(X, "iloc") and hasattr(X, "columns") and not hasattr(X, "dask"):
        return [column for _, column in X.items()]
    if isinstance(X, list | tuple):
        X = np.array(X, object)
    if not isinstance(X, np.ndarray) or X.dtype.kind not in "OUTb":
        return None
    if X.ndim != 2:
        raise ValueError(
            f"X must be a 2D table with rows of equal length, got the shape {X.shape}. "
            "Reshape your data."
        )
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), None, X.data)  # type: ignore[call-overload]
    return list(np.asarray(X).T)


def chosen_columns(categorical: Any, n_columns: int, names: Sequence[str] | None) -> Array:
    """A mask, from a mask or a list of names or positions."""
    if isinstance(categorical, str) or not np.iterable(categorical):
        raise ValueError(
            f"categorical must be 'auto', or a list of names or positions, got {categorical!r}."
        )
    entries = list(categorical)
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != n_columns:
            raise ValueError(
                f"categorical must have {n_columns} entries as a mask, got {len(entries)}."
            )
        return np.array(entries)
    mask, known = np.zeros(n_columns, bool), [] if names is None else list(names)
    for entry in entries:
        if isinstance(entry, Integral) and -n_columns <= int(entry) < n_columns:
            mask[int(entry)] = True
        elif entry in known:
            mask[known.index(entry)] = True
        else:
            raise ValueError(f"categorical lists {entry!r}, which is not a column of X.")
    return mask
