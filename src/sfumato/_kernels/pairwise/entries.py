"""Functions of each entry of a tile of distances."""

from sfumato._kernels.compile import kernel
from sfumato._kernels.power import exp2
from sfumato._kernels.simd import lane_count, load, maximum, square_root, store
from sfumato._types import Array


@kernel
def decay(distances: Array, rate: float, lowest: float) -> None:
    """Replace a tile's distances by ``2^max(rate * distance, lowest)``."""
    for row in range(distances.shape[0]):
        for column in range(0, distances.shape[1], lane_count(distances)):
            exponent = maximum(load(distances, row, column) * rate, lowest)
            store(distances, row, column, exp2(exponent))


@kernel
def take_roots(squares: Array) -> None:
    """Replace a tile's squared distances by their roots."""
    for row in range(squares.shape[0]):
        for column in range(0, squares.shape[1], lane_count(squares)):
            store(squares, row, column, square_root(load(squares, row, column)))
