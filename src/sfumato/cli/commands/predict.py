"""`sfumato predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from sfumato.cli.console import progress, show_summary, write_summary
from sfumato.cli.options import Format, Output, TablePath
from sfumato.io.options import ColumnChoice, ReadOptions


def command(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A model.json, or the folder that holds it.")
    ],
    table: TablePath,
    format: Format = "csv",
    *,
    choice: ColumnChoice,
    reading: ReadOptions,
    output: Output,
) -> None:
    """Give new rows their memberships, with a saved model's own columns and scaling."""
    if output.output and output.output.resolve() in (model.resolve(), model.resolve().parent):
        raise ValueError(f"{output.output} holds the model and its results; choose another with -o")
    with output.folder("predict", table, model) as folder, progress() as say:
        say(f"Reading {table}")
        from sfumato.cli.clustering.files import write_memberships
        from sfumato.cli.clustering.predicting import apply_model, describe, summarize

        result, drift = apply_model(model, table, reading, choice)
        summary = summarize(result, write_memberships(result, folder, format, say), drift)
        write_summary(folder, summary)
    show_summary(folder, output, describe(summary))
