"""TIFF images and stacks, through tifffile."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import ImageSequence
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from sfumato._types import Array
from sfumato.io.images import photo
from sfumato.io.images.picture import Picture, RefusedImage, check_size

# For each value of the orientation tag: whether to swap rows and columns, then their directions.
_TURNS = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}
_MICRONS = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}


class Tiff(Picture):
    suffix = ".tif"

    def write(self, path: Path, values: Array) -> None:
        axes, resolution = "ZYX"[-len(self.shape) :], None
        is_colour = values.ndim > len(self.shape) and values.shape[-1] == 3
        is_colour &= values.dtype == np.uint8
        if is_colour:
            axes += "S"
        elif values.ndim > len(self.shape):
            values, axes = np.moveaxis(values, -1, -3), axes.replace("Y", "CY")
        metadata: dict[str, Any] = {"axes": axes}
        if self.spacing:
            resolution = 1 / self.spacing[-1], 1 / self.spacing[-2]
            metadata["unit"] = (self.unit or "pixel").replace("µ", "u")
            if len(self.shape) == 3:
                metadata["spacing"] = self.spacing[0]
        tifffile.imwrite(path, values, imagej=True, resolution=resolution, metadata=metadata)


@contextmanager
def _damage_raised() -> Iterator[None]:
    """tifffile logs a broken chain of pages, and goes on with part of the stack."""
    errors = []

    def catch(record: logging.LogRecord) -> bool:
        if record.levelno >= logging.ERROR:
            errors.append(record.getMessage())
        return False

    tifffile.logger().addFilter(catch)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(catch)
    if errors:
        raise ValueError(errors[0].partition("> ")[2] or errors[0])


def read(path: Path) -> Picture:
    with _damage_raised(), tifffile.TiffFile(path) as file:
        first, notes = file.series[0], []
        page = first.keyframe
        # Pages that were appended one by one are a series each.
        is_stack = len(first.pages) == 1 and all(s.shape == first.shape for s in file.series)
        series = file.series if is_stack else [first]
        if len(series) < len(file.series):
            notes.append(f"Only the first of the file's {len(file.series)} images was read.")
        lengths = zip("Z" + first.axes, (len(series), *first.shape), strict=True)
        axes = [(axis, length) for axis, length in lengths if length > 1 or axis in "YX"]
        shape = [length for axis, length in axes if axis not in "CS"]
        channels = [number for number, (axis, _) in enumerate(axes) if axis in "CS"]
        if len(shape) > 3:
            names = "".join(axis for axis, _ in axes)
            raise RefusedImage(f"has the axes {names}; save one volume, such as one time point")
        check_size(shape, math.prod(axes[number][1] for number in channels))
        is_decodable = _is_decodable(page)
        is_print = page.photometric in (PHOTOMETRIC.SEPARATED, PHOTOMETRIC.CIELAB)
        if len(file.pages) == 1 and page.bitspersample <= 8 and (is_print or not is_decodable):
            single = photo.read(path)
            return Tiff(**vars(single) | _calibration(file, 2))
        pixels = np.stack([s.asarray() for s in series]) if is_decodable else _decoded(path, page)
        pixels = pixels.reshape([length for _, length in axes])
        pixels = np.moveaxis(pixels, channels, range(-len(channels), 0)).reshape(*shape, -1)
        # ImageJ's colour tables only change how intensities are shown.
        if page.photometric == PHOTOMETRIC.PALETTE and not file.is_imagej:
            colours = np.asarray(page.colormap).T
            pixels = (colours >> 8 if colours.max() > 255 else colours).astype("u1")[pixels[..., 0]]
        elif page.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind in "bu":
            pixels = pixels ^ pixels.dtype.type(2**page.bitspersample - 1)
        swap, down, across = _TURNS.get(page.tags.valueof("Orientation"), (False, 1, 1))
        pixels = (pixels.swapaxes(-3, -2) if swap else pixels)[..., ::down, ::across, :]
        picture = Tiff(pixels, -1, notes=notes, **_calibration(file, len(shape)))
        if page.extrasamples[-1:] in [(EXTRASAMPLE.ASSOCALPHA,), (EXTRASAMPLE.UNASSALPHA,)]:
            picture.drop_alpha()
    picture.merge_equal_channels()
    return picture


def _is_decodable(page: Any) -> bool:
    codecs = tifffile.TIFF
    return page.compression in codecs.DECOMPRESSORS and page.predictor in codecs.UNPREDICTORS


def _decoded(path: Path, page: Any) -> Array:
    """tifffile needs another package for LZW and JPEG, which Pillow mostly has."""
    fits = page.samplesperpixel == 1 or (page.bitspersample == 8 and page.planarconfig == 1)
    is_plain = page.photometric != PHOTOMETRIC.MINISWHITE
    if not (fits and is_plain and page.tags.valueof("Orientation", 1) == 1):
        raise RefusedImage(
            f"is compressed ({page.compression.name}) in a way that needs: pip install imagecodecs"
        )
    with photo.opened(path) as image:
        frames = [np.asarray(frame) for frame in ImageSequence.Iterator(image)]
    return np.stack([frame for frame in frames if frame.shape == page.shape]).astype(page.dtype)


def _calibration(file: Any, n_axes: int) -> dict[str, Any]:
    """The spacing and unit of OME and ImageJ. Other files' resolution is meant for printing."""
    page, imagej = file.pages.first, file.imagej_metadata or {}
    if file.is_ome:
        images = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]
        sizes = (images[0] if isinstance(images, list) else images)["Pixels"]
        keys = [f"PhysicalSize{axis}" for axis in "ZYX"[-n_axes:]]
        unit = "µm"
        spacing = [
            sizes.get(key, 0) * _MICRONS.get(sizes.get(f"{key}Unit", unit), 0) for key in keys
        ]
    elif ("unit" in imagej or "spacing" in imagej) and all(page.resolution):
        unit = str(imagej.get("unit", "pixel"))
        unit = "µm" if unit in ("um", "micron", "microns", r"\u00B5m") else unit
        spacing = [abs(imagej.get("spacing", 1)), *(1 / dots for dots in page.resolution[::-1])]
    else:
        return {}
    if page.tags.valueof("Orientation", 1) > 4:
        spacing[-2:] = spacing[-1], spacing[-2]
    known = {"spacing": tuple(map(float, spacing[-n_axes:])), "unit": unit}
    return known if all(0 < length < math.inf for length in spacing[-n_axes:]) else {}
