"""A fuzzy set given by the user's own membership function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sfumato._checks import check_degrees
from sfumato._types import Array
from sfumato.sets._search import flips, turning_points
from sfumato.sets.continuous import ContinuousSet, Universe
from sfumato.sets.intervals import Interval

_CELLS = 4096


class FunctionSet(ContinuousSet):
    """A fuzzy set with any membership function.

    Parameters
    ----------
    function : callable
        Gives the degree in [0, 1] of a number. One that takes a whole array is faster.
    universe : (low, high), optional
        Cuts, the height and closeness need a finite one. They sample it at 4,097 points and refine
        what they find, so they can miss a spike that fits between two of these.
    """

    def __init__(self, function: Callable[[Any], Any], universe: Universe = None) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable, got {function!r}")
        super().__init__(universe)
        self.function = function

    def _degrees(self, x: Array) -> Array:
        points = x.ravel()
        try:
            degrees = self.function(points.copy())
        except (TypeError, ValueError):  # It uses `if` or `math`, and so takes single numbers.
            degrees = None
        if np.shape(degrees) != points.shape:
            degrees = [self.function(point) for point in points.tolist()]
        # Through a memoryview, errors show the point as a plain float, and nothing is copied.
        checked = check_degrees(degrees, self._name(), [points.data])
        if checked.shape != points.shape:
            raise ValueError(f"{self._name()} must give one degree for a number, got {degrees[0]}")
        return checked.astype(np.float64, copy=False).reshape(x.shape)

    def _level_set(self, alpha: float, strict: bool, universe: Interval) -> list[Interval]:
        def is_inside(x: Array) -> Array:
            # A plateau at 1 - 0.1 * 6 counts as one at 0.4.
            degrees, margin = self._degrees(x), alpha * 1e-14
            return degrees > alpha + margin if strict else degrees >= alpha - margin

        grid = self._grid(universe)
        inside = is_inside(grid)
        before, after = flips(is_inside, grid, inside)
        entering = ~inside[:-1][inside[:-1] != inside[1:]]
        # An open end is the last point outside, a closed end the last point inside.
        ends = [(end, not strict) for end in np.where(entering == strict, before, after).tolist()]
        if inside[0]:
            ends.insert(0, (universe.low, True))
        if inside[-1]:
            ends.append((universe.high, True))
        return [
            Interval(low, high, includes_low, includes_high)
            for (low, includes_low), (high, includes_high) in zip(
                ends[::2], ends[1::2], strict=True
            )
        ]

    def _landmarks(self, universe: Interval) -> Array:
        if math.isinf(universe.high - universe.low):
            raise ValueError(f"{self} needs a finite universe for this: give universe=(low, high)")
        grid = np.linspace(universe.low, universe.high, _CELLS + 1)
        return np.concatenate([grid, turning_points(self._degrees, grid)])

    def _name(self) -> str:
        return str(getattr(self.function, "__name__", "function"))

    def __repr__(self) -> str:
        return self._call_text(self._name())
