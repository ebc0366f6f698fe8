"""From a table to a fitted model, and from that to each row's memberships."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from sfumato._types import Array
from sfumato.io.features import Features, prepare_features
from sfumato.io.options import ColumnChoice, ReadOptions, ScaleMethod
from sfumato.io.reader import read_table
from sfumato.io.roles import Roles, assign_roles
from sfumato.io.table import Batch, Table

MAX_CLASSES = 1000
_MEMBERSHIPS_AT_A_TIME = 2_000_000


@dataclass(frozen=True)
class Settings:
    """What the user asked for. The names are those of the options."""

    n_clusters: int
    m: float | str
    scale: ScaleMethod
    log: Sequence[str]
    min_std: float | None
    max_missing: float | None
    core: float | None
    truth: str | None
    seed: int


@dataclass(frozen=True)
class Data:
    """A table, the roles of its columns, its scaled features and its column of known classes."""

    table: Table
    roles: Roles
    features: Features
    truth: str | None


@dataclass(frozen=True)
class Assigned:
    """Consecutive rows of the table with their results.

    Attributes
    ----------
    clustered : ndarray of shape (n,)
        False for a row that was set aside. Its label is -1, and its other results are NaN.
    labels, distance, n_missing : ndarray of shape (n,)
        `distance` is to the nearest centre, in scaled units.
    memberships : ndarray of shape (n, c)
    """

    batch: Batch
    clustered: Array
    labels: Array
    memberships: Array
    distance: Array
    n_missing: Array

    @cached_property
    def largest(self) -> Array:
        """Each row's membership in its own cluster."""
        return np.take_along_axis(self.memberships, self.labels[:, None], axis=1)[:, 0]


@dataclass(frozen=True)
class Clustering:
    """A fitted estimator, with the data and settings that it came from."""

    data: Data
    settings: Settings
    model: Any

    @property
    def centers(self) -> Array:
        """The centres in the input's units, of shape (c, d)."""
        return self.data.features.scaling.invert(self.model.cluster_centers_)

    def assigned(self) -> Iterator[Assigned]:
        """Yield the results of every row of the table, in order and in bounded memory."""
        X, aside = self.data.features.X, self.data.features.set_aside
        step = max(_MEMBERSHIPS_AT_A_TIME // len(self.model.cluster_centers_), 1)
        start = 0
        for whole in self.data.table.batches():
            for batch in whole.split(step):
                stop = start + len(batch.rows)
                first, last = np.searchsorted(aside.positions, [start, stop])
                clustered = np.ones(stop - start, bool)
                clustered[aside.positions[first:last] - start] = False
                rows = np.asarray(X[start - first : stop - last])
                yield self._assign(batch, rows, clustered, aside.n_missing[first:last])
                start = stop

    def _assign(self, batch: Batch, rows: Array, clustered: Array, gaps_aside: Array) -> Assigned:
        memberships = distances = np.empty((0, len(self.model.cluster_centers_)), rows.dtype)
        if len(rows):
            memberships, distances = self.model.transform(rows), self.model.distances(rows)
        labels = memberships.argmax(axis=1)
        distance = np.take_along_axis(distances, distances.argmin(axis=1)[:, None], axis=1)[:, 0]
        gaps = np.isnan(rows)
        n_missing = gaps.sum(axis=1) if gaps.any() else np.zeros(len(rows), int)

        def spread(values: Array, fill: float | Array) -> Array:
            if len(values) == len(clustered):
                return values
            full = np.empty((len(clustered), *values.shape[1:]), values.dtype)
            full[clustered], full[~clustered] = values, fill
            return full

        return Assigned(
            batch,
            clustered,
            spread(labels, -1),
            spread(memberships, np.nan),
            spread(distance, np.nan),
            spread(n_missing, gaps_aside),
        )


def load_data(path: Path, reading: ReadOptions, choice: ColumnChoice, settings: Settings) -> Data:
    known = [] if settings.truth is None else [settings.truth]
    table = read_table(path, reading, verbatim=[*choice.id, *choice.exclude, *known])
    known = table.resolve(known, "--truth")
    if len(known) > 1:
        raise ValueError(f"--truth takes one column; got {len(known)}")
    for name in known:
        if next(table.batches()).cells[name].n_unique() > MAX_CLASSES:
            raise ValueError(f"--truth: {name!r} has more than {MAX_CLASSES:,} different classes")
    roles = assign_roles(table, choice, dict.fromkeys(known, "known classes"))
    features = prepare_features(
        table,
        roles.features,
        settings.scale,
        table.resolve(settings.log, "--log"),
        min_std=settings.min_std,
        max_missing=settings.max_missing,
    )
    return Data(table, roles, features, known[0] if known else None)


def fit(data: Data, settings: Settings, say: Callable[[str], None]) -> Clustering:
    """Cluster `data`, telling `say` how it goes."""
    from sfumato.cluster.cmeans import FuzzyCMeans

    def show(step: Any) -> None:
        say(f"Iteration {step.iteration}: objective {step.objective:.6g}, shift {step.shift:.1e}")

    X = data.features.X
    if settings.n_clusters > len(X):
        raise ValueError(f"-c {settings.n_clusters} is more than the {len(X)} rows to cluster")
    say("Finding a start")
    model = FuzzyCMeans(
        settings.n_clusters,
        m=settings.m,
        random_state=settings.seed,
        store_memberships=False,
        callback=show,
    )
    return Clustering(data, settings, model.fit(X))
