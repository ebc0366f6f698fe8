"""Fuzzy c-means in which neighbours vote.

A pixel's squared distance to a class grows with the share of its neighbours that belong to other
classes, as in Pham's robust FCM (2001). The neighbours' votes are the mean field of a Potts model,
so the penalty is in proportion to the noise's variance, and vanishes with it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sfumato._kernels.arrays import ArrayOps
from sfumato._types import Array
from sfumato.image import _noise, _plain
from sfumato.image._grid import Grid, Result, by_slabs, sum_of_neighbours

# Gaps between centres, in deviations of the noise: beyond the first no pixel strays to another
# class; the start is smoothed to reach the second, and again if it falls short of the third.
_SAFE_GAP, _START_GAP, _SOUND_GAP = 9.0, 5.0, 4.0
_WIDTHS = np.geomspace(0.3, 3, 48)
_NEIGHBOUR_WEIGHT = 0.45
_STRENGTH, _MAX_STRENGTH = 0.12, 11.0
_ROUGHNESS, _BLURRED_SHARE = (0.0, 0.3), (0.1, 0.7)
_MAX_ROUNDS = 30
# The votes are still when the mean change is this share of the pixels that lie on boundaries.
_STILL = 0.006

_OPS = ArrayOps(np.dtype(np.float32))


@dataclass(frozen=True)
class Noise:
    """Samples of the noise, shape (n_channels, n), or else its given deviation."""

    samples: Array | float

    @property
    def overall(self) -> float:
        return self.samples if isinstance(self.samples, float) else _noise.deviation(self.samples)

    def between(self, centers: Array) -> tuple[float, float]:
        """The smallest gap between centres, and the deviation across it.

        The direction matters because the channels' noise may be correlated.
        """
        first, second = np.triu_indices(len(centers), 1)
        steps = centers[first] - centers[second]
        lengths = np.linalg.norm(steps, axis=1)
        gap = float(lengths.min())
        if isinstance(self.samples, float):
            return gap, self.samples
        return gap, _noise.deviation(steps[lengths.argmin()] @ self.samples) / (gap or 1)

    def confuses(self, centers: Array, deviations: float = _SAFE_GAP) -> bool:
        if len(centers) == 1:
            return False
        gap, deviation = self.between(centers)
        return gap < deviations * deviation

    def merges(self, centers: Array) -> bool:
        """Whether two classes are only the halves of one."""
        return self.confuses(centers, 0.5)


def _gains(spacing: Array) -> Array:
    """The share of the noise's deviation that a blur of each of `_WIDTHS` leaves."""
    widths = _WIDTHS[:, None] / spacing
    taps = np.exp(-0.5 * (np.arange(-9, 10) / widths[..., None]) ** 2)
    return np.asarray((np.linalg.norm(taps, axis=-1) / taps.sum(axis=-1)).prod(axis=1))


def width_leaving(wanted: float, deviation: float, grid: Grid) -> float:
    """The narrowest blur, up to a limit, that brings the noise's deviation down to `wanted`."""
    return float(_WIDTHS[np.count_nonzero(_gains(grid.separation)[:-1] * deviation > wanted)])


def smooth_start(
    grid: Grid, centers: Array, noise: Noise, sample: Array, rng: np.random.Generator
) -> tuple[Grid, Array, float]:
    """The least blur at which classes stand apart, their centres, and the deviation left."""
    gains, step = _gains(grid.separation), -8
    gap, deviation = noise.between(centers)
    while True:
        enough = np.count_nonzero(gains * deviation * _START_GAP > gap)
        step = min(max(int(enough), step + 8), len(gains) - 1)
        smooth = grid.smoothed(_WIDTHS[step])
        centers = _plain.rough_fit(smooth.at(sample), len(centers), rng).cluster_centers_
        gap, deviation = noise.between(centers)
        deviation_left = float(gains[step] * deviation)
        if gap >= _SOUND_GAP * deviation_left:
            return smooth, centers, deviation_left
        # A small gap may be a large class that noise has split, at the cost of a small one.
        balanced = _plain.balanced_centers(smooth.at(sample), len(centers), rng)
        if balanced is not None and noise.between(balanced)[0] >= _START_GAP * deviation_left:
            return smooth, balanced, deviation_left
        if step == len(gains) - 1:
            return smooth, centers, deviation_left


