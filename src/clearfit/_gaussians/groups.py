"""The weight, mean and variance of each group of rows, from sums about a nearby anchor.

    sums[k, 0] = Σ weight·(x − anchor_k)      sums[k, 1] = Σ weight·(x − anchor_k)²

A vector of their own at the end holds Σ weight and the number of rows. With the anchor inside its
group, taking out the mean afterwards cancels few digits, wherever the group lies.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.simd import (
    LANES,
    aligned,
    load,
    load_first,
    padded,
    prefetch_line,
    store,
    store_first,
    where,
)
from clearfit.blocks import Block, Blocks

AHEAD = 512  # Values to fetch early: about as many as arrive while one fetch is under way.


class Moments(NamedTuple):
    weights: np.ndarray  # (K,)
    means: np.ndarray  # (K, d)
    variances: np.ndarray  # (K, d)

    def merged(self, other: "Moments") -> "Moments":
        """Each group's moments over both sets of rows."""
        weights = self.weights + other.weights
        share = (other.weights / np.where(weights > 0, weights, 1.0))[:, None]
        apart = other.means - self.means
        means = np.where(share == 1, other.means, self.means + share * apart)
        within = (1 - share) * self.variances + share * other.variances
        return Moments(weights, means, within + share * (1 - share) * apart * apart)

    def overall_variances(self) -> np.ndarray:
        """Of each column over all groups. Exactly zero if it is constant."""
        shares = self.weights / self.weights.sum()
        apart = self.means - self.means[shares.argmax()]
        apart -= shares @ apart
        return shares @ self.variances + (shares[:, None] * apart * apart).sum(axis=0)


def new_sums(n_groups: int, n_columns: int) -> np.ndarray:
    return aligned(n_groups, 2, padded(n_columns) + LANES)


def moments_from(sums: np.ndarray, anchors: np.ndarray) -> Moments:
    moments = Moments(np.empty(len(anchors)), np.empty(anchors.shape), np.empty(anchors.shape))
    _divide(sums, anchors, *moments)
    return moments


def moments_by_label(blocks: Blocks, n_groups: int) -> Moments:
    """The groups are the blocks' y, if any. NaN or infinity in X raises FloatingPointError."""
    moments = reduce(Moments.merged, blocks.sum(_block_moments, n_groups)[0])
    if not np.isfinite(moments.variances.sum()):
        raise FloatingPointError
    return moments


def _block_moments(block: Block, n_groups: int) -> tuple[list[Moments]]:
    assert isinstance(block.X, np.ndarray)
    sums, anchors = new_sums(n_groups, block.X.shape[1]), np.zeros((n_groups, block.X.shape[1]))
    _add_rows(block.X, block.y, block.weight, anchors, sums)
    return ([moments_from(sums, anchors)],)


@kernel
def _divide(
    sums: np.ndarray,
    anchors: np.ndarray,
    weights: np.ndarray,
    means: np.ndarray,
    variances: np.ndarray,
) -> None:
    d, last = anchors.shape[1], sums.shape[2] - LANES
    for k in range(len(anchors)):
        weights[k] = sums[k, 0, last] if sums[k, 1, last] > 0 else 0.0
        weight = weights[k] if weights[k] > 0 else np.inf
        for j in range(0, d, LANES):
            shift = load(sums, (k, 0, j)) / weight
            variance = load(sums, (k, 1, j)) / weight - shift * shift
            store_first(means, (k, j), load_first(anchors, (k, j), d - j) + shift, d - j)
            store_first(variances, (k, j), where(variance < 0.0, 0.0, variance), d - j)


@step
def count_row(weight: float, k: Any, sums: np.ndarray) -> None:
    at = np.uint64(sums.shape[2] - LANES)
    sums[k, 0, at] += weight
    sums[k, 1, at] += np.int64(weight > 0) - np.int64(weight < 0)


@step
def add_row(
    X: np.ndarray, i: int, weight: float, anchors: np.ndarray, k: Any, sums: np.ndarray
) -> None:
    """Add row i to group k, or with a negative weight take it out."""
    d = anchors.shape[1]
    for j in range(0, d, LANES):
        apart = load_first(X, (i, j), d - j) - load_first(anchors, (k, j), d - j)
        store(sums, (k, 0, j), load(sums, (k, 0, j)) + weight * apart)
        store(sums, (k, 1, j), load(sums, (k, 1, j)) + weight * apart * apart)
    count_row(weight, k, sums)


@kernel
def _add_rows(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, anchors: np.ndarray, sums: np.ndarray
) -> None:
    """A group's anchor is its first row that has weight."""
    for i in range(len(X)):
        for j in range(0, X.shape[1], LANES):
            prefetch_line(X, (i, j + AHEAD))
        k = np.uint32(y[i]) if len(y) else np.uint32(0)
        if sums[k, 1, sums.shape[2] - LANES] == 0:
            for j in range(X.shape[1]):
                anchors[k, j] = X[i, j]
        add_row(X, i, weight[i] if len(weight) else 1.0, anchors, k, sums)
