"""The tables that `sfumato cluster` writes."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from sfumato._types import Array
from sfumato.cli.clustering.job import Assigned, Clustering
from sfumato.cli.clustering.tally import Tally
from sfumato.io.folder import OutputFolder
from sfumato.io.options import TableFormat
from sfumato.io.table import unique_names
from sfumato.io.writers import beside, write_csv, write_parquet

# The list of cores is sorted in memory.
MAX_ROWS_FOR_CORES = 2_000_000


def write_tables(
    result: Clustering, folder: OutputFolder, format: TableFormat, say: Callable[[str], None]
) -> Tally:
    """Write the memberships, the centres and the lists of rows, in one pass over the table."""
    table, roles, aside = result.data.table, result.data.roles, result.data.features.set_aside
    tally, cores, left_out = Tally(result), [], []
    wants_cores = result.settings.core is not None or result.settings.scale == "rows"
    ascii = all(table.columns[name].ascii for name in roles.carried)

    def listed(part: Assigned, wanted: Array, **results: Array) -> pl.DataFrame:
        names = table.cells_of(part.batch, [roles.id] if roles.id else [])
        return beside(names, pl.DataFrame({"row": part.batch.row_numbers, **results})).filter(
            wanted
        )

    def memberships() -> Iterator[pl.DataFrame]:
        done = 0
        for part in result.assigned():
            say(f"Writing memberships: {done / table.n_rows:.0%}")
            done += len(part.labels)
            tally.add(part)
            if wants_cores and table.n_rows <= MAX_ROWS_FOR_CORES:
                in_core = part.largest > tally.core
                cores.append(listed(part, in_core, cluster=part.labels, membership=part.largest))
            if not part.clustered.all():
                left_out.append(listed(part, ~part.clustered, n_missing=part.n_missing))
            yield beside(table.cells_of(part.batch, list(roles.carried)), _results(part))

    if format == "parquet":
        write_parquet(folder.file("memberships.parquet"), memberships())
    else:
        write_csv(folder.file("memberships.csv"), memberships(), ascii=ascii)
    write_csv(folder.file("centers.csv"), _centers(result))
    if cores:
        ranked = pl.concat(cores).sort(
            "cluster", "membership", "row", descending=[False, True, False]
        )
        write_csv(folder.file("cores.csv"), ranked)
    if left_out:
        reasons = pl.Series(["missing values", "flat"]).gather(aside.flat.astype(int))
        rows = pl.concat(left_out).to_dict()
        write_csv(folder.file("set_aside.csv"), beside(rows, pl.DataFrame({"reason": reasons})))
    return tally


def _results(part: Assigned) -> pl.DataFrame:
    columns = np.ascontiguousarray(part.memberships.T)
    return pl.DataFrame(
        {
            "cluster": part.labels,
            **{f"membership_{k}": column for k, column in enumerate(columns)},
            "distance": part.distance,
            "n_missing": part.n_missing,
        },
        nan_to_null=not part.clustered.all(),
    )


def _centers(result: Clustering) -> pl.DataFrame:
    centers = result.centers
    features = [f"{n}_input" if n == "cluster" else n for n in result.data.roles.features]
    names = unique_names(["cluster", *features])
    return pl.DataFrame(dict(zip(names, [np.arange(len(centers)), *centers.T], strict=True)))
