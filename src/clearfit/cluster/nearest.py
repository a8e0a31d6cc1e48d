"""Distances from rows to centres, and the kernel that keeps each row with its nearest.

Dense rows are compared by direct differences, so a far origin costs no digits. Sparse rows use
‖x‖² − 2x·c + ‖c‖² unless that cancels.
Dense columns may first be multiplied by a scale; centres are in those units.

Most rows keep their centre from one iteration to the next. If a row's second centre is a margin
farther than its first, it cannot change until centres have moved that much. So each row holds a
lease: the margin, plus its centre's drift when it was last checked.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from clearfit._gaussians.groups import add_row, count_row
from clearfit._runtime.jit import by_storage, kernel, step
from clearfit._runtime.simd import (
    LANES,
    aligned,
    load,
    load_first,
    load_run,
    padded,
    prefetch_line,
    splat,
    sqrt,
    store,
    store_first,
    store_run,
    where,
    zero_square,
)
from clearfit._runtime.tiles import RUN, SCORE, transpose_rows, write_rows
from clearfit.blocks import Csr, Rows
from clearfit.linear.sparse import row_scores

LABEL, FIRST, SECOND = range(3)  # Of a row's nearest centre; its squared distance; the next one's.
LEASE = 3
SLAB = 32  # So many columns of a run stay in the first-level cache for all centres.
CALL_PRODUCTS = 1 << 29  # Some tens of milliseconds, so that Ctrl-C is answered.
SPARSE_ROW_PRODUCTS = 500  # A guess, which only sizes those calls.
CANCELLED = 1e-7  # A sparse distance below this share of ‖x‖² has lost too many digits.
SAFE_MARGIN = 1 - 1e-9  # Of the second distance, against rounding.


class Centres(NamedTuple):
    """As a kernel reads them: (K, d) with a scale, or for sparse rows (d·K) with ‖c‖²."""

    values: np.ndarray
    extra: np.ndarray


class Scratch(NamedTuple):
    rows: np.ndarray  # A run to work on, then the next, which is fetched meanwhile.
    copies: np.ndarray
    columns: np.ndarray
    tile: np.ndarray
    found: np.ndarray


def prepared(
    X: Rows, centres: np.ndarray, scale: np.ndarray | None
) -> tuple[Centres, Scratch, int]:
    """The kernels' arguments, and how many rows one call should take."""
    if isinstance(X, np.ndarray):
        count, d = centres.shape
        values = np.array(centres, float, order="C")
        arranged, products = Centres(values, np.ones(d) if scale is None else scale), d
    else:
        count, d = len(centres), 0
        values = np.array(centres.T, float).ravel()
        arranged, products = Centres(values, (centres * centres).sum(axis=1)), SPARSE_ROW_PRODUCTS
    memory = aligned(padded(d) + count + LEASE + 1, RUN)
    columns, tile, found = memory[: padded(d)], memory[padded(d) : -LEASE - 1], memory[-LEASE - 1 :]
    scratch = Scratch(
        np.zeros(2 * RUN + 1, np.int64), aligned(RUN, padded(d)), columns, tile[None], found
    )
    return arranged, scratch, RUN * math.ceil(CALL_PRODUCTS / RUN / (count * (products + 8)))


def measure(
    X: Rows, centres: np.ndarray, scale: np.ndarray | None = None, to_all: bool = False
) -> np.ndarray:
    """LABEL, FIRST and SECOND for each row, (3, n); or `to_all` the squared distances, (n, K)."""
    arranged, scratch, rows = prepared(X, centres, scale)
    n_rows = X.shape[0]
    out = np.empty((n_rows, len(centres)) if to_all else (3, n_rows))
    for start in range(0, n_rows, rows):
        _measure(to_all, X, start, min(start + rows, n_rows), arranged, scratch, out)
    return out


@step
def _dense_distances(X: np.ndarray, count: Any, centres: Centres, scratch: Scratch) -> None:
    d = X.shape[1]
    for i in range(count):
        for j in range(0, d, LANES):
            x = load_first(X, (scratch.rows[i], j), d - j) * load_first(centres.extra, j, d - j)
            store(scratch.copies, (i, j), x)
    transpose_rows(scratch.copies, 0, count, scratch.columns)
    for first in range(0, d, SLAB):
        for k in range(len(centres.values)):
            for soon in range(RUN + k, 2 * RUN, len(centres.values)):
                for j in range(first, min(first + SLAB, d) + LANES - 1, LANES):
                    prefetch_line(X, (scratch.rows[soon], j))
            squares = load_run(scratch.tile, (SCORE, k, 0)) if first else zero_square()
            for j in range(np.uint64(first), np.uint64(min(first + SLAB, d))):
                apart = load_run(scratch.columns, (j, 0)) - centres.values[k, j]
                squares += apart * apart
            store_run(scratch.tile, (SCORE, k, 0), squares)


