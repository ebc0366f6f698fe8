"""How noisy an image is: the deviation of fine grain, and salt and pepper."""

from functools import reduce

import numpy as np
from scipy.ndimage import correlate1d
from scipy.special import bdtrc

from sfumato._types import Array
from sfumato.image._grid import Grid, by_slabs
from sfumato.image._plain import count_distinct

_MAD_TO_DEVIATION = 1.4826
_SECOND_DIFFERENCE = np.array([1, -2, 1], np.float32) / np.float32(6**0.5)
# Salt or pepper shows as lone pixels this far, as a share of the range, from their surroundings.
_FAR = 0.4
_ENOUGH = 100
_FENCE = 2
_LEAST_DENSITY, _FEW_DOTS = 0.001, 0.005
# A crowd of extreme pixels that chance would gather less often than this is a real feature.
_CHANCE = 1e-3
_FILL_ROUNDS = 8


def grain(grid: Grid, positions: Array) -> Array:
    """Samples of the noise, shape (n_channels, n): Immerkær's (1996) mixed second differences."""
    axes = [axis for axis, length in enumerate(grid.shape) if length >= 3]
    patches = grid.patches(positions, axes)
    stencil = reduce(np.kron, [_SECOND_DIFFERENCE] * len(axes), np.ones(1, np.float32))
    residuals = np.einsum("p,cpn->cn", stencil, patches)
    n_steps = np.count_nonzero(np.diff(np.sort(patches, axis=1), axis=1), axis=1).max(axis=0)
    # A patch of few values is clean edges and lines. A constant one, as in padding or a burnt-out
    # sky, says nothing about the noise elsewhere.
    residuals[:, n_steps <= len(axes)] = 0
    is_telling = n_steps > 0
    # Where noise is clipped, it looks weaker than it is.
    is_clipped = (patches == patches.min(axis=(1, 2), keepdims=True, initial=np.inf)) | (
        patches == patches.max(axis=(1, 2), keepdims=True, initial=-np.inf)
    )
    is_whole = is_telling & (is_clipped.mean(axis=1).min(axis=0) < 0.25)
    return np.asarray(residuals[:, is_whole if is_whole.sum() >= _ENOUGH else is_telling])


def deviation(samples: Array) -> float:
    """A standard deviation about zero that edges and outliers do not raise."""
    return _MAD_TO_DEVIATION * float(np.median(np.abs(samples))) if samples.size else 0.0


def without_impulses(grid: Grid, positions: Array, n_classes: int) -> tuple[Grid, float]:
    """The grid with salt and pepper replaced by medians, and the share of the values replaced."""
    if min(sorted(grid.shape)[-2:]) < 5:
        return grid, 0.0
    # Within the finest plane of a volume.
    axes = sorted(np.lexsort([-np.array(grid.shape), grid.spacing])[:2].tolist())
    patches = grid.patches(positions, axes)
    planes, n_replaced = grid.planes, 0
    for channel, own in enumerate(patches):
        single = grid.with_planes(planes[channel : channel + 1])
        densities, hot = _impulse_densities(own), _hot_pixels(single, positions, axes)
        if densities or len(hot):
            planes = planes.copy() if planes is grid.planes else planes
            single = grid.with_planes(planes[channel : channel + 1])
            n_replaced += _repair(single, densities, hot, axes)
    if not n_replaced:
        return grid, 0.0
    n_values = planes.size if grid.inside is None else len(planes) * grid.inside.sum()
    repaired, share = grid.with_planes(planes), float(n_replaced / n_values)
    # Lone pixels are the subject where they are all that makes a class, and a few of them are
    # detail in a drawing that has one value for each class.
    is_drawing = share < _FEW_DOTS and count_distinct(grid.values(), n_classes + 1) == n_classes
    if is_drawing or count_distinct(repaired.values(), n_classes) < n_classes:
        return grid, 0.0
    return repaired, share


