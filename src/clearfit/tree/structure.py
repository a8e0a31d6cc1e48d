"""A fitted tree as arrays, with scikit-learn's names, and the walk from the root to a leaf."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from clearfit._estimator.inputs import canonical
from clearfit._runtime.jit import Whole, by_storage, kernel, step
from clearfit._runtime.pool import all_succeed
from clearfit.blocks.block import Csr, Rows
from clearfit.blocks.memory import split

LEAF, UNDEFINED = -1, -2
WALKERS = 64  # Rows that descend together, so that the processor need not wait for any one.
WALK_PASSES = 4  # A walk costs about as much as this many passes over a short row.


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
        arrays = (self.children_left, self.children_right, self.feature, self.threshold)

        def walk(part: tuple[slice, Rows]) -> bool:
            walking = np.empty(WALKERS, np.uint64)
            _walk(part[1], *arrays, self.missing_go_to_left, self.listed, walking, leaves[part[0]])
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
def _first_at_least(ascending: np.ndarray, low: Whole, high: Whole, wanted: Whole) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if ascending[middle] < wanted else (low, middle)
    return low


@step
def _dense_value(X: np.ndarray, row: Whole, column: Whole) -> float:
    return np.float64(X[row, column])


@step
def _sparse_value(X: Csr, row: Whole, column: Whole) -> float:
    stop = np.int64(X.starts[row + np.uint64(1)])
    at = _first_at_least(X.columns, np.int64(X.starts[row]), stop, column)
    return np.float64(X.values[at]) if at < stop and X.columns[at] == column else 0.0


_value = by_storage(_dense_value, Csr=_sparse_value)


@kernel
def _walk(
    X: Rows,
    left: np.ndarray,
    right: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    missing_go_to_left: np.ndarray,
    listed: np.ndarray,
    walking: np.ndarray,
    reached: np.ndarray,
) -> None:
    reached[:] = 0
    for start in range(0, len(reached) if left[0] != LEAF else 0, WALKERS):
        count: Whole = min(WALKERS, len(reached) - start)
        for i in range(count):
            walking[i] = start + i
        while count:
            going_on = np.uint64(0)
            for i in range(count):
                row = walking[i]
                node = np.uint64(reached[row])
                x, limit = _value(X, row, np.uint64(feature[node])), threshold[node]
                goes_right = np.int64(x > limit)
                if x != x or limit != limit:
                    goes_right = 1 - missing_go_to_left[node]
                    if limit != limit and 0 <= x < 2**32:
                        wanted = (np.int64(node) << 32) + np.int64(x)
                        at = _first_at_least(listed, 0, len(listed), wanted)
                        goes_right ^= at < len(listed) and listed[at] == wanted
                reached[row] = child = left[node] + goes_right * (right[node] - left[node])
                walking[going_on] = row
                going_on += np.uint64(left[np.uint64(child)] != LEAF)
            count = np.int64(going_on)
