"""Read an image, or the mask that goes with one."""

from os import PathLike
from pathlib import Path

import numpy as np

from sfumato._types import Array
from sfumato.io.images import nifti, photo, tiff
from sfumato.io.images.picture import Picture, RefusedImage


def read_image(path: str | PathLike[str]) -> Picture:
    """Read a PNG, JPEG, TIFF, NIfTI, BMP, GIF, WebP or PNM file, turned as it is meant to be seen.

    Palettes become colours, grey that was saved as colour becomes grey, and alpha becomes `opaque`.
    """
    path = Path(path)
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
    module = tiff if is_tiff else nifti if path.name.lower().endswith(nifti.SUFFIXES) else photo
    try:
        picture: Picture = module.read(path)
    except RefusedImage as error:
        raise ValueError(f"{path} {error}") from None
    except MemoryError:
        raise
    except Exception as error:  # Decoders raise all manner of errors on a damaged file.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise ValueError(
            f"{path} is damaged or cut short ({cause}); copy or export it again"
        ) from error
    return picture


def read_mask(path: str | PathLike[str], image: Picture) -> Array:
    """Where the file is neither zero nor transparent. It must lie on the same grid as `image`."""
    mask = read_image(path)
    if isinstance(mask, nifti.Nifti) != isinstance(image, nifti.Nifti):
        raise ValueError(
            f"Only one of the image and the mask {path} is a NIfTI file, so their axes cannot be "
            "matched; save the mask in the image's format"
        )
    if mask.shape != image.shape:
        raise ValueError(
            f"The mask {path} has shape {mask.shape}, but the image has {image.shape}; "
            "resample the mask to the image's grid"
        )
    if isinstance(mask, nifti.Nifti) and isinstance(image, nifti.Nifti) and not mask.lies_on(image):
        raise ValueError(
            f"The mask {path} has another origin, orientation or voxel size than the image; "
            f"resample it to the image's grid. The mask's affine is {_rows(mask.affine)}, "
            f"and the image's {_rows(image.affine)}"
        )
    inside = (mask.pixels != 0) & ~np.isnan(mask.pixels)
    inside = inside if mask.channel_axis is None else inside.any(axis=-1)
    return np.asarray(inside if mask.opaque is None else inside & mask.opaque)


def _rows(affine: Array) -> list[list[float]]:
    return [[round(float(entry), 3) for entry in row] for row in affine[:3]]
