"""The form in which every kind of file reaches the reader."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import polars as pl

Row: TypeAlias = Sequence[str | None]

Types: TypeAlias = Mapping[int, type[pl.DataType]]

HEAD_ROWS = 1000
BATCH_CELLS = 2_000_000


@dataclass
class Grid:
    """Rows of cells, not yet divided into title, header and data.

    Attributes
    ----------
    head : list of rows
        The first rows as text, from which the layout is worked out. Empty for a typed file.
    body : callable
        ``body(start, width, types)`` yields the rows from `start` on, empty ones included, in
        frames of `width` columns. It may parse the columns numbered in `types`, which the caller
        fills as it learns about them, straight into those types.
    names : list of str, optional
        The column names of a typed file, which has no layout to work out. "" is no name.
    unclear_marks : dict
        What "." in 1.234 and "," in 1,234 mean if nothing else in the file tells: the decimal
        mark to assume. A mark that is not listed is ambiguous.
    format : dict
        How the file was read, for the summary.
    """

    head: list[Row]
    body: Callable[[int, int, Types], Iterator[pl.DataFrame]]
    format: dict[str, str]
    names: list[str] | None = None
    unclear_marks: dict[str, str] = field(default_factory=lambda: {".": ".", ",": "."})
    notes: list[str] = field(default_factory=list)


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((n for n in range(len(row), 0, -1) if (row[n - 1] or "").strip()), 0)


def batch_rows(width: int) -> int:
    """How many rows to handle at a time."""
    return max(BATCH_CELLS // max(width, 1), 256)
