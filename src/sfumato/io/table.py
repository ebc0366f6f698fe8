"""A table that has been read: what its columns hold, and its rows in batches."""

import difflib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import itemgetter, methodcaller
from types import MappingProxyType

import numpy as np
import polars as pl

from sfumato._types import Array
from sfumato.io._grid import Source
from sfumato.io._numbers import is_ascii, tidy
from sfumato.io._spool import stack_rows

_SAMPLE_SIZE = 5000


@dataclass
class Batch:
    """Consecutive rows of a table.

    Attributes
    ----------
    rows : range or ndarray of shape (n,)
        Their numbers in the file, counted from 1 as a spreadsheet does.
    cells : dict of Series
        Every column. Plain numbers in a long text file may be here as numbers: see `as_written`.
        The series do not bear users' names, because Polars reads a name such as ``*`` or ``^a$``
        as a pattern.
    parsed : dict of Series
        The text columns as floats, with null for a word and NaN for a missing value.
    """

    rows: range | Array
    cells: dict[str, pl.Series]
    parsed: dict[str, pl.Series]
    source: Source | None = None

    @property
    def row_numbers(self) -> Array:
        rows = self.rows
        return np.arange(rows.start, rows.stop) if isinstance(rows, range) else rows

    def split(self, size: int) -> Iterator["Batch"]:
        """The same rows, at most `size` at a time."""
        for start in range(0, len(self.rows), size):
            rows = slice(start, start + size)
            yield self._select(self.rows[rows], itemgetter(rows))

    def filter(self, wanted: Array) -> "Batch":
        return self._select(self.row_numbers[wanted], methodcaller("filter", pl.Series(wanted)))

    def _select(self, rows: range | Array, pick: Callable[[pl.Series], pl.Series]) -> "Batch":
        cells, parsed = (
            {n: pick(c) for n, c in part.items()} for part in (self.cells, self.parsed)
        )
        return Batch(rows, cells, parsed, self.source)

    def as_written(self, names: Iterable[str]) -> "Batch":
        """The same rows, with the `cells` of those columns exactly as the file has them."""
        lost = {name for name in names if self.cells[name].dtype != pl.String}
        if self.source is None or not lost:
            return self
        positions = {name: n for n, name in enumerate(self.cells) if name in lost}
        text = self.source.cells(list(positions.values()))[self.row_numbers - self.source.first_row]
        return replace(
            self,
            cells=self.cells | dict(zip(positions, text, strict=True)),
            parsed=self.parsed | {name: self.numbers(name) for name in lost},
        )

    def written(self, names: Sequence[str]) -> dict[str, pl.Series]:
        """Only those columns of `as_written`."""
        cells = self.as_written(names).cells
        return {name: cells[name] for name in names}

    def words(self, name: str) -> pl.Series:
        """One column as text, with null for a missing value."""
        is_missing = self.numbers(name).is_nan().fill_null(False)
        return self.written([name])[name].cast(pl.String).set(is_missing, None)

    def numbers(self, name: str) -> pl.Series:
        """One column in the form of `parsed`, whatever its type."""
        if name in self.parsed:
            return self.parsed[name]
        cells = self.cells[name]
        if cells.dtype.is_numeric():
            if cells.dtype not in (pl.Float32, pl.Float64):
                cells = cells.cast(pl.Float64)
            return cells.fill_null(np.nan) if cells.has_nulls() else cells
        return pl.select(pl.when(cells.is_null()).then(np.nan)).to_series()


