"""Improve a tree's least-squares fit by moving subtrees.

`sweep` is one function of plain loops, so that small trees can run it as it stands and large ones
compiled. Nodes below n are objects. An inner node's level is the mean of the block of R between
its two children, and that block takes sum * mean off the squared error.
"""

import numpy as np

from sfumato._types import Array

_TIE = 1e-12


def sweep(
    R: Array, sums: Array, children: Array, across: Array, root: int, luck: Array
) -> tuple[int, float]:
    """Move each subtree in turn to its best place among those that keep the levels ordered.

    `children` (2n - 1, 2) and `across` (2n - 1,), each node's block sum, are updated in place.
    `sums` (n - 1, n) is room for each inner node's sum of rows. `luck` (4n,) is added to the gains
    when places are compared, so that a search can leave a local optimum.
    Returns the root, and how much the error fell.
    """
    n, n_nodes = len(R), len(children)
    parent, size = np.full(n_nodes, -1), np.ones(n_nodes)
    level = np.full(n_nodes, np.inf)
    downwards, stack = np.empty(n - 1, np.int64), np.empty(n_nodes, np.int64)
    # The sum of R between the moving subtree and each node.
    towards = np.zeros(n_nodes)
    # Were the subtree put at or below a node: the gain above it, its parent's level, and how many
    # of the inversions that the subtree's removal caused would remain.
    gain_above, level_above = np.zeros(n_nodes), np.zeros(n_nodes)
    unmended = np.zeros(n_nodes, np.int64)

    def list_inner_nodes(top: int) -> None:
        downwards[0], listed = top, 1
        for k in range(n - 1):
            for side in range(2):
                child = children[downwards[k], side]
                parent[child] = downwards[k]
                if child >= n:
                    downwards[listed] = child
                    listed += 1

    def measure(node: int) -> None:
        a, b = children[node, 0], children[node, 1]
        size[node], level[node] = size[a] + size[b], across[node] / (size[a] * size[b])

    def add_rows(node: int) -> None:
        a, b = children[node, 0], children[node, 1]
        np.add(R[a] if a < n else sums[a - n], R[b] if b < n else sums[b - n], sums[node - n])

    def sibling_of(node: int) -> int:
        return children[parent[node], 0] + children[parent[node], 1] - node  # type: ignore[no-any-return]

    def replace(old: int, new: int) -> None:
        above = parent[new] = parent[old]
        if above >= 0:
            children[above, int(children[above, 1] == old)] = new

    def update_ancestors(node: int, sign: float) -> int:
        """Give or take the subtree's share of the blocks above `node`, and count inversions."""
        inversions = 0
        while parent[node] >= 0:
            above, other = parent[node], sibling_of(node)
            across[above] += sign * towards[other]
            measure(above)
            inversions += int(level[above] > level[node] + _TIE)
            inversions += int(level[above] > level[other] + _TIE)
            node = above
        return inversions

    def best_place(moving: int, top: int, home: int, inversions: int) -> tuple[int, float]:
        best, best_gain, best_score, home_gain = home, 0.0, -np.inf, np.inf
        gain_above[top], level_above[top], unmended[top] = 0.0, -1.0, inversions
        stack[0], depth = top, 1
        while depth:
            depth -= 1
            node = stack[depth]
            floor = level_above[node] - _TIE
            mean = towards[node] / (size[node] * size[moving])
            if unmended[node] == 0 and floor <= mean <= min(level[node], level[moving]) + _TIE:
                gain = gain_above[node] + towards[node] * mean
                score = gain + luck[moving + node]
                if node == home:  # Rounding alone must not move anything.
                    home_gain, score = gain, score + _TIE * n * size[moving]
                if score > best_score:
                    best, best_gain, best_score = node, gain, score
            if node < n:
                continue
            for side in range(2):
                child, other = children[node, side], children[node, 1 - side]
                total = across[node] + towards[other]
                mean = total / (size[other] * (size[child] + size[moving]))
                if floor <= mean <= min(level[other], level[moving]) + _TIE:
                    gain_above[child] = gain_above[node] + total * mean - across[node] * level[node]
                    level_above[child] = mean
                    unmended[child] = unmended[node] - int(level[node] > level[child] + _TIE)
                    unmended[child] -= int(level[node] > level[other] + _TIE)
                    stack[depth] = child
                    depth += 1
        return (best, best_gain - home_gain) if home_gain < np.inf else (home, 0.0)

    list_inner_nodes(root)
    for node in downwards[::-1]:
        measure(node)
        add_rows(node)
    gained = 0.0
    for moving in range(n_nodes):
        if moving == root:
            continue
        row = R[moving] if moving < n else sums[moving - n]
        for node in range(n):
            towards[node] = row[node]
        towards[moving] = 0
        for node in downwards[::-1]:
            if node != moving:
                towards[node] = towards[children[node, 0]] + towards[children[node, 1]]
        joint, home = parent[moving], sibling_of(moving)
        replace(joint, home)
        top = home if joint == root else root
        place, gain = best_place(moving, top, home, update_ancestors(home, -1.0))
        replace(place, joint)
        children[joint, 0], children[joint, 1] = place, moving
        parent[place], across[joint] = joint, towards[place]
        measure(joint)
        update_ancestors(joint, 1.0)
        root = joint if place == top else top
        if place != home:
            gained += gain
            list_inner_nodes(root)
            for node in (parent[home], joint):
                while node >= 0:
                    add_rows(node)
                    node = parent[node]
    return root, gained
