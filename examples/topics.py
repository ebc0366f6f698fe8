"""Find topics in SciPy's docstrings, and draw each docstring's mixture of them.

python examples/topics.py docs/img/topics.png
"""

import re
import sys
from importlib import import_module

import numpy as np
from matplotlib import pyplot

from sfumato.text import cluster_documents

MODULES = ("signal", "linalg", "ndimage", "optimize", "special")


def docstrings():
    """The texts, and the position in MODULES of the module that each is from."""
    found = {}
    for position, module in enumerate(import_module(f"scipy.{name}") for name in MODULES):
        for name in sorted(module.__all__):
            text = getattr(module, name).__doc__ or ""
            # What follows is citations, code, or a note that many functions share.
            text = re.split(r"References\n|Examples\n|\*\*Array API", text)[0]
            if callable(getattr(module, name)) and len(text) > 400:
                found[text] = position
    return list(found), np.array(list(found.values()))


def draw(topics, modules):
    figure, ax = pyplot.subplots(figsize=(8, 3.8), layout="constrained")
    main = np.array([np.bincount(topics.labels[modules == k]).argmax() for k in modules])
    order = np.lexsort((-topics.memberships[np.arange(len(main)), main], modules))
    names = [", ".join(terms[:5]) for terms in topics.top_terms]
    ax.stackplot(np.arange(len(order)), topics.memberships[order].T, labels=names, step="post")
    ends = np.cumsum(np.bincount(modules))
    ax.vlines(ends[:-1], 0, 1, color="white", linewidth=3)
    ax.set_xticks(ends - np.bincount(modules) / 2, MODULES)
    ax.set(
        xlabel="module of SciPy", xlim=(0, len(order) - 1), ylim=(0, 1), ylabel="share of the topic"
    )
    ax.set_title("One column for each docstring; the fit never sees the modules")
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


if __name__ == "__main__":
    texts, modules = docstrings()
    topics = cluster_documents(texts, len(MODULES))
    print(topics)
    if len(sys.argv) > 1:
        draw(topics, modules).savefig(sys.argv[1], dpi=90)
