"""PNG, JPEG and the other everyday formats, through Pillow."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from sfumato._types import Array
from sfumato.io.images.picture import Picture, RefusedImage, check_size

# Not all that Pillow knows: for some formats it would run another program.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP", "PPM", "TIFF")
_DEEP_GREY = ("I", "F", "I;16", "I;16B", "I;16L")


class Photo(Picture):
    suffix = ".png"

    def write(self, path: Path, values: Array) -> None:
        Image.fromarray(np.ascontiguousarray(values)).save(path, compress_level=1)


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        try:
            with Image.open(path, formats=_FORMATS) as image:
                check_size(image.size, len(image.getbands()))
                yield image
        except Image.DecompressionBombError:
            raise RefusedImage.too_large() from None
        except UnidentifiedImageError:
            raise RefusedImage(
                "is damaged, or is not a PNG, JPEG, TIFF, NIfTI, BMP, GIF, WebP or PNM image"
            ) from None


def read(path: Path) -> Photo:
    notes = []
    with opened(path) as image:
        # A camera's JPEG may carry a preview as a second frame.
        if getattr(image, "is_animated", False) and image.format != "MPO":
            notes.append("Only the first frame was read. Save a stack as TIFF.")
        if image.mode not in _DEEP_GREY and ";16B" in str(getattr(image, "tile", "")):
            notes.append("Colours of 16 bits were read as 8 bits. A TIFF file keeps all 16.")
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode in _DEEP_GREY:
            pixels, clear = np.asarray(image), image.info.get("transparency")
            return Photo(pixels, opaque=None if clear is None else pixels != clear, notes=notes)
        has_alpha = image.has_transparency_data
        mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * has_alpha
        pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    photo = Photo(pixels, -1 if pixels.ndim == 3 else None, notes=notes)
    if has_alpha:
        photo.drop_alpha()
    photo.merge_equal_channels()
    return photo
