"""The files that `sfumato hierarchy` writes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from sfumato.cli.dynamic.job import Objects
from sfumato.cli.dynamic.levels import printed_levels
from sfumato.cluster.equivalence import EquivalenceClustering
from sfumato.cluster.hierarchical import HierarchicalClustering
from sfumato.io.folder import OutputFolder
from sfumato.io.writers import Sheet, with_carried, write_csv, write_xlsx
from sfumato.relations import cut, maximum_tree, squarings

# Up to this many objects, classes are listed by name and --steps is allowed.
SMALL_TABLE = 50


def level_table(objects: Objects, model: HierarchicalClustering) -> pl.DataFrame:
    """A row for each level: its class count, its F statistic, and a small table's classes."""
    hierarchy = model.hierarchy_
    columns = {"level": model.levels_, "n_classes": model.class_counts_}
    if model.f_statistics_ is not None:
        columns |= {"f_statistic": model.f_statistics_, "f_critical": hierarchy.f_critical()}
    table = pl.DataFrame(columns, nan_to_null=True)
    if len(objects.names) > SMALL_TABLE:
        return table
    listed = [
        " ".join("{" + ", ".join(objects.names[i] for i in members) + "}" for members in classes)
        for classes in map(hierarchy.classes, model.levels_)
    ]
    return table.with_columns(classes=pl.Series(listed))


def write_files(objects: Objects, model: HierarchicalClustering, folder: OutputFolder) -> None:
    from matplotlib.figure import Figure

    from sfumato.plot.hierarchy import diagram_size, dynamic_clustering

    named = {} if objects.roles and objects.roles.id else {"object": objects.names}
    classes = pl.DataFrame({**named, "cluster": model.labels_})
    carried = list(objects.roles.carried) if objects.roles else []
    write_csv(folder.file("classes.csv"), with_carried(objects.table, carried, classes))
    write_csv(folder.file("levels.csv"), level_table(objects, model))
    merges = pl.DataFrame(model.linkage_, ["left", "right", "height", "size"], orient="row")
    write_csv(
        folder.file("linkage.csv"), merges.cast(dict.fromkeys(["left", "right", "size"], pl.Int64))
    )
    figure = Figure(diagram_size(len(objects.names)), layout="constrained")
    dynamic_clustering(model, objects.names, ax=figure.add_subplot())
    figure.savefig(folder.file("diagram.png"), dpi=150)


def check_steps_fit(objects: Objects) -> None:
    if len(objects.names) > SMALL_TABLE:
        raise ValueError(
            f"--steps writes a matrix for every level, so it takes at most {SMALL_TABLE} objects; "
            f"{objects.table.source} has {len(objects.names):,}"
        )


def write_steps(objects: Objects, model: HierarchicalClustering, folder: OutputFolder) -> None:
    # The levels of a perturbation are means, which have more decimals than the similarities.
    rounded = isinstance(model, EquivalenceClustering) and model.decimals is not None
    shown = model.decimals if rounded else max(4, model.decimals or 0)
    write_xlsx(folder.file("steps.xlsx"), map(_tidied, _sheets(objects, model)), decimals=shown)


def _tidied(sheet: Sheet) -> Sheet:
    """Without the last bits of arithmetic, as in 0.09999999999999998. The data stay as read."""
    if sheet.name == "data":
        return sheet
    rows = sheet.values.tolist() if isinstance(sheet.values, np.ndarray) else sheet.values
    rounded = [[round(x, 12) if isinstance(x, float) else x for x in row] for row in rows]
    return replace(sheet, values=rounded)


def _sheets(objects: Objects, model: HierarchicalClustering) -> Iterator[Sheet]:
    names, roles = objects.names, objects.roles
    if roles:
        corner = roles.id or ""
        yield Sheet("data", objects.table.numbers(roles.features), roles.features, names, corner)
        yield Sheet("scaled", objects.X, roles.features, names, corner)
    R, E = objects.pairs(model.constant, model.decimals).matrix(), model.equivalence_matrix()
    yield Sheet("similarity", R, names, names)
    if isinstance(model, EquivalenceClustering):
        for k, power in enumerate(squarings(R), 1):
            yield Sheet(f"R^{2**k}", power, names, names)
        yield Sheet("closure", E, names, names)
        edges = [(names[i], names[j], degree) for i, j, degree in maximum_tree(R)]
        yield Sheet("maximum tree", edges, ["from", "to", "similarity"])
    else:
        yield Sheet("equivalence", E, names, names)
        yield Sheet("perturbation", E - R, names, names)
    levels = level_table(objects, model)
    yield Sheet("levels", levels.rows(), levels.columns)
    for level, printed in zip(model.levels_, printed_levels(model).values(), strict=True):
        yield Sheet(f"cut {printed}", cut(E, level).astype(np.int8), names, names)
