"""A fitted tree as arrays, with scikit-learn's names, and the walk from the root to a leaf."""

from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from clearfit._estimator.inputs import canonical
from clearfit._runtime.jit import Whole, kernel, step
from clearfit._runtime.pool import all_succeed
from clearfit.blocks.block import Csr, Rows
from clearfit.blocks.memory import split

LEAF, UNDEFINED = -1, -2
WALKERS = 64  # Rows that descend together, so that the processor need not wait for any one.
WALK_PASSES = 4  # A walk costs about as much as this many passes over a short row.


class Splits(NamedTuple):
    """What a walk reads of a `Tree`."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_go_to_left: np.ndarray
    listed: np.ndarray


@dataclass(eq=False)
class Tree:
    """Node 0 is the root, and each node is followed by its left subtree and then its right.

    A row goes left if its value is at most the threshold. A split on categories has the threshold
    NaN: it lists the codes that go to the lighter child, and all others go to the heavier.
    """

    children_left: np.ndarray
    children_right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    missing_go_to_left: np.ndarray  # At a split on categories: whether unlisted ones do.
    saw_missing: np.ndarray  # Whether training rows decided that. If not, it is the heavier child.
    value: np.ndarray  # (nodes, outputs, classes): the classes' shares, or the mean.
    impurity: np.ndarray
    n_node_samples: np.ndarray
    weighted_n_node_samples: np.ndarray
    listed: np.ndarray  # Ascending: node · 2³² + code.

    @property
    def node_count(self) -> int:
        return len(self.feature)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def n_outputs(self) -> int:
        return self.value.shape[1]

    @property
    def n_classes(self) -> np.ndarray:
        """The most of any output, for each."""
        return np.full(self.n_outputs, self.value.shape[2])

    @property
    def max_depth(self) -> int:
        return int(self.compute_node_depths().max()) - 1

    @property
    def splits(self) -> np.ndarray:
        """The nodes that are not leaves."""
        return np.flatnonzero(self.children_left != LEAF)

    def parents(self) -> np.ndarray:
        """The root is its own."""
        parents, splits = np.zeros(self.node_count, np.intp), self.splits
        parents[self.children_left[splits]] = parents[self.children_right[splits]] = splits
        return parents

    def compute_node_depths(self) -> np.ndarray:
        """The root has depth 1."""
        return 1 + self.count_ancestors(np.ones(self.node_count, np.intp))

    def count_ancestors(self, counts: np.ndarray) -> np.ndarray:
        """For each node, `counts` summed over the nodes above it. Each round doubles the reach."""
        above = self.parents()
        summed = counts[above]
        summed[0] = 0
        while above.any():
            summed, above = summed + summed[above], above[above]
        return summed

    def gains(self) -> np.ndarray:
        """The fall in impurity at each node, times its share of the weight; 0 at a leaf."""
        cost, gains, splits = self.costs(), np.zeros(self.node_count), self.splits
        after = cost[self.children_left[splits]] + cost[self.children_right[splits]]
        gains[splits] = np.maximum(cost[splits] - after, 0)
        return gains

    def costs(self) -> np.ndarray:
        return self.impurity * (self.weighted_n_node_samples / self.weighted_n_node_samples[0])

    def listed_codes(self, node: int) -> np.ndarray:
        start, stop = self.listed.searchsorted([node << 32, (node + 1) << 32])
        return self.listed[start:stop] - (node << 32)

    def cut_back(self, keeps_split: np.ndarray) -> "Tree":
        """The tree in which every other node is a leaf."""
        is_split = keeps_split & (self.children_left != LEAF)
        kept = self.count_ancestors((~is_split).astype(np.intp)) == 0
        number, owner = kept.cumsum() - 1, self.listed >> 32
        changed = replace(
            self,
            children_left=np.where(is_split, number[self.children_left], LEAF),
            children_right=np.where(is_split, number[self.children_right], LEAF),
            feature=np.where(is_split, self.feature, UNDEFINED),
            threshold=np.where(is_split, self.threshold, UNDEFINED),
        )
        listed = (self.listed + ((number[owner] - owner) << 32))[(is_split & kept)[owner]]
        return Tree(*(each[kept] for each in changed.node_arrays()), listed)  # type: ignore[call-arg]

    def node_arrays(self) -> list[np.ndarray]:
        return [getattr(self, field.name) for field in fields(self)[:-1]]

    def apply(self, X: Any) -> np.ndarray:
        """Each row's leaf, for numbers and codes."""
        X = check_array(X, "csr", dtype=np.float64, order="C", ensure_all_finite=False)
        if X.shape[1] <= self.feature.max():
            raise ValueError(f"X has {X.shape[1]} columns, and the tree uses more.")
        return self.leaves_of(canonical(X), None)

    def leaves_of(self, X: Any, n_jobs: int | None) -> np.ndarray:
        """`apply` for rows that have been checked."""
        leaves = np.empty(X.shape[0], np.intp)
        children = (self.children_left, self.children_right)
        tree = Splits(*children, self.feature, self.threshold, self.missing_go_to_left, self.listed)

        def walk(part: tuple[slice, Rows]) -> bool:
            span, rows = part
            if isinstance(rows, Csr):
                _walk_sparse(rows, tree, np.zeros(X.shape[1]), leaves[span])
            else:
                _walk_dense(rows, tree, np.empty(WALKERS, np.uint64), leaves[span])
            return True

        all_succeed(walk, split(X, WALK_PASSES), n_jobs)
        return leaves

    def paths_to(self, leaves: np.ndarray) -> sparse.csr_matrix:
        """(rows, nodes): 1 for each node on the way to a row's leaf."""
        starts = np.append(0, self.compute_node_depths()[leaves].cumsum())
        nodes, at, parents = np.zeros(starts[-1], np.intp), starts[1:] - 1, self.parents()
        while len(at):
            nodes[at], goes_on = leaves, leaves > 0
            leaves, at = parents[leaves[goes_on]], at[goes_on] - 1
        shape = (len(starts) - 1, self.node_count)
        return sparse.csr_matrix((np.ones(len(nodes), np.intp), nodes, starts), shape)


