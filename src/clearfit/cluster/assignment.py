"""The kernel that keeps each row with its nearest centre, and the sums of each centre's rows.

Most rows keep their centre from one iteration to the next. If a row's second centre is a margin
farther than its first, it cannot change until centres have moved that much. So each row holds a
lease: the margin, plus its centre's drift when it was last checked.
"""

from typing import Any, NamedTuple

import numpy as np

from clearfit._gaussians.groups import add_row, count_row
from clearfit._runtime.jit import by_storage, kernel, step
from clearfit._runtime.tiles import RUN
from clearfit.blocks import Csr
from clearfit.cluster.nearest import (
    LABEL,
    LEASE,
    Centres,
    Scratch,
    copy_row,
    distances,
    two_nearest,
)


class Assignment(NamedTuple):
    """A block's state between iterations. A label of K means that the row has none yet."""

    labels: np.ndarray
    leases: np.ndarray
    sums: np.ndarray


@kernel
def reassign(
    X: Any,
    weight: np.ndarray,
    row: int,
    end: int,
    centres: Centres,
    drift: np.ndarray,
    anchors: np.ndarray,
    scratch: Scratch,
    state: Assignment,
) -> int:
    """Check the rows whose lease has run out, move them in the sums, and count those moved."""
    labels, leases, sums = state
    moved, due = 0, np.uint64(0)
    while row < end or due > 0:
        while row < end and due < 2 * RUN:
            scratch.rows[due] = row
            due += np.uint64(not leases[np.uint64(row)] > drift[labels[np.uint64(row)]])
            row += 1
        count = np.int64(due) if due < RUN else RUN
        if count == 0:
            break
        distances(X, count, centres, scratch)
        two_nearest(count, scratch)
        for i in range(count):
            at, label = np.uint64(scratch.rows[i]), np.uint32(scratch.found[LABEL, i])
            leases[at] = scratch.found[LEASE, i] + drift[label]
            if label != labels[at]:
                w = weight[at] if len(weight) else 1.0
                if labels[at] < len(sums):
                    _add_row(X, centres, scratch, i, -w, anchors, labels[at], sums)
                _add_row(X, centres, scratch, i, w, anchors, label, sums)
                labels[at] = label
                moved += w > 0
            scratch.rows[i] = scratch.rows[RUN + i]
        due -= np.uint64(count)
    return moved


@step
def _add_dense_row(
    X: np.ndarray,
    centres: Centres,
    scratch: Scratch,
    i: int,
    weight: float,
    anchors: np.ndarray,
    k: int,
    sums: np.ndarray,
) -> None:
    is_copied = len(scratch.columns) > 0
    if not is_copied:
        copy_row(X, scratch.rows[i], centres, 0, X.shape[1], scratch.copies, 0)
    add_row(scratch.copies, i if is_copied else 0, weight, anchors, k, sums)


@step
def _add_sparse_row(
    X: Csr,
    centres: Centres,
    scratch: Scratch,
    i: int,
    weight: float,
    anchors: np.ndarray,
    k: int,
    sums: np.ndarray,
) -> None:
    """Its anchors are zero."""
    row = scratch.rows[i]
    for p in range(X.starts[row], X.starts[row + 1]):
        sums[k, 0, X.columns[p]] += weight * X.values[p]
        sums[k, 1, X.columns[p]] += weight * X.values[p] * X.values[p]
    count_row(weight, k, sums)


_add_row = by_storage(_add_dense_row, Csr=_add_sparse_row)
