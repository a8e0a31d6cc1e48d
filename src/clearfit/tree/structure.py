"""A fitted tree as arrays, with scikit-learn's names."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from clearfit._estimator.inputs import canonical, within_bounds
from clearfit.tree import walk

LEAF = walk.LEAF
UNDEFINED = -2  # A leaf's feature and threshold.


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
        return self.leaves_of(canonical(within_bounds(X)) if sparse.issparse(X) else X, None)

    def leaves_of(self, X: Any, n_jobs: int | None) -> np.ndarray:
        """`apply` for rows that have been checked."""
        rules = self.feature, self.threshold, self.missing_go_to_left, self.listed
        return walk.leaves_of(
            X, walk.Splits(self.children_left, self.children_right, *rules), n_jobs
        )

    def paths_to(self, leaves: np.ndarray) -> sparse.csr_matrix:
        """(rows, nodes): 1 for each node on the way to a row's leaf."""
        starts = np.append(0, self.compute_node_depths()[leaves].cumsum())
        nodes, at, parents = np.zeros(starts[-1], np.intp), starts[1:] - 1, self.parents()
        while len(at):
            nodes[at], goes_on = leaves, leaves > 0
            leaves, at = parents[leaves[goes_on]], at[goes_on] - 1
        shape = (len(starts) - 1, self.node_count)
        return sparse.csr_matrix((np.ones(len(nodes), np.intp), nodes, starts), shape)
