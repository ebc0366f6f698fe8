"""`sfumato cluster`."""

from typing import Annotated

from sfumato.cli.clustering.settings import Settings, parse_counts, parse_number
from sfumato.cli.console import progress, show_summary, write_summary
from sfumato.cli.options import (
    COLUMNS,
    Format,
    Log,
    NoReport,
    Output,
    Scale,
    Seed,
    TablePath,
    text_option,
)
from sfumato.cluster.catalog import METHODS
from sfumato.io.options import ColumnChoice, ReadOptions

_METHOD, _ROWS, _WHERE = "Method", "Rows (as in Mfuzz)", "Where to run"


def command(
    table: TablePath,
    clusters: Annotated[
        str | None,
        text_option(
            _METHOD, "N", "How many, or a range to choose from. Default: 2..11.", "--clusters", "-c"
        ),
    ] = None,
    fuzzifier: Annotated[
        str,
        text_option(
            _METHOD,
            "M",
            "1 is crisp, more is softer; or auto (the default) or mfuzz.",
            "--fuzzifier",
            "-m",
        ),
    ] = "auto",
    method: Annotated[
        str, text_option(_METHOD, "NAME", f"{', '.join(METHODS)}. Default: fcm.")
    ] = "fcm",
    metric: Annotated[
        str,
        text_option(
            _METHOD, "NAME", "For fcm: euclidean (the default), manhattan, cosine, mahalanobis."
        ),
    ] = "euclidean",
    noise: Annotated[
        str | None,
        text_option(
            _METHOD, "DISTANCE", "For fcm: rows this far from every centre are noise; or auto."
        ),
    ] = None,
    vigilance: Annotated[
        float | None,
        text_option(_METHOD, "LEVEL", "For art: from 0 to 1; higher gives more clusters."),
    ] = None,
    seed: Seed = 0,
    scale: Scale = "standard",
    log: Log = None,
    categorical: Annotated[
        list[str] | None, text_option(COLUMNS, "LIST", "For prototypes: these are categories too.")
    ] = None,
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
        float | None,
        text_option(_ROWS, "LEVEL", "List rows with a higher membership in cores.csv."),
    ] = None,
    device: Annotated[str, text_option(_WHERE, "NAME", "cpu (the default) or cuda.")] = "cpu",
    scheduler: Annotated[
        str | None, text_option(_WHERE, "ADDRESS", "Fit on this running Dask cluster.")
    ] = None,
    format: Format = "csv",
    no_report: NoReport = False,
    *,
    choice: ColumnChoice,
    reading: ReadOptions,
    output: Output,
) -> None:
    """Find fuzzy clusters among the rows of a table.

    It chooses the columns, the number of clusters and m, unless you give them.
    """
    if method not in METHODS:
        raise ValueError(f"--method must be one of {', '.join(METHODS)}; got {method!r}")
    settings = Settings(
        counts=parse_counts(clusters),
        method=method,
        metric=metric,
        m=parse_number("-m", fuzzifier, 1, "auto", "mfuzz"),
        noise=None if noise is None else parse_number("--noise", noise, 0, "auto"),
        vigilance=vigilance,
        scale=scale,
        log=log or (),
        categorical=categorical or (),
        min_std=min_std,
        max_missing=max_missing,
        core=core,
        truth=truth,
        seed=seed,
        device=device,
        scheduler=scheduler,
    )
    with output.folder("cluster", table) as folder, progress() as say:
        say(f"Reading {table}")
        from sfumato.cli.clustering.files import write_memberships, write_model
        from sfumato.cli.clustering.job import cluster_table
        from sfumato.cli.clustering.summary import describe, repeat_command, summarize

        result = cluster_table(table, reading, choice, settings, say)
        tally = write_memberships(result, folder, format, say)
        write_model(result, folder)
        say("Checking the clusters")
        summary = summarize(result, tally, repeat_command(table, reading, choice, settings))
        if not no_report:
            say("Writing the report")
            from sfumato.cli.clustering import page

            page.write(result, summary, folder)
        write_summary(folder, summary)
    show_summary(folder, output, describe(summary))
