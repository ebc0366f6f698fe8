"""From the options to a fitted estimator."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sfumato._types import Array
from sfumato.cli.clustering.settings import Settings
from sfumato.cluster.catalog import METHODS

_OPTIONS = {"m": "-m", "n_clusters": "-c", "noise_distance": "--noise"}


def build_estimator(settings: Settings) -> Any:
    """An option that the method lacks, or a bad value, is refused before any data is read."""
    from sfumato._kernels.choice import check_device

    estimator = METHODS[settings.method].load()()
    known, counts = estimator.get_params(), settings.counts
    given = {
        "n_clusters": counts and counts[-1],
        "m": None if settings.m == "auto" else settings.m,
        "metric": None if settings.metric == "euclidean" else settings.metric,
        "noise_distance": settings.noise,
        "vigilance": settings.vigilance,
        "categorical": settings.categorical or None,
    }
    given = {name: value for name, value in given.items() if value is not None}
    if lacking := given.keys() - known.keys():
        name = min(lacking)
        raise ValueError(f"--method {settings.method} has no {_OPTIONS.get(name, '--' + name)}")
    if settings.metric == "precomputed":
        raise ValueError("--metric precomputed is for the Python estimators")
    check_device(settings.device)
    always = {"random_state": settings.seed, "store_memberships": False, "device": settings.device}
    estimator.set_params(**given, **{k: v for k, v in always.items() if k in known})
    estimator._check_parameters()
    return estimator


def fit_estimator(
    estimator: Any, X: Array, settings: Settings, say: Callable[[str], None]
) -> tuple[Any, Any]:
    """The fitted estimator, and the selection of its number of clusters if there was one."""

    def show(step: Any) -> None:
        say(f"Iteration {step.iteration}: objective {step.objective:.6g}, shift {step.shift:.1e}")

    if settings.counts and settings.counts[0] > len(X):
        raise ValueError(f"-c {settings.counts[0]} is more than the {len(X)} rows to cluster")
    job = partial(_fit, estimator.set_params(callback=show), settings, say)
    if settings.scheduler is None:
        return job(X)
    from sfumato._sources.cluster import run_on_cluster

    return run_on_cluster(settings.scheduler, X, job)


def _fit(estimator: Any, settings: Settings, say: Callable[[str], None], X: Any) -> tuple[Any, Any]:
    counts = settings.counts or range(2, 12)
    if len(counts) == 1 or "n_clusters" not in estimator.get_params():
        say("Finding a start")
        return estimator.fit(X).set_params(callback=None), None
    from sfumato.selection import select_n_clusters

    say(f"Comparing {counts[0]} to {counts[-1]} clusters")
    selection = select_n_clusters(estimator, X, counts)
    return selection.estimator.set_params(callback=None), selection
