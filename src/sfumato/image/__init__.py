"""Segmentation of images and volumes."""

from sfumato.image.segmentation import Segmentation, segment

__all__ = ["Segmentation", "segment"]
