"""Photographs of 12 megapixels. scikit-fuzzy needs some minutes for each."""

import numpy as np
from PIL import Image
from skimage import data

from benchmarks.segmenting import compare


def enlarged(photograph):
    """At 4000 x 3000, with a sensor's grain, so that it has as many colours as a real one."""
    large = np.asarray(Image.fromarray(photograph).resize((4000, 3000), Image.Resampling.BICUBIC))
    grain = 3 * np.random.default_rng(0).standard_normal(large.shape, np.float32)
    return (large + grain).round().clip(0, 255).astype(np.uint8)


def run():
    yield from compare("12 megapixels, grey", enlarged(data.camera()), 4, target=300)
    yield from compare("12 megapixels, colour", enlarged(data.coffee()), 4, target=100)
