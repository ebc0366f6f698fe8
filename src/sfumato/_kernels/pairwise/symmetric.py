"""The product with a symmetric matrix, which reads only its upper triangle."""

from typing import Any

import numpy as np

from sfumato._kernels.compile import inlined, kernel
from sfumato._kernels.simd import filled, item, lane_count, load, store, total
from sfumato._types import Array

# So many columns of four rows stay in the first-level cache while every cluster visits them.
_STRIP = 512


@inlined
def _mix(factors: Array, k: int, row: int, a: Any, b: Any, c: Any, d: Any) -> Any:
    near = a * item(factors, k, row) + b * item(factors, k, row + 1)
    return near + c * item(factors, k, row + 2) + d * item(factors, k, row + 3)


@inlined
def _add_totals(out: Array, k: int, row: int, a: Any, b: Any, c: Any, d: Any) -> None:
    out[k, row] += total(a)
    out[k, row + 1] += total(b)
    out[k, row + 2] += total(c)
    out[k, row + 3] += total(d)


@kernel
def add_band(matrix: Array, start: int, stop: int, factors: Array, out: Array) -> None:
    """Add to `out` what ``matrix[start:stop]`` above the diagonal, and its mirror image, give to
    ``factors @ matrix``.

    `factors` and `out` are float64, have an even height, and are padded with zeros to a multiple
    of the lanes. `start` is a multiple of four.
    """
    n, lanes, zero = len(matrix), lane_count(out), filled(out, 0.0)
    strip = np.empty((4, _STRIP))
    for row in range(start, stop, 4):
        for first in range(row - row % lanes, n, _STRIP):
            width = min(_STRIP, out.shape[1] - first)
            for i in range(4):
                entries = matrix[min(row + i, n - 1), first : first + width]
                for j in range(len(entries)):
                    strip[i, j] = entries[j]
                strip[i, len(entries) : width] = 0
                strip[i, : max(row + i + 1 - first, 0)] = 0
            for k in range(0, len(factors), 2):
                ax = bx = cx = dx = ay = by = cy = dy = zero
                for j in range(0, width, lanes):
                    a, b = load(strip, 0, j), load(strip, 1, j)
                    c, d = load(strip, 2, j), load(strip, 3, j)
                    column = first + j
                    x, y = load(factors, k, column), load(factors, k + 1, column)
                    ax, bx, cx, dx = ax + a * x, bx + b * x, cx + c * x, dx + d * x
                    ay, by, cy, dy = ay + a * y, by + b * y, cy + c * y, dy + d * y
                    x, y = _mix(factors, k, row, a, b, c, d), _mix(factors, k + 1, row, a, b, c, d)
                    store(out, k, column, load(out, k, column) + x)
                    store(out, k + 1, column, load(out, k + 1, column) + y)
                _add_totals(out, k, row, ax, bx, cx, dx)
                _add_totals(out, k + 1, row, ay, by, cy, dy)