@step
def _sparse_distances(X: Csr, count: int, centres: Centres, scratch: Scratch) -> None:
    for i in range(count):
        row, length = scratch.rows[i], 0.0
        for p in range(X.starts[row], X.starts[row + 1]):
            length += np.float64(X.values[p]) * X.values[p]
        row_scores(X, row, centres.values, scratch.tile, i)
        for k in range(len(centres.extra)):
            square = length - 2 * scratch.tile[SCORE, k, i] + centres.extra[k]
            if square < CANCELLED * length:
                square = _direct_distance(X, row, centres.values, k, len(centres.extra))
            scratch.tile[SCORE, k, i] = square


@step
def _direct_distance(X: Csr, row: int, centres: np.ndarray, k: int, count: int) -> float:
    """The row's columns must be in order."""
    square, p, end = 0.0, np.int64(X.starts[row]), np.int64(X.starts[row + 1])
    for j in range(X.shape[1]):
        apart = centres[j * count + k]
        if p < end and X.columns[p] == j:
            apart, p = apart - X.values[p], p + 1
        square += apart * apart
    return square


@step
def _add_dense_row(
    X: np.ndarray,
    scratch: Scratch,
    i: int,
    weight: float,
    anchors: np.ndarray,
    k: int,
    sums: np.ndarray,
) -> None:
    add_row(scratch.copies, i, weight, anchors, k, sums)


@step
def _add_sparse_row(
    X: Csr, scratch: Scratch, i: int, weight: float, anchors: np.ndarray, k: int, sums: np.ndarray
) -> None:
    """Its anchors are zero."""
    row = scratch.rows[i]
    for p in range(X.starts[row], X.starts[row + 1]):
        sums[k, 0, X.columns[p]] += weight * X.values[p]
        sums[k, 1, X.columns[p]] += weight * X.values[p] * X.values[p]
    count_row(weight, k, sums)


_distances = by_storage(_dense_distances, Csr=_sparse_distances)
_add_row = by_storage(_add_dense_row, Csr=_add_sparse_row)


@step
def _two_nearest(count: Any, scratch: Scratch) -> None:
    """A tie goes to the first centre. A NaN among the distances stays in FIRST."""
    tile, found = scratch.tile, scratch.found
    for i in range(0, count, LANES):
        label, first, second = splat(0.0), load(tile, (SCORE, 0, i)), splat(np.inf)
        for k in range(1, tile.shape[1]):
            square = load(tile, (SCORE, k, i))
            loser = where(square < first, first, square)
            label, first = where(square < first, k, label), where(square < first, square, first)
            second = where(loser < second, loser, second)
        store(found, (LABEL, i), label)
        store(found, (FIRST, i), first)
        store(found, (SECOND, i), second)
        store(found, (LEASE, i), sqrt(second) * SAFE_MARGIN - sqrt(first))


@kernel
def _measure(
    to_all: bool, X: Any, first: int, end: int, centres: Centres, scratch: Scratch, out: np.ndarray
) -> None:
    for start in range(first, end, RUN):
        count = RUN if start + RUN < end else end - start
        for i in range(2 * RUN):
            scratch.rows[i] = start + i
        _distances(X, count, centres, scratch)
        if to_all:
            write_rows(scratch.tile, start, start + count, out)
            continue
        _two_nearest(count, scratch)
        for what in range(len(out)):
            for i in range(0, count, LANES):
                store_first(out, (what, start + i), load(scratch.found, (what, i)), count - i)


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
        _distances(X, count, centres, scratch)
        _two_nearest(count, scratch)
        for i in range(count):
            at, label = np.uint64(scratch.rows[i]), np.uint32(scratch.found[LABEL, i])
            leases[at] = scratch.found[LEASE, i] + drift[label]
            if label != labels[at]:
                w = weight[at] if len(weight) else 1.0
                if labels[at] < len(sums):
                    _add_row(X, scratch, i, -w, anchors, labels[at], sums)
                _add_row(X, scratch, i, w, anchors, label, sums)
                labels[at] = label
                moved += w > 0
            scratch.rows[i] = scratch.rows[RUN + i]
        due -= np.uint64(count)
    return moved