@dataclass
class Column:
    """What one column holds, gathered while the table is read.

    Attributes
    ----------
    named : bool
        False if the file gave no name and `name` is made up.
    n_numbers, n_words : int
        The remaining cells are missing.
    first_word : (int, str) or None
        The row and text of the first cell that is not a number.
    whole, rising, padded : bool
        Whether the numbers are all whole, never fall, and include one like 007.
    sample : ndarray
        Up to a few thousand of the numbers, evenly spread and in order.
    """

    name: str
    named: bool = True
    n_numbers: int = 0
    n_words: int = 0
    first_word: tuple[int, str] | None = None
    minimum: float = np.inf
    maximum: float = -np.inf
    whole: bool = True
    rising: bool = True
    padded: bool = False
    single_precision: bool = False
    ascii: bool = True
    sample: Array = field(default_factory=lambda: np.empty(0))
    _stride: int = 1

    def update(self, batch: Batch) -> None:
        cells, numbers = batch.cells[self.name], batch.numbers(self.name)
        self.single_precision = numbers.dtype == pl.Float32
        if numbers.has_nulls():
            self.n_words += numbers.null_count()
            if self.first_word is None:
                position = int(numbers.is_null().arg_true()[0])
                self.first_word = int(batch.rows[position]), str(cells[position])
        values = numbers.to_numpy()
        if len(values) and math.isnan(values.min()):
            values = values[~np.isnan(values)]
        if cells.dtype == pl.String and len(values) < len(cells):
            self.ascii = self.ascii and is_ascii(cells)
        if not len(values):
            return
        self.whole = bool(
            self.whole and values[0] == np.rint(values[0]) and (values == np.rint(values)).all()
        )
        self.rising = bool(
            self.rising and values[0] >= self.maximum and (values[1:] >= values[:-1]).all()
        )
        if self.whole and not self.padded and cells.dtype == pl.String:
            # Comparing is far quicker than matching, and leaves few cells.
            self.padded = bool(cells.filter(cells < "1").str.contains(r"^\s*0[0-9]+\s*$").any())
        self.minimum = min(self.minimum, float(values.min()))
        self.maximum = max(self.maximum, float(values.max()))
        while (self.n_numbers + len(values)) > _SAMPLE_SIZE * self._stride:
            self._stride, self.sample = 2 * self._stride, self.sample[::2]
        self.sample = np.concatenate(
            [self.sample, values[-self.n_numbers % self._stride :: self._stride]]
        )
        self.n_numbers += len(values)


