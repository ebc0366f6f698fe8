"""`sfumato recognize`."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from typer import Argument, Option

from sfumato.cli.console import progress, show_summary
from sfumato.cli.options import OUTPUT, READING, Output, text_option
from sfumato.io.options import ColumnChoice, ReadOptions

Measure = Literal["max-min", "min-mean", "hamming", "euclidean", "lattice", "lattice-mean"]


def command(
    patterns: Annotated[
        Path, Argument(metavar="PATTERNS", help="Table of each pattern's name and degrees.")
    ],
    samples: Annotated[
        Path, Argument(metavar="SAMPLES", help="Table of degrees, with a row for each sample.")
    ],
    measure: Annotated[
        Measure, Option(metavar="NAME", help=f"Closeness: {', '.join(get_args(Measure))}.")
    ] = "max-min",
    steps: Annotated[
        bool,
        Option(
            "--steps", metavar="", help="Write the working to steps.xlsx.", rich_help_panel=OUTPUT
        ),
    ] = False,
    patterns_sheet: Annotated[
        str | None, text_option(READING, "NAME", "Sheet of the patterns; --sheet is the samples'.")
    ] = None,
    *,
    choice: ColumnChoice,
    reading: ReadOptions,
    output: Output,
) -> None:
    """Find the nearest pattern for each sample."""
    with output.folder("recognize", samples, patterns) as folder, progress() as say:
        say(f"Reading {samples}")
        from sfumato.cli.recognizing.inputs import read_inputs
        from sfumato.cli.recognizing.nearness import run

        inputs = read_inputs(patterns, patterns_sheet, samples, reading, choice)
        say("Comparing")
        summary = run(inputs, measure, steps, folder)
    show_summary(folder, output, summary)
