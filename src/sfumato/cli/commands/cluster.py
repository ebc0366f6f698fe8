"""`sfumato cluster`."""

from typing import Annotated

from typer import Option

from sfumato.cli.console import progress, show_summary, write_summary
from sfumato.cli.options import COLUMNS, Format, Log, Output, Scale, Seed, TablePath, text_option
from sfumato.io.options import ColumnChoice, ReadOptions

_ROWS = "Rows (as in Mfuzz)"


def command(
    table: TablePath,
    clusters: Annotated[
        int, Option("--clusters", "-c", min=1, metavar="N", help="Number of clusters.")
    ],
    fuzzifier: Annotated[
        str, Option("--fuzzifier", "-m", metavar="M", help="A number from 1, auto or mfuzz.")
    ] = "auto",
    seed: Seed = 0,
    scale: Scale = "standard",
    log: Log = None,
    truth: Annotated[
        str | None, text_option(COLUMNS, "COLUMN", "Known classes to compare with.", "--truth")
    ] = None,
    min_std: Annotated[
        float | None, text_option(_ROWS, "SD", "Set aside rows that vary no more than this.")
    ] = None,
    max_missing: Annotated[
        float | None,
        text_option(_ROWS, "SHARE", "Set aside rows with more gaps; 0.25 with --scale rows."),
    ] = None,
    core: Annotated[
        float | None, text_option(_ROWS, "LEVEL", "List each cluster's rows above this, as 0.5.")
    ] = None,
    format: Format = "csv",
    *,
    choice: ColumnChoice,
    reading: ReadOptions,
    output: Output,
) -> None:
    """Find fuzzy clusters among the rows of a table."""
    if core is not None and not 0 <= core < 1:
        raise ValueError(f"--core must be at least 0 and below 1; got {core:g}")
    m = _parse_fuzzifier(fuzzifier)
    with output.folder("cluster", table) as folder, progress() as say:
        say(f"Reading {table}")
        from sfumato.cli.clustering.files import write_tables
        from sfumato.cli.clustering.job import Settings, fit, load_data
        from sfumato.cli.clustering.summary import describe, summarize

        settings = Settings(clusters, m, scale, log or (), min_std, max_missing, core, truth, seed)
        result = fit(load_data(table, reading, choice, settings), settings, say)
        summary = summarize(result, write_tables(result, folder, format, say))
        write_summary(folder, summary)
    show_summary(folder, output, describe(summary))


def _parse_fuzzifier(text: str) -> float | str:
    if text.lower() in ("auto", "mfuzz"):
        return text.lower()
    try:
        if 1 <= float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise ValueError(f"-m must be a number of at least 1, auto or mfuzz; got {text!r}")
