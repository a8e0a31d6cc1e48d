"""What a node's rows hold in a dense or a sparse X: which columns, and which values in one.

A sparse X is kept both ways. A large node reads it by column, and a small one by row.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import Whole, by_storage, step
from clearfit.blocks.block import Csr

SEARCH_WORK = 16  # Finding a column in a row costs as much as passing this many of its entries.
UNLISTED = -1


class BothWays(NamedTuple):
    by_row: Csr
    by_column: Csr


class Rows(NamedTuple):
    """A node's rows, and scratch space."""

    start: int  # The position of the first.
    numbers: np.ndarray  # In X.
    values: np.ndarray  # As long as `numbers`.
    places: np.ndarray  # For each row of X, its index in `numbers`; anything if it has none.


@step
def _open_dense(X: np.ndarray, rows: Rows, listed: np.ndarray) -> int:
    return UNLISTED


@step
def _open_sparse(X: BothWays, rows: Rows, listed: np.ndarray) -> int:
    count, n, (all_rows, d) = 0, len(rows.numbers), X.by_row.shape
    for i in range(n):
        rows.places[rows.numbers[i]] = i
    if n * len(X.by_row.values) > d * all_rows:  # Rows of average length would not fit.
        return UNLISTED
    for i in range(n):
        columns = _line(X.by_row, rows.numbers[i])[0]
        if count + len(columns) > d:
            return UNLISTED
        for at in range(len(columns)):
            listed[np.uint64(count + at)] = columns[at]
        count += len(columns)
    return count


# Prepare for `gather`. List the column of each stored value, if they are d at most, and count them.
open_rows = by_storage(_open_dense, BothWays=_open_sparse)


@step
def _line(X: Csr, at: Whole) -> tuple[np.ndarray, np.ndarray]:
    start, stop = X.starts[at], X.starts[at + 1]
    return X.columns[start:stop], X.values[start:stop]


@step
def _gather_dense(X: np.ndarray, rows: Rows, column: int, entries: np.ndarray) -> Whole:
    for i in range(len(rows.numbers)):
        rows.values[i], entries[i] = X[rows.numbers[i], np.uint64(column)], rows.start + i
    return len(rows.numbers)


@step
def _gather_sparse(X: BothWays, rows: Rows, column: int, entries: np.ndarray) -> Whole:
    count, n = np.uint64(0), len(rows.numbers)
    numbers, data = _line(X.by_column, column)
    if len(numbers) < SEARCH_WORK * n:
        for at in range(len(numbers)):
            i = min(rows.places[numbers[at]], np.uint32(n - 1))
            if rows.numbers[i] == numbers[at]:
                count = _add(rows, i, data[at], entries, count)
    else:
        for i in range(n):
            value = _value_at(X.by_row, rows.numbers[i], column)
            count = _add(rows, i, value, entries, count)
    return np.int64(count)


# Write a column's values and their positions, without a sparse X's zeros. Return their count.
gather = by_storage(_gather_dense, BothWays=_gather_sparse)


@step
def _add(rows: Rows, i: Whole, value: float, entries: np.ndarray, count: Whole) -> Whole:
    rows.values[count], entries[count] = value, rows.start + i
    return count + np.uint64(value != 0)


@step
def _value_at(X: Csr, row: Whole, column: int) -> float:
    """By halving, without a branch."""
    columns, data = _line(X, row)
    at, size = 0, len(columns)
    while size > 1:
        half = size >> 1
        at, size = at + half * (columns[np.uint64(at + half)] <= column), size - half
    return data[at] if size and columns[at] == column else 0.0
