"""`sfumato topics`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sfumato.cli.console import progress, show_summary, write_summary
from sfumato.cli.options import Output, Seed, text_option
from sfumato.io.options import ReadOptions

_TEXT = "Documents"


def command(
    source: Annotated[
        Path,
        Argument(
            metavar="FOLDER_OR_TABLE",
            help="A folder of text files, or a table with a column of text; - is standard input.",
            show_default=False,
        ),
    ],
    clusters: Annotated[
        int, Option("--clusters", "-c", min=1, metavar="N", help="Number of topics.")
    ],
    seed: Seed = 0,
    text: Annotated[
        list[str] | None,
        text_option(_TEXT, "LIST", "The table's columns of text. Default: the wordiest."),
    ] = None,
    lines: Annotated[
        bool,
        Option(
            "--lines",
            metavar="",
            help="Each line of the file is a document.",
            rich_help_panel=_TEXT,
        ),
    ] = False,
    stop_words: Annotated[
        list[str] | None, text_option(_TEXT, "LIST", "Words to ignore, with commas between.")
    ] = None,
    terms: Annotated[
        int, Option(min=1, metavar="N", help="Words to list for each topic.", rich_help_panel=_TEXT)
    ] = 10,
    *,
    reading: ReadOptions,
    output: Output,
) -> None:
    """Find topics in English or Chinese documents, and each document's mixture of them."""
    with output.folder("topics", source) as folder, progress() as say:
        say(f"Reading {source}")
        from sfumato.cli.documents.corpus import read_corpus
        from sfumato.cli.documents.results import describe, summarize, write_tables
        from sfumato.text import cluster_documents

        corpus = read_corpus(source, text or (), lines, reading)
        say(f"Finding topics in {len(corpus.texts):,} documents")
        ignored = re.split(r"[,，、\s]+", ",".join(stop_words or ()))
        topics = cluster_documents(
            corpus.texts, clusters, n_terms=terms, stop_words=ignored, random_state=seed
        )
        summary = summarize(corpus, topics, seed)
        write_tables(corpus, topics, summary, folder)
        write_summary(folder, summary)
    show_summary(folder, output, describe(summary))