def _impulse_densities(patches: Array) -> dict[float, float]:
    """For the lowest and highest value, if lone pixels take it, the chance that one does."""
    if not patches.size:
        return {}
    low, high = float(patches.min()), float(patches.max())
    neighbours = np.sort(np.delete(patches, 4, axis=0), axis=0)
    densities, unproven = {}, {}
    for extreme, nearest in [(low, neighbours[0]), (high, neighbours[-1])]:
        # Lines and areas of this value do not count: their pixels have neighbours like them.
        is_clear = nearest != extreme
        # Nor does grain that was clipped, which reaches the extreme only from close by.
        is_far = is_clear & (abs(neighbours[4] - extreme) > _FAR * (high - low))
        hits = patches[4, is_far] == extreme
        density = float(hits.sum() / max(len(hits), 1))
        # Among dense lines, the few clear patches are their loose ends.
        is_random = density < 0.5 and is_clear.mean() > 0.1 * (1 - density) ** 8
        overall = float(np.mean(patches[4, is_clear] == extreme)) if is_clear.any() else 0.0
        least = np.clip(overall / 5, _LEAST_DENSITY, 20 * _LEAST_DENSITY)
        if is_random and density >= least and hits.sum() >= 3:
            densities[extreme] = density
        elif len(hits) < _ENOUGH or not is_random:
            unproven[extreme] = min(overall, 0.5)
    # Pepper on a dark image is known by the salt that comes with it.
    return densities | {value: share for value, share in unproven.items() if densities and share}


def _hot_pixels(grid: Grid, sample: Array, axes: list[int]) -> Array:
    """Lone pixels so far outside the range of the rest that a few would take a class."""
    low, high = np.quantile(grid.at(sample), [_LEAST_DENSITY, 1 - _LEAST_DENSITY]).tolist()
    low, high = low - _FENCE * (high - low), high + _FENCE * (high - low)
    values = grid.planes.reshape(-1)
    if low <= values.min() and values.max() <= high:
        return np.empty(0, np.intp)
    is_wild = (values < low) | (values > high)
    wild = np.flatnonzero(is_wild if grid.inside is None else is_wild & grid.inside.ravel())
    patches, exists = grid.around(wild, axes)
    return np.asarray(wild[(is_wild[patches] & exists).sum(axis=0) == 1])


def _repair(grid: Grid, densities: dict[float, float], hot: Array, axes: list[int]) -> int:
    """Replace the impulses of a grid of one channel, in place, and count them."""
    is_bad = np.zeros(grid.shape, bool)
    is_bad.flat[hot] = True
    for extreme, density in densities.items():
        is_extreme = grid.planes[0] == extreme
        if grid.inside is not None:
            is_extreme &= grid.inside
        crowd = is_extreme.view(np.uint8)
        for axis in axes:
            crowd = correlate1d(crowd, np.ones(5), axis, mode="mirror")
        by_chance = np.count_nonzero(bdtrc(np.arange(24), 24, density) > _CHANCE)
        is_bad |= is_extreme & (crowd <= by_chance + 1)
    waiting = np.flatnonzero(is_bad)
    n_bad = len(waiting)
    for _ in range(_FILL_ROUNDS):
        if len(waiting):
            waiting = _fill(grid, is_bad.reshape(-1), waiting, axes)
    return n_bad - len(waiting)


def _fill(grid: Grid, is_bad: Array, waiting: Array, axes: list[int]) -> Array:
    """Give each waiting pixel the median of its sound neighbours; return those that have none."""

    def medians(part: slice) -> Array:
        patches, exists = grid.around(waiting[part], axes)
        # The four nearest neighbours count twice.
        rows = [0, 1, 1, 2, 3, 3, 5, 5, 6, 7, 7, 8]
        is_sound = (exists & ~is_bad[patches])[rows]
        ordered = np.where(is_sound, grid.at(patches)[0, rows], np.inf).T.copy()
        ordered.sort(axis=1)
        return np.asarray(ordered[np.arange(len(ordered)), is_sound.sum(axis=0) // 2])

    found = np.concatenate(by_slabs(medians, (len(waiting), 4)))
    is_filled = np.isfinite(found)
    grid.planes.reshape(-1)[waiting[is_filled]] = found[is_filled]
    is_bad[waiting[is_filled]] = False
    return np.asarray(waiting[~is_filled])
