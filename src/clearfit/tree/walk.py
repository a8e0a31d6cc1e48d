"""The walk from the root to each row's leaf."""

from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.jit import Whole, kernel, step
from clearfit._runtime.pool import all_succeed
from clearfit.blocks.block import Csr, Rows
from clearfit.blocks.memory import split

LEAF = -1  # In place of a child.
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


def leaves_of(X: Any, tree: Splits, n_jobs: int | None) -> np.ndarray:
    leaves = np.empty(X.shape[0], np.intp)

    def walk(part: tuple[slice, Rows]) -> bool:
        span, rows = part
        if isinstance(rows, Csr):
            _walk_sparse(rows, tree, np.zeros(X.shape[1]), leaves[span])
        else:
            _walk_dense(rows, tree, np.empty(WALKERS, np.uint64), leaves[span])
        return True

    all_succeed(walk, split(X, WALK_PASSES), n_jobs)
    return leaves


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
                x = np.float64(X[row, np.uint64(tree.feature[node])])
                reached[row] = child = _child(tree, node, x)
                walking[going_on] = row
                going_on += np.uint64(tree.left[child] != LEAF)
            count = np.int64(going_on)


@kernel
def _walk_sparse(X: Csr, tree: Splits, row: np.ndarray, reached: np.ndarray) -> None:
    """Most values are zero, so branches are guessed well, and beat the arithmetic of `_child`."""
    for i in range(len(reached)):
        for at in range(X.starts[i], X.starts[i + 1]):
            row[X.columns[at]] = X.values[at]
        node = np.uint64(0)
        while tree.left[node] != LEAF:
            x = row[np.uint64(tree.feature[node])]
            if x > tree.threshold[node]:
                node = np.uint64(tree.right[node])
            elif x <= tree.threshold[node] and tree.left[node] == np.int64(node) + 1:
                node += np.uint64(1)  # Sooner than `left` could be fetched.
            else:
                node = _child(tree, node, x)
        reached[i] = node
        for at in range(X.starts[i], X.starts[i + 1]):
            row[X.columns[at]] = 0.0
