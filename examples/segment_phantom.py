"""Draw docs/img/segment_phantom.png: a shaded, noisy phantom, segmented with and without help."""

from pathlib import Path

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from sfumato.image import segment
from sfumato.io.images.overlay import class_colours

rng = np.random.default_rng(0)
y, x = np.mgrid[-1:1:200j, -1:1:200j]
truth = (np.hypot(x, y) < 0.82 + 0.07 * np.cos(7 * np.arctan2(y, x))).astype(int)
truth[np.hypot(x + 0.3, (y + 0.1) / 1.6) < 0.27] = 2
truth[(abs(x - 0.33) + abs(y - 0.1)) < 0.33] = 3

image = (40 + 60 * truth) * (1 - 0.3 * x) + rng.normal(0, 22, truth.shape)
image = np.where(rng.random(truth.shape) < 0.05, rng.choice([0, 255], truth.shape), image)
image = image.clip(0, 255).astype(np.uint8)

plain = segment(image, 4, spatial=False)
found = segment(image, 4, bias_field=True)

classes = ListedColormap(class_colours(4))
panels = [
    ("Image", image, "gray"),
    ("spatial=False", plain.labels, classes),
    ("bias_field=True", found.labels, classes),
    ("Membership in class 1", found.memberships[..., 1], "gray"),
    ("The field it found", found.bias_field, "gray"),
]
figure = Figure(figsize=(9, 2.1), layout="constrained")
for ax, (title, values, colours) in zip(figure.subplots(1, 5), panels, strict=True):
    ax.imshow(values, cmap=colours, interpolation="nearest")
    ax.set_title(title, fontsize=10)
    ax.set_axis_off()
figure.savefig(Path(__file__).parents[1] / "docs" / "img" / "segment_phantom.png", dpi=90)
