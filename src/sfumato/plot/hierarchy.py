"""The dynamic clustering diagram."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from sfumato._checks import check_level
from sfumato._types import Array
from sfumato.plot.style import as_written, default_axes, shortened
from sfumato.relations import Hierarchy
from sfumato.relations.chain import Chain

_GREY = "0.35"
_MOST_LEAVES = 60
_MOST_TICKS = 12
_LONGEST_NAME = 24


def dynamic_clustering(
    model: Any,
    names: Sequence[object] | None = None,
    *,
    level: float | None = None,
    max_leaves: int = _MOST_LEAVES,
    ax: Axes | None = None,
) -> Axes:
    """Draw how classes merge as the level falls from 1, with the objects along the top.

    Parameters
    ----------
    model : fitted EquivalenceClustering or PerturbationClustering, or a Hierarchy
    names : sequence of length n, optional
        The objects' names; by default their positions.
    level : float, optional
        The cut to mark, and whose classes to colour; by default the model's own.
    max_leaves : int, default=60
        With more objects than this, the diagram starts at the finest level that has at most this
        many classes, and shows a class as its size in brackets.
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes
    """
    hierarchy = getattr(model, "hierarchy_", model)
    if not isinstance(hierarchy, Hierarchy):
        raise TypeError(
            "model must be a fitted EquivalenceClustering or PerturbationClustering, "
            f"got {type(model).__name__}"
        )
    n = len(hierarchy.order)
    names = list(range(n) if names is None else names)
    if len(names) != n:
        raise ValueError(f"names must name all {n} objects, got {len(names)}")
    level = getattr(model, "level_", None) if level is None else check_level(level)
    top = 1.0 if n <= max_leaves else hierarchy.level_for(max_leaves)
    shown = np.flatnonzero((hierarchy.links < top) | (n <= max_leaves))
    starts = np.r_[0, shown + 1]
    firsts, sizes = hierarchy.order[starts], np.diff(starts, append=n)
    labels = [
        shortened(names[first], _LONGEST_NAME) if size == 1 else f"({size:,})"
        for first, size in zip(firsts, sizes, strict=True)
    ]
    classes = np.arange(len(starts)) if level is None else hierarchy.cut(level)[firsts]
    ax = default_axes(ax, diagram_size(n, max_leaves))
    coloured = level is not None and level <= top
    ax.add_collection(_branches(hierarchy.links[shown], top, classes, coloured))
    _draw_axes(ax, labels, hierarchy.levels[hierarchy.levels <= top], level)
    return ax


def diagram_size(n_objects: int, max_leaves: int = _MOST_LEAVES) -> tuple[float, float]:
    """The inches that leave room for every leaf's label."""
    return max(6.4, 1.2 + 0.18 * min(n_objects, max_leaves)), 4.8


def _branches(links: Array, top: float, classes: Array, coloured: bool) -> LineCollection:
    """A bracket for each merge, coloured if it lies within a class."""
    # Each node's position, level, and class: None once it spans several.
    nodes: list[tuple[float, float, int | None]] = [
        (float(x), top, own) for x, own in enumerate(classes.tolist())
    ]
    brackets, colours = [], []
    for left, right, height, _ in Hierarchy(Chain(np.arange(len(nodes)), links)).linkage():
        (x1, y1, class1), (x2, y2, class2) = nodes[int(left)], nodes[int(right)]
        own = class1 if class1 == class2 else None
        nodes.append(((x1 + x2) / 2, 1 - height, own))
        brackets.append([(x1, y1), (x1, 1 - height), (x2, 1 - height), (x2, y2)])
        colours.append(f"C{own}" if coloured and own is not None else _GREY)
    x, y, _ = nodes[-1]
    return LineCollection([*brackets, [(x, y), (x, 0)]], colors=[*colours, _GREY], linewidths=1.4)


def _draw_axes(ax: Axes, labels: list[str], levels: Array, level: float | None) -> None:
    marked = levels if level is None else np.r_[levels, level]
    top, span = marked.max(), np.ptp(marked) or 0.1
    ax.set(xlim=(-0.7, len(labels) - 0.3), ylim=(max(marked.min() - 0.08 * span, -0.01), top))
    ax.set_ylabel("level λ")
    crowded = max(map(len, labels)) * len(labels) > 50
    ax.xaxis.tick_top()
    ax.set_xticks(range(len(labels)), labels, rotation=90 if crowded else 0)
    as_written(ax.get_xticklabels())
    points_per_leaf = 72 * ax.bbox.width / ax.figure.dpi / (len(labels) + 0.4)
    for text in ax.get_xticklabels():
        text.set_fontsize(min(float(text.get_fontsize()), points_per_leaf))
    if len(levels) <= _MOST_TICKS:
        legible = [levels[0]]
        for candidate in levels[1:]:
            if legible[-1] - candidate > 0.04 * span:
                legible.append(candidate)
        digits = max(3, 2 - int(np.log10(span)))
        ax.set_yticks(legible, [f"{value:.{digits}g}" for value in legible])
    ax.grid(axis="y", color="0.9")
    ax.set_axisbelow(True)
    ax.spines[["right", "bottom"]].set_visible(False)
    if level is not None:
        ax.axhline(level, color="0.15", linestyle=(0, (4, 4)), linewidth=0.8)
