"""A segmentation as files, in the format and geometry of its image."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from sfumato._threads import ordered_map
from sfumato._types import Array
from sfumato.image import Segmentation
from sfumato.io.images.overlay import write_overlay
from sfumato.io.images.photo import Photo
from sfumato.io.images.picture import Picture
from sfumato.io.images.tiff import Tiff


def write_maps(file: Callable[[str], Path], picture: Picture, found: Segmentation) -> list[str]:
    """Write labels, memberships, the overlay and any field to `file(name)`, and return notes.

    Classes count from 1, and 0 is outside the mask.
    """
    notes: list[str] = []
    is_png, n_classes = isinstance(picture, Photo), len(found.centers)

    def write(name: str, values: Array, like: Picture = picture) -> None:
        like.write(file(name + like.suffix), values)

    def write_membership(index: int) -> None:
        values = found.memberships[..., index]
        write(f"membership_{index + 1}", (values * 255 + 0.5).astype("u1") if is_png else values)

    def write_corrected(field: Array) -> None:
        write("bias_field", field, Tiff(field) if is_png else picture)
        values = picture.pixels / (field[..., None] if picture.channel_axis else field)
        if not (is_png and picture.pixels.dtype.kind == "u"):
            write("corrected", values.astype(np.float32), Tiff(field) if is_png else picture)
            return
        # Clipping would lose what was bright in the shade.
        scale = min(np.iinfo(picture.pixels.dtype).max / float(values.max()), 1)
        if scale < 1:
            notes.append(f"corrected.png was multiplied by {scale:.3f} to fit the file's range.")
        write("corrected", (values * scale).round().astype(picture.pixels.dtype))

    jobs: list[Callable[[], None]] = [
        lambda: write("labels", (found.labels + 1).astype(np.uint8)),
        lambda: write_overlay(file("overlay.png"), picture, found.labels, n_classes),
        *(partial(write_membership, index) for index in range(n_classes)),
    ]
    if found.bias_field is not None:
        jobs.append(partial(write_corrected, found.bias_field))
    list(ordered_map(lambda job: job(), jobs))
    return notes
