"""An image as its file holds it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from sfumato._checks import check_memory
from sfumato._types import Array

MAX_PIXELS = 170_000_000


class RefusedImage(ValueError):
    """A sound file that cannot be used, with a message that says why."""

    @classmethod
    def too_large(cls) -> "RefusedImage":
        return cls(f"has more than {MAX_PIXELS:,} pixels, the limit; crop it or scale it down")


def check_size(shape: Sequence[int], n_channels: int) -> None:
    """Refuse by the header, before anything is decoded."""
    if math.prod(map(int, shape)) > MAX_PIXELS:
        raise RefusedImage.too_large()
    try:
        check_memory([*map(int, shape), n_channels], np.float64, "Crop it or scale it down.")
    except ValueError as error:
        raise RefusedImage(f"is too large. {error}") from None


@dataclass
class Picture:
    """Pixels, and what is needed to measure them and to write results in the same geometry.

    Attributes
    ----------
    pixels : array with 2 or 3 axes, and a last one of channels if `channel_axis` is -1
    channel_axis : -1 or None
    spacing : tuple of float, or None if the file does not say
    unit : str or None
        Of `spacing`.
    opaque : boolean array or None
        False where the image is wholly transparent.
    notes : list of str
        What the user should know of the reading.
    """

    suffix: ClassVar[str]

    pixels: Array
    channel_axis: int | None = None
    spacing: tuple[float, ...] | None = None
    unit: str | None = None
    opaque: Array | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def shape(self) -> tuple[int, ...]:
        """Without channels."""
        return self.pixels.shape[: self.channel_axis]

    def write(self, path: Path, values: Array) -> None:
        """Write an array of this shape, perhaps with channels, in this format and geometry."""
        raise NotImplementedError

    def upright(self, values: Array) -> tuple[Array, tuple[float, ...]]:
        """An array of this shape with its axes as they are best shown, and their spacing."""
        return values, self.spacing or (1.0,) * len(self.shape)

    def drop_alpha(self) -> None:
        """Turn the last channel into `opaque`."""
        opaque, self.pixels = self.pixels[..., -1] != 0, self.pixels[..., :-1]
        self.opaque = None if opaque.all() else opaque

    def merge_equal_channels(self) -> None:
        """Grey that was saved as colour is grey."""
        for pixels in (self.pixels[::16], self.pixels):  # A glance rules most images out.
            if self.channel_axis is None or (pixels[..., 1:] != pixels[..., :1]).any():
                return
        self.pixels, self.channel_axis = self.pixels[..., 0], None
