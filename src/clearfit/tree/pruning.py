"""Cutting a grown tree back, by cost and complexity or to a number of leaves.

For a price α on each leaf, the best subtree minimises impurity + α·leaves. A split is kept while
α is below the gain per split of the branch that would go with it. Branches form from the leaves
up: a split takes in any branch below it that gains more per split, as that cannot outlast it.
With heaps that merge, the whole path costs O(nodes · log² nodes).
"""

import heapq
from typing import NamedTuple

import numpy as np

from clearfit.tree.structure import LEAF, Tree

ROUNDING = 1e-12  # Prices that differ by this share of them are the same.


class Branch(NamedTuple):
    minus_alpha: float  # The heap's first is the one that lasts longest.
    top: int
    gain: float
    n_splits: int


def weakest_links(tree: Tree) -> list[Branch]:
    """The branches in the order in which a rising α removes them."""
    gains, heaps = tree.gains().tolist(), dict[int, list[Branch]]()
    left, right = tree.children_left.tolist(), tree.children_right.tolist()
    for node in tree.splits[::-1].tolist():
        smaller, heap = sorted((heaps.pop(left[node], []), heaps.pop(right[node], [])), key=len)
        for branch in smaller:
            heapq.heappush(heap, branch)
        gain, n_splits = gains[node], 1
        while heap and -heap[0].minus_alpha >= gain / n_splits * (1 - ROUNDING):
            taken = heapq.heappop(heap)
            gain, n_splits = gain + taken.gain, n_splits + taken.n_splits
        heapq.heappush(heap, Branch(-gain / n_splits, node, gain, n_splits))
        heaps[node] = heap
    return sorted(heaps.get(0, []), reverse=True)


def pruning_path(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Each α at which the best subtree changes, from 0, and that subtree's impurity."""
    links, whole = weakest_links(tree), tree.costs()[tree.children_left == LEAF].sum()
    alphas = np.array([0.0, *(-link.minus_alpha for link in links)])
    return alphas, np.cumsum([whole, *(link.gain for link in links)])


def pruned(tree: Tree, alpha: float) -> Tree:
    removed = [
        each.top for each in weakest_links(tree) if -each.minus_alpha <= alpha * (1 + ROUNDING)
    ]
    keeps_split = np.ones(tree.node_count, np.bool_)
    keeps_split[removed] = False
    return tree.cut_back(keeps_split)


def with_best_leaves(tree: Tree, n_leaves: int) -> Tree:
    """The tree that grows by always splitting the leaf that gains most."""
    if tree.n_leaves <= n_leaves:
        return tree
    gains = tree.gains()
    losses = -np.round(gains / (gains.max() or 1.0), 12)  # A tie goes to the leftmost.
    keeps_split, leaves = np.zeros(tree.node_count, np.bool_), [(losses[0], 0)]
    for _ in range(n_leaves - 1):
        _, node = heapq.heappop(leaves)
        keeps_split[node] = True
        for child in tree.children_left[node], tree.children_right[node]:
            if tree.children_left[child] != LEAF:
                heapq.heappush(leaves, (losses[child], child))
    return tree.cut_back(keeps_split)
