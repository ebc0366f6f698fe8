"""What summary.json holds, and the same in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from sfumato.cli.clustering.files import MAX_ROWS_FOR_CORES
from sfumato.cli.clustering.job import Clustering
from sfumato.cli.clustering.tally import Tally
from sfumato.cli.console import Grid, table_lines, table_summary
from sfumato.io.features import counted
from sfumato.io.table import listing

_SHOWN_FEATURES, _SHOWN_CLUSTERS = 6, 30
_SCALINGS = {
    "standard": "each column to mean 0 and deviation 1",
    "range": "each column to the range 0 to 1",
    "max": "each column divided by its largest absolute value",
    "rows": "each row to mean 0 and deviation 1; the centres are in these units",
    "none": "none",
}


def summarize(result: Clustering, tally: Tally) -> dict[str, Any]:
    data, model, features = result.data, result.model, result.data.features
    summary = table_summary(data.table, data.roles) | {
        "n_clustered": len(features.X),
        "n_set_aside": len(features.set_aside.positions),
        "scale": features.scaling.method,
        "log": list(features.scaling.log),
        "min_std": features.min_std,
        "max_missing": features.max_missing,
        "seed": result.settings.seed,
        "n_clusters": len(tally.sizes),
        "m": model.m_,
        "objective": model.objective_,
        "n_iter": model.n_iter_,
        "converged": model.converged_,
        "core": tally.core,
        "sizes": tally.sizes,
        "core_sizes": tally.core_sizes,
        "mean_memberships": tally.membership_sums / np.where(tally.sizes, tally.sizes, np.nan),
        "centers": result.centers,
    }
    if data.truth is not None:
        summary["truth"] = tally.agreement()
    return summary | {"notes": [*data.table.notes, *features.notes, *_notes(result, tally)]}


def _notes(result: Clustering, tally: Tally) -> Iterator[str]:
    settings, sizes = result.settings, tally.sizes
    if settings.m == "auto" and result.model.m_ < 2:
        yield f"Lowered m from 2 to {result.model.m_:.3g}, because centres merged; -m sets it."
    tiny = np.flatnonzero(sizes < min(0.02 * sizes.sum(), sizes.mean() / 10))
    if len(tiny):
        yield (
            f"Very few rows ({counted(sizes[tiny].sum(), 'row')} in all) are in cluster "
            f"{listing(tiny.tolist())}. Check them for outliers and typing errors, or try --log "
            "on skewed columns, or a smaller -c."
        )
    if settings.core is not None and result.data.table.n_rows > MAX_ROWS_FOR_CORES:
        yield f"cores.csv is written only for tables of at most {MAX_ROWS_FOR_CORES:,} rows."


def describe(summary: Mapping[str, Any]) -> Iterator[str | Grid]:
    """The summary for a person to read."""
    yield from table_lines(summary)
    logs = f"logarithms of {', '.join(summary['log'])}, then " if summary["log"] else ""
    yield f"Scaling: {logs}{_SCALINGS[summary['scale']]}"
    ending = "converged after" if summary["converged"] else "had not converged after"
    yield (
        f"\nFound {counted(summary['n_clusters'], 'cluster')} in "
        f"{counted(summary['n_clustered'], 'row')} with m = {summary['m']:.4g}. The fit {ending} "
        f"{counted(summary['n_iter'], 'iteration')}, at an objective of {summary['objective']:.6g}."
    )
    shown = summary["columns"] if len(summary["columns"]) <= _SHOWN_FEATURES else []
    figures = (summary[key] for key in ("sizes", "core_sizes", "mean_memberships", "centers"))
    rows = [
        [k, int(size), int(core), round(mean, 2) if size else None, *center[: len(shown)]]
        for k, (size, core, mean, center) in enumerate(zip(*figures, strict=True))
    ]
    header = ["cluster", "rows", f"core (> {summary['core']:g})", "mean membership", *shown]
    yield Grid(header, rows[:_SHOWN_CLUSTERS])
    if len(rows) > _SHOWN_CLUSTERS:
        yield f"The other {len(rows) - _SHOWN_CLUSTERS} are in summary.json."
    if truth := summary.get("truth"):
        yield (
            f"Against {truth['column']}: {truth['matched']:,} of {truth['n_rows']:,} rows match, "
            f"and the adjusted Rand index is {truth['adjusted_rand_index']:.3f}."
        )
        if len(truth["counts"]) <= _SHOWN_CLUSTERS and len(rows) <= 12:
            header = [truth["column"], *(f"cluster {k}" for k in range(len(rows)))]
            yield Grid(header, [[name, *map(int, row)] for name, row in truth["counts"].items()])
