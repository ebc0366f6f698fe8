"""Files whose columns have types: Parquet, NumPy and MATLAB."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from tokenize import TokenError

import numpy as np
import polars as pl

from sfumato._types import Array
from sfumato.io._grid import Block, Grid, Types, batch_rows, check_width


def parquet_grid(source: Path | BytesIO) -> Grid:
    scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
    names = scan.collect_schema().names()
    check_width(len(names))

    def body(start: int, width: int, types: Types) -> Iterator[Block]:
        for frame in scan.collect_batches(chunk_size=batch_rows(width)):
            yield Block(pl.DataFrame({str(n): column for n, column in enumerate(frame)}))

    return Grid([], body, {"format": "parquet"}, names)


def npy_grid(source: Path | BytesIO) -> Grid:
    try:
        array = np.load(source, mmap_mode="r" if isinstance(source, Path) else None)
    except (ValueError, TypeError, EOFError, SyntaxError, TokenError) as error:
        raise ValueError(
            f"the file is damaged, cut short or holds Python objects ({error})"
        ) from None
    return _array_grid(array, {"format": "npy"})


def mat_grid(source: Path | BytesIO, variable: str | None) -> Grid:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        contents = loadmat(source)
    except NotImplementedError:
        raise ValueError("MATLAB's format 7.3 is not read; use save(..., '-v7')") from None
    except (MatReadError, OSError, LookupError, TypeError, UnboundLocalError) as error:
        raise ValueError(f"the MATLAB file is damaged or cut short ({error})") from None
    arrays = {
        name: value
        for name, value in contents.items()
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1
    }
    matrices = [name for name, value in arrays.items() if min(value.shape) > 1] or list(arrays)
    if variable is None and len(matrices) == 1:
        variable = matrices[0]
    if variable is None or variable not in arrays:
        listed = ", ".join(f"{name} {value.shape}" for name, value in arrays.items())
        raise ValueError(f"name a numeric matrix with --sheet; the file has {listed or 'none'}")
    array = arrays[variable]
    return _array_grid(array.T if len(array) == 1 else array, {"variable": variable})


def _array_grid(array: Array, format: dict[str, str]) -> Grid:
    fields = array.dtype.names
    if fields is None and array.ndim == 1:
        array = array[:, None]
    if array.ndim != (1 if fields else 2) or array.dtype.kind not in ("V" if fields else "biufU"):
        raise ValueError(
            f"a table is a 2-D array of real numbers; got shape {array.shape} of {array.dtype}"
        )
    check_width(len(fields) if fields else array.shape[1])

    def body(start: int, width: int, types: Types) -> Iterator[Block]:
        for first in range(0, len(array), batch_rows(width)):
            block = np.asarray(array[first : first + batch_rows(width)])
            if fields:
                frame = pl.DataFrame(
                    {str(n): _native(block[name]) for n, name in enumerate(fields)}
                )
            else:
                frame = pl.from_numpy(_native(block), orient="row")
            yield Block(frame)

    return Grid([], body, format, list(fields or [""] * array.shape[1]))


def _native(values: Array) -> Array:
    """`values` in a type and a byte order that Polars holds."""
    if values.dtype.kind in "SU":
        return values.astype(str)
    if values.dtype.kind == "f":
        return np.ascontiguousarray(values, np.float32 if values.itemsize <= 4 else np.float64)
    return np.ascontiguousarray(values, np.uint8 if values.dtype == bool else values.dtype.name)