class _Vote:
    """The state of the iteration: each pixel's belief in each class."""

    def __init__(self, grid: Grid, centers: Array, deviation: float, m: float) -> None:
        self.grid, self.centers, self.m = grid, centers, m
        self.weights = (_NEIGHBOUR_WEIGHT / grid.separation**2).tolist()
        self.n_neighbours = math.prod(1 + 2 * weight for weight in self.weights) - 1
        self.beliefs = np.empty((len(centers), *grid.shape), np.float32)
        self._next = np.empty_like(self.beliefs)

        def start(rows: slice) -> None:
            self._believe(self._distances(rows), deviation, rows, self.beliefs)

        self._by_slabs(start)

    def _by_slabs(self, task: Callable[[slice], Result]) -> list[Result]:
        # More classes, thinner slabs.
        return by_slabs(task, (*self.grid.shape, math.ceil(len(self.centers) / 4)))

    def _pixels(self, rows: slice) -> Array:
        return self.grid.planes[:, rows].reshape(len(self.grid.planes), -1)

    def _inside(self, rows: slice) -> Any:
        return np.float32(1) if self.grid.inside is None else self.grid.inside[rows].reshape(-1)

    def _distances(self, rows: slice) -> Array:
        return np.asarray(_OPS.squared_distances(self._pixels(rows), self.centers))

    def _votes(self, rows: slice) -> Array:
        votes = sum_of_neighbours(self.beliefs, rows, self.weights, self.grid.reach)
        return votes.reshape(len(self.centers), -1)

    def _penalised(self, rows: slice, penalty: float) -> Array:
        against = self._votes(rows)
        np.subtract(against.sum(axis=0), against, out=against)
        np.abs(against, out=against)  # Rounding may leave it just below zero.
        against *= penalty / self.n_neighbours
        against += self._distances(rows)
        return against

    def _believe(self, distances: Array, deviation: float, rows: slice, out: Array) -> None:
        odds = distances.min(axis=0) - distances
        odds *= 0.5 / deviation**2
        # Subnormal numbers are slow.
        np.exp(np.maximum(odds, -30, out=odds), out=odds)
        odds *= self._inside(rows) / odds.sum(axis=0)
        out[:, rows] = odds.reshape(out[:, rows].shape)

    def roughness(self) -> float:
        """The share of neighbours that disagree: small for wide regions, large for fine detail."""

        def count(rows: slice) -> tuple[float, float]:
            votes = self._votes(rows)
            agreeing = votes * self.beliefs[:, rows].reshape(votes.shape)
            return float(agreeing.sum()), float((votes * self._inside(rows)).sum())

        agreeing, total = np.sum(self._by_slabs(count), axis=0)
        return max(float(1 - agreeing / total) if total > 0 else 1.0, 1e-3)

    def step(self, deviation: float, penalty: float) -> float:
        """Update beliefs and centres, and return the sum of the beliefs' changes."""

        def update(rows: slice) -> tuple[Array, Array, float]:
            distances = self._penalised(rows, penalty)
            self._believe(distances, deviation, rows, self._next)
            change = self._next[:, rows] - self.beliefs[:, rows]
            pulls = _OPS.fuzzy(distances, self._inside(rows), self.m, True)[0]
            sums = np.einsum("kr,fr->kf", pulls, self._pixels(rows))
            return sums, pulls.sum(axis=1), float(np.abs(change, out=change).sum())

        parts = zip(*self._by_slabs(update), strict=True)
        sums, mass, change = (np.array(part, np.float64).sum(axis=0) for part in parts)
        self.centers = sums / mass[:, None]
        self.beliefs, self._next = self._next, self.beliefs
        return float(change)

    def memberships(self, penalty: float) -> Array:
        """Ends the iteration, whose spare array holds the result."""

        def assign(rows: slice) -> None:
            found = _OPS.fuzzy(self._penalised(rows, penalty), self._inside(rows), self.m, False)[0]
            self._next[:, rows] = found[order].reshape(self._next[:, rows].shape)

        order = _plain.intensity_order(self.centers)
        self._by_slabs(assign)
        self.centers = self.centers[order]
        return self._next


def fit(
    grid: Grid, centers: Array, m: float, noise: Noise, sample: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Centres, and memberships of shape (n_classes, *shape), from the centres of plain FCM."""
    deviation = noise.between(centers)[1]
    smooth, centers, deviation_left = smooth_start(grid, centers, noise, sample, rng)
    vote = _Vote(smooth, centers, deviation_left or deviation, m)
    # Wide regions are best served by raw pixels and a strong vote. In fine detail, where pixels
    # mix classes, a strong vote erases features and a slight blur does better.
    roughness = vote.roughness()
    strength = min(_STRENGTH / roughness**2, _MAX_STRENGTH)
    blurred_share = float(np.interp(roughness, _ROUGHNESS, _BLURRED_SHARE))

    def blend(rows: slice) -> None:
        smooth.planes[:, rows] *= blurred_share
        smooth.planes[:, rows] += grid.planes[:, rows] * np.float32(1 - blurred_share)

    by_slabs(blend, grid.shape)
    penalty = 2 * deviation**2 * strength
    n_inside = math.prod(grid.shape) if grid.inside is None else np.count_nonzero(grid.inside)
    for _ in range(_MAX_ROUNDS):
        if vote.step(deviation, penalty) < _STILL * roughness * n_inside:
            break
    memberships = vote.memberships(penalty)
    return vote.centers, memberships