@dataclass
class Table:
    """A table of any size. `read_table` makes one.

    Attributes
    ----------
    source : str
        The file's name, for messages.
    columns : dict of Column
        By name, in the file's order. Names are unique.
    n_rows : int
        The rows of data, without title, header, totals and empty rows.
    format : dict
        How the file was read: its encoding, delimiter, sheet and so on.
    notes : list of str
        Sentences on what the reader set aside or assumed. Commands show them.
    batches : callable
        Yields the rows as `Batch` objects, as often as it is called.
    """

    source: str
    columns: dict[str, Column]
    n_rows: int
    format: dict[str, str]
    notes: list[str]
    batches: Callable[[], Iterator[Batch]]

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def resolve(self, lists: Iterable[str], option: str = "the list") -> list[str]:
        """The columns meant by comma-separated `lists`, which came from `option`.

        An entry is a name, a position counted from 1, or a range FIRST..LAST of either. A name
        may itself hold commas, and its case and spacing need not be exact.
        """
        found: list[str] = []
        for text in lists:
            parts = re.split("([,，])", text)
            while parts:
                for end in range(len(parts), 0, -2):
                    if names := self._entry("".join(parts[:end])):
                        break
                else:
                    if parts[0].strip():
                        raise ValueError(f"{option}: {self._no_such_column(parts[0].strip())}")
                found += names
                parts = parts[end + 1 :]
        return list(dict.fromkeys(found))

    def find(self, name: str) -> str | None:
        """The one column called `name`, apart from case, spacing and full-width letters."""
        if name in self.columns:
            return name
        wanted = _loosely(name)
        matches = [column for column in self.columns if _loosely(column) == wanted]
        return matches[0] if len(matches) == 1 else None

    def _entry(self, entry: str) -> list[str]:
        entry, names = entry.strip(), self.names
        if name := self.find(entry):
            return [name]
        if entry.isdecimal() and 1 <= int(entry) <= len(names):
            return [names[int(entry) - 1]]
        first, dots, last = entry.partition("..")
        if dots and (start := self._entry(first)) and (stop := self._entry(last)):
            return names[names.index(start[0]) : names.index(stop[-1]) + 1]
        return []

    def _no_such_column(self, name: str) -> str:
        close = difflib.get_close_matches(name, self.names, 1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It has {listing(self.names)}."
        return f"{self.source} has no column {name!r}. {advice}"

    def numbers(
        self,
        names: Sequence[str],
        *,
        allow_missing: bool = True,
        categories: Mapping[str, list[str]] = MappingProxyType({}),
    ) -> Array:
        """The columns as a new C-ordered array, with NaN for missing values.

        A column in `categories` holds each cell's position among the values listed there.

        Returns
        -------
        ndarray of shape (n_rows, len(names))
            float32 if every column is, else float64. A large one is a `numpy.memmap`.

        Raises
        ------
        ValueError
            Naming the first cell that is a word, infinite, or missing when that is not allowed.
        """
        columns = [self.columns[name] for name in names if name not in categories]
        for column in columns:
            if column.first_word:
                row, word = column.first_word
                raise ValueError(
                    f"{self.source}: row {row}, column {column.name!r}: {word[:60]!r} is not a "
                    "number like the others. Correct or empty the cell, or leave the column out "
                    "with --exclude"
                )
            if column.minimum == -np.inf or column.maximum == np.inf:
                self._refuse(column.name, np.isinf, "the value is infinite")
            if not allow_missing and column.n_numbers < self.n_rows:
                self._refuse(column.name, np.isnan, "the value is missing, and is needed here")
        single = not categories and all(column.single_precision for column in columns)

        def block(batch: Batch) -> Array:
            numbers = {
                name: category_codes(batch.words(name), categories[name])
                if name in categories
                else batch.numbers(name)
                for name in names
            }
            return pl.DataFrame(numbers).to_numpy(order="c")

        shape = self.n_rows, len(names)
        return stack_rows(map(block, self.batches()), shape, np.float32 if single else np.float64)

    def _refuse(self, name: str, is_bad: Callable[[Array], Array], cause: str) -> None:
        for batch in self.batches():
            for position in np.flatnonzero(is_bad(batch.numbers(name).to_numpy()))[:1]:
                row = batch.rows[position]
                raise ValueError(f"{self.source}: row {row}, column {name!r}: {cause}")

    def cells(self, names: Sequence[str]) -> pl.DataFrame:
        """The columns as they were written, all in memory. Use `batches` for a large table."""
        return pl.concat([pl.DataFrame(batch.written(names)) for batch in self.batches()])

    def text(self, name: str) -> list[str]:
        """One column as strings, with "" for an empty cell."""
        return self.cells([name]).to_series().alias("").cast(pl.String).fill_null("").to_list()

    def categories(self, name: str, most: int) -> list[str] | None:
        """The column's distinct values, sorted, or None if there are more than `most`."""
        found: set[str] = set()
        for batch in self.batches():
            found.update(
                _as_category(batch.words(name).drop_nulls().unique()).unique().head(most + 1)
            )
            if len(found) > most:
                return None
        return sorted(found)

    def row_number(self, position: int) -> int:
        """The row of the file, counted from 1, that holds the data row `position`."""
        for batch in self.batches():
            if position < len(batch.rows):
                return int(batch.rows[position])
            position -= len(batch.rows)
        raise IndexError("the position is beyond the table's end")


def _as_category(cells: pl.Series) -> pl.Series:
    # A column of whole numbers is written 4 or 4.0, as its file or frame has gaps or not.
    return cells.str.strip_chars().str.replace(r"^(-?[0-9]+)\.0+$", "${1}")


def category_codes(cells: pl.Series, values: list[str]) -> pl.Series:
    """Each cell's position in `values`: their count if it is not there, and NaN if it is null."""
    known = _as_category(pl.Series(values, dtype=pl.String))
    codes = _as_category(cells).replace_strict(
        known, np.arange(len(values), dtype=float), default=len(values), return_dtype=pl.Float64
    )
    return codes.set(cells.is_null(), np.nan)


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", tidy(name)).casefold()


def listing(names: Sequence[object], limit: int = 12) -> str:
    """The first few of `names`, for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + more


def unique_names(names: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """`names`, with _2, _3, ... added to those that are repeated or `taken`."""
    used, later, result = set(taken), set(names), []
    for name in names:
        candidate, count = name, 1
        while candidate in used or (count > 1 and candidate in later):
            count += 1
            candidate = f"{name}_{count}"
        used.add(candidate)
        result.append(candidate)
    return result
