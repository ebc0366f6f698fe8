"""`sfumato grade`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from sfumato.cli.console import progress, show_summary
from sfumato.cli.options import OUTPUT, READING, Output, text_option
from sfumato.io.options import ColumnChoice, ReadOptions


def command(
    standards: Annotated[
        Path, Argument(metavar="STANDARDS", help="Table of each indicator's limit for each grade.")
    ],
    samples: Annotated[
        Path, Argument(metavar="SAMPLES", help="Table of values, with a row for each sample.")
    ],
    weights: Annotated[
        str | None,
        Option(metavar="LIST", help="Indicators' weights: 5,3,2 in order, or a=5,b=3,c=2."),
    ] = None,
    operator: Annotated[
        Literal["weighted-mean", "max-min"],
        Option(metavar="NAME", help="How indicators combine: weighted-mean or max-min."),
    ] = "weighted-mean",
    steps: Annotated[
        bool,
        Option(
            "--steps",
            metavar="",
            help="Write each sample's matrix to steps.xlsx.",
            rich_help_panel=OUTPUT,
        ),
    ] = False,
    standards_sheet: Annotated[
        str | None, text_option(READING, "NAME", "Sheet of the standards; --sheet is the samples'.")
    ] = None,
    *,
    choice: ColumnChoice,
    reading: ReadOptions,
    output: Output,
) -> None:
    """Grade each sample against a table of standards."""
    with output.folder("grade", samples, standards) as folder, progress() as say:
        say(f"Reading {samples}")
        from sfumato.cli.recognizing.grading import run
        from sfumato.cli.recognizing.inputs import read_inputs

        inputs = read_inputs(standards, standards_sheet, samples, reading, choice, graded=True)
        say("Grading")
        summary = run(inputs, weights, operator, steps, folder)
    show_summary(folder, output, summary)
