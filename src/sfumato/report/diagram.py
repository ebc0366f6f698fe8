"""The dynamic clustering diagram, with what a script needs to move its level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.collections import LineCollection

from sfumato.plot.hierarchy import dynamic_clustering
from sfumato.plot.style import letters
from sfumato.report.figures import canvas, resize, to_svg

_WIDEST, _HEIGHT = 1060, 300


def movable_diagram(model: Any, names: Sequence[str]) -> tuple[Markup, dict[str, Any]]:
    """The figure, and its layout.

    The layout has "width", "leaves", "pixels" (the y of levels 0 and 1), "span" (the levels in
    view) and "branches": for each bracket, the place of its level among the levels and one of its
    objects, as a position in the hierarchy's order.
    """
    hierarchy = model.hierarchy_
    ax = dynamic_clustering(model, names, ax=canvas(_WIDEST, _HEIGHT))
    labels = ax.get_xticklabels()
    longest = max(letters(label.get_text()) for label in labels)
    top = 18 + 6.6 * longest if labels[0].get_rotation() else 28
    width = int(np.clip(90 + 16 * len(labels), 440, _WIDEST))
    for label in labels if labels[0].get_rotation() else ():
        # Anchored at their start, since only the browser knows how long they are.
        label.set(rotation_mode="anchor", ha="left", va="center")
    resize(ax, width, _HEIGHT + top, left=66, bottom=8, top=top)
    branches = ax.collections[0]
    assert isinstance(branches, LineCollection)
    branches.set_gid("branches")
    ax.lines[-1].set_gid("cut")
    # The leaves are the runs between the weakest links.
    leaves = np.r_[0, np.sort(np.argsort(hierarchy.links, kind="stable")[: len(labels) - 1]) + 1]
    corners = np.array([bracket[1] for bracket in branches.get_segments()[:-1]]).reshape(-1, 2)
    places = [int(np.abs(hierarchy.levels - level).argmin()) for level in corners[:, 1]]
    members = leaves[corners[:, 0].astype(int)].tolist()
    layout = {
        "width": width,
        "pixels": (_HEIGHT + top - ax.transData.transform([(0, 0), (0, 1)])[:, 1]).tolist(),
        "span": list(map(float, ax.get_ylim())),
        "branches": list(zip(places, members, strict=True)),
        "leaves": len(labels),
    }
    return to_svg(ax, "How classes merge as the level falls"), layout
