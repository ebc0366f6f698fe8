"""Structureless data that resemble a sample."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from sfumato._types import Array

Null = Callable[[np.random.Generator], Array]

# A column with at most this many values is a rating or a category, whose gaps are not clusters.
_FEW_VALUES = 10
_SKEWS = np.linspace(-3, 3, 60)


def _axes(points: Array) -> tuple[Array, Array]:
    """The deviations along the principal axes that have any, and those axes as rows."""
    centred = points - points.mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[::-1][: len(points) - 1]
    return np.sqrt(variances[kept]), axes.T[kept]


def _uncorrelated(noise: Array) -> Array:
    """With exactly unit covariance, so that chance adds no stretch to the data's own."""
    noise = noise - noise.mean(axis=0)
    root = np.linalg.cholesky(noise.T @ noise / len(noise))
    return np.asarray(noise @ np.linalg.inv(root).T)


def even_cloud(points: Array) -> Null:
    """A uniform box with the points' covariance. Of all convex shapes, boxes split best."""
    deviations, axes = _axes(points)
    shape, mean = (len(points), len(axes)), points.mean(axis=0)
    return lambda rng: _uncorrelated(rng.random(shape)) * deviations @ axes + mean


def _bent(normal: Array, skew: Any, is_gamma: Any) -> Array:
    """Standardised quantiles of a log-normal law, or a gamma law (after Wilson and Hilferty)."""
    stretched = skew * normal
    shape = np.where(is_gamma, (1 + stretched / 3).clip(0, None) ** 3, np.exp(stretched)) / skew
    shape -= shape.mean(axis=-1, keepdims=True)
    return np.asarray(shape / shape.std(axis=-1, keepdims=True).clip(1e-300, None))


def _one_peak(ordered: Array, normal: Array) -> Callable[[Array], Array]:
    """What bends sorted normal values into the one-peaked law most like each sorted column."""
    some = np.linspace(0, len(normal) - 1, min(len(normal), 256)).astype(np.intp)
    skews, kinds = np.tile(_SKEWS, 2)[:, None], np.repeat([False, True], len(_SKEWS))[:, None]
    best = (_bent(normal[some], skews, kinds) @ ordered.T[some]).argmax(axis=0)
    mean, deviation = ordered.mean(axis=1, keepdims=True), ordered.std(axis=1, keepdims=True)
    has_few = np.count_nonzero(np.diff(ordered), axis=1) < min(_FEW_VALUES, len(normal) / 4)
    return lambda values: np.where(
        has_few[:, None], ordered, _bent(values, skews[best], kinds[best]) * deviation + mean
    )


def skewed_cloud(points: Array) -> Null:
    """One peak, with each column's skew and the columns' rank correlations."""
    n_rows = len(points)
    normal = ndtri((np.arange(n_rows) + 0.5) / n_rows)
    ordered, reached = np.sort(points.T, axis=1), np.r_[0, normal.cumsum()]
    scores = np.empty(points.shape)
    for score, column, values in zip(scores.T, points.T, ordered, strict=True):
        first, stop = values.searchsorted(column), values.searchsorted(column, "right")
        score[:] = (reached[stop] - reached[first]) / (stop - first)
    deviations, axes = _axes(scores)
    bend = _one_peak(ordered, normal)

    def draw(rng: np.random.Generator) -> Array:
        latent = _uncorrelated(rng.standard_normal((n_rows, len(axes)))) * deviations @ axes
        # Fresh values, since how far a long tail happens to reach decides how well it splits.
        quantiles = bend(np.sort(rng.standard_normal(ordered.shape), axis=1))
        cloud = np.empty(quantiles.shape)
        np.put_along_axis(cloud, latent.T.argsort(axis=1), quantiles, axis=1)
        return cloud.T

    return draw


def _on_sphere(points: Array, radius: float) -> Array:
    lengths = np.linalg.norm(points, axis=1, keepdims=True)
    return np.asarray(points * (radius / np.where(lengths > 0, lengths, 1)))


def spherical_cloud(points: Array) -> Null:
    """A Gaussian cloud pushed onto the sphere that the points lie on, with their covariance."""
    deviations, axes = _axes(points)
    mean, radius = points.mean(axis=0), float(np.linalg.norm(points[0]))

    def draw(rng: np.random.Generator) -> Array:
        noise, widths = _uncorrelated(rng.standard_normal((len(points), len(axes)))), deviations
        for _ in range(4):  # The push evens the widths out, so they are corrected in turn.
            cloud = _on_sphere(noise * widths @ axes + mean, radius)
            widths = widths * deviations / (cloud @ axes.T).std(axis=0)
        return cloud

    return draw


def within_one(rows: Array) -> Array:
    """On a scale where squares neither overflow nor vanish."""
    return np.asarray(rows / (np.nanmax(abs(rows)) or 1), np.float64)


def are_profiles(rows: Array) -> bool:
    """Whether rows were standardised one by one, and do not all follow one curve."""
    if rows.shape[1] < 3:
        return False
    rows = within_one(rows)
    deviations = np.nanstd(rows, axis=1)
    usual = float(np.median(deviations))
    fits = (abs(np.nanmean(rows, axis=1)) < 0.02 * usual) & (abs(deviations - usual) < 0.1 * usual)
    return bool(fits.mean() > 0.9 and np.nan_to_num(rows).mean(axis=0).std() < usual / 2)


def for_profiles(points: Array) -> dict[str, Null]:
    """Among standardised rows, correlated columns are the very shapes that are looked for."""
    radius = float(np.linalg.norm(points, axis=1).mean())

    def within_columns(rng: np.random.Generator) -> Array:
        cloud = rng.permuted(points, axis=0)
        return _on_sphere(cloud - cloud.mean(axis=1, keepdims=True), radius)

    return {
        "values shuffled within rows": lambda rng: rng.permuted(points, axis=1),
        "values shuffled within columns": within_columns,
    }


def for_points(points: Array) -> dict[str, Null]:
    nulls = {
        "an even cloud of the same shape": even_cloud(points),
        "one peak of the same shape and skew": skewed_cloud(points),
    }
    lengths = np.linalg.norm(points, axis=1)
    if points.shape[1] > 1 and np.ptp(lengths) < 1e-6 * lengths[0]:
        nulls["one cloud of directions"] = spherical_cloud(points)
    return nulls


def for_categories(
    rows: Array, n_numbers: int, to_points: Callable[[Array], Array]
) -> dict[str, Null]:
    """For standardised numbers followed by category codes. Any one category is a gap by itself."""
    numbers, codes = np.nan_to_num(rows[:, :n_numbers]), rows[:, n_numbers:]

    def beside(cloud: Null) -> Null:
        return lambda rng: to_points(np.hstack([cloud(rng), rng.permuted(codes, axis=0)]))

    if not np.ptp(numbers, axis=0).any():
        return {"unrelated categories": beside(lambda rng: numbers)}
    clouds = for_points(numbers).items()
    return {f"unrelated categories and {name}": beside(cloud) for name, cloud in clouds}