@step
def _holds(ascending: np.ndarray, wanted: Whole) -> bool:
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < wanted else (low, middle)
    return low < len(ascending) and ascending[low] == wanted


@step
def _child(tree: Splits, node: Whole, x: float) -> Whole:
    limit = tree.threshold[node]
    goes_right = np.int64(x > limit)
    if x != x or limit != limit:
        goes_right = 1 - tree.missing_go_to_left[node]
        if limit != limit and 0 <= x < 2**32:
            goes_right ^= _holds(tree.listed, (np.int64(node) << 32) + np.int64(x))
    return np.uint64(tree.left[node] + goes_right * (tree.right[node] - tree.left[node]))


@kernel
def _walk_dense(X: np.ndarray, tree: Splits, walking: np.ndarray, reached: np.ndarray) -> None:
    reached[:] = 0
    for start in range(0, len(reached) if tree.left[0] != LEAF else 0, WALKERS):
        count: Whole = min(WALKERS, len(reached) - start)
        for i in range(count):
            walking[i] = start + i
        while count:
            going_on = np.uint64(0)
            for i in range(count):
                row = walking[i]
                node = np.uint64(reached[row])
                reached[row] = child = _child(
                    tree, node, np.float64(X[row, np.uint64(tree.feature[node])])
                )
                walking[going_on] = row
                going_on += np.uint64(tree.left[child] != LEAF)
            count = np.int64(going_on)


@kernel
def _walk_sparse(X: Csr, tree: Splits, row: np.ndarray, reached: np.ndarray) -> None:
    """Most values are zero, so a branch on that is guessed well and the walk need not wait."""
    for i in range(len(reached)):
        for at in range(X.starts[i], X.starts[i + 1]):
            row[X.columns[at]] = X.values[at]
        node = np.uint64(0)
        while tree.left[node] != LEAF:
            x = row[np.uint64(tree.feature[node])]
            is_plainly_left = x <= tree.threshold[node] and tree.left[node] == np.int64(node) + 1
            node = node + np.uint64(1) if is_plainly_left else _child(tree, node, x)
        reached[i] = node
        for at in range(X.starts[i], X.starts[i + 1]):
            row[X.columns[at]] = 0.0
