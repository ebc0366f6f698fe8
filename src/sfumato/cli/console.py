"""What commands show: summaries on standard output, progress and warnings on standard error."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sfumato.cli.options import Output
from sfumato.io.folder import SUMMARY, OutputFolder

if TYPE_CHECKING:
    from sfumato.io.roles import Roles
    from sfumato.io.table import Table

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_MAX_NAMES = 20


@dataclass(frozen=True)
class Grid:
    """A small table in a summary. Floats are shown to four significant digits."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]


def printable(text: object) -> str:
    """`text` without the characters that would steer a terminal."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", str(text))


def warn(message: object) -> None:
    print(f"Warning: {printable(message)}", file=sys.stderr)


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that says what is being done, beside a spinner on a terminal."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("")
        yield lambda text: display.update(task, description=printable(text))


def table_summary(table: "Table", roles: "Roles") -> dict[str, Any]:
    """The entries of summary.json that say what was read."""
    return {
        "input": table.source,
        "read_as": table.format,
        "n_rows": table.n_rows,
        "columns": roles.features,
        "carried": roles.carried,
    }


def table_lines(summary: Mapping[str, Any]) -> list[str]:
    """The entries of `table_summary`, in words."""
    from sfumato.io.features import counted

    how = ", ".join(_setting(*entry) for entry in summary["read_as"].items())
    lines = [
        f"Read {counted(summary['n_rows'], 'row')} from {summary['input']} ({how}).",
        f"Columns used: {_some(summary['columns'])}",
    ]
    if carried := [f"{name} ({reason})" for name, reason in summary["carried"].items()]:
        lines.append(f"Carried along: {_some(carried)}")
    return lines


def _setting(name: str, value: str) -> str:
    if name == "header":
        return "no header" if value == "no" else f"header in row {value}"
    return value if name in ("encoding", "format") else f"{name} {value!r}"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMES:,} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more


def write_summary(folder: OutputFolder, summary: Mapping[str, Any]) -> None:
    """Write summary.json, with the version and the list of files. Call it after the other files."""
    from importlib.metadata import version

    from sfumato.io.writers import write_json

    files = [*folder.names, SUMMARY]
    write_json(folder.file(SUMMARY), {**summary, "files": files, "sfumato": version("sfumato")})


def show_summary(folder: OutputFolder, output: Output, parts: Iterable[str | Grid]) -> None:
    """Print summary.json under --json, and else `parts`, its "notes" and where the files are.

    Call it after the folder's `with` block. Nothing in `parts` is read as markup.
    """
    import json

    text = (folder.path / SUMMARY).read_text(encoding="utf-8")
    summary = json.loads(text)
    if output.json:
        # Escaped, so that it is valid whatever the encoding of standard output.
        print(json.dumps(summary, indent=2))
        return
    for part in parts:
        print(printable(part if isinstance(part, str) else _render(part)))
    for note in summary.get("notes", ()):
        print(f"Note: {printable(note)}")
    print(printable(f"Wrote {', '.join(summary['files'])} to {folder.path}"))


def _render(grid: Grid) -> str:
    from rich.cells import cell_len

    rows = [list(map(_cell, row)) for row in (grid.header, *grid.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    is_text = [any(isinstance(row[n], str) for row in grid.rows) for n in range(len(widths))]

    def aligned(cell: str, width: int, left: bool) -> str:
        padding = " " * (width - cell_len(cell))
        return cell + padding if left else padding + cell

    lines = ("  " + "  ".join(map(aligned, row, widths, is_text)).rstrip() for row in rows)
    return "\n" + "\n".join(lines) + "\n"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else " ".join(printable(value).split())
