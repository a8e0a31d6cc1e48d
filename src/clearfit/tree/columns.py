"""Each column's rows in the order of their values, sorted once for the whole tree.

An entry is 64 bits: the rank of a value above the position of its row. A column has three runs of
entries, side by side: the values below its default ascending, those above it descending, and the
missing ones. Rows that hold the default have no entry, so a sparse or one-hot column costs only
what it stores. Every split cuts some first entries of a run from all the other rows.
"""

from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.jit import Whole, frozen, kernel, step
from clearfit._runtime.pool import for_each
from clearfit.blocks.memory import HANDOFF_WORK

# A row of a node's table: a column, and where its runs begin and end.
COLUMN, BELOW, ABOVE, MISSING, END = range(5)
POSITION = np.uint64(0xFFFFFFFF)
RANK_SHIFT = np.uint64(32)

NO_DEFAULT = np.inf
GLIMPSED_ROWS = 16
BATCH_COLUMNS = 8  # One cache line of each row.
SHORT_COLUMN = 16  # Insertion alone sorts it faster than a call to NumPy.
MOVES_PER_ENTRY = 8  # The most that insertion may spend on values that differ in the last bits.
_SIGN = np.uint64(1 << 63)


class Columns(NamedTuple):
    entries: np.ndarray
    table: np.ndarray  # (d, 5), for the root.
    defaults: np.ndarray


def sort_columns(X: Any, categorical: np.ndarray, threads: int) -> Columns:
    """For an array, or a sparse X without repeats. An infinite value is a FloatingPointError."""
    n, d = X.shape
    dense = isinstance(X, np.ndarray)
    X, defaults = (X, _defaults(X, categorical)) if dense else (X.tocsc(), np.zeros(d))
    columns = Columns(np.empty(X.size, np.uint64), np.empty((d, END + 1), np.int64), defaults)
    width = max(HANDOFF_WORK * d // max(X.size, 1), 1)
    if dense and width < BATCH_COLUMNS:
        width = -(-d // (2 * -(-d // (2 * BATCH_COLUMNS))))  # An even number of equal batches.

    def sort_batch(first: int) -> None:
        span = slice(first, min(first + width, d))
        table = columns.table[span]
        table[:, COLUMN] = range(span.start, span.stop)
        if dense:
            values, rows = np.empty(len(table) * n), np.empty(len(table) * n, np.uint32)
            _gather(frozen(X), defaults, table, values, rows)
        else:
            table[:, BELOW], table[:, END] = X.indptr[span], X.indptr[1:][span]
            stored = slice(table[0, BELOW], table[-1, END])
            values, rows = X.data[stored].astype(np.float64), X.indices[stored].astype(np.uint32)
        _sort(values, rows, table, columns)

    for_each(sort_batch, range(0, d, width), threads)
    return columns


def _defaults(X: np.ndarray, categorical: np.ndarray) -> np.ndarray:
    """A value that a good share of a few rows hold. The choice changes only the speed."""
    rows = np.sort(X[:: -(-len(X) // GLIMPSED_ROWS)], axis=0)
    median = rows[len(rows) // 2]
    is_common = (4 * (rows == median).sum(axis=0) > len(rows)) & ~categorical & np.isfinite(median)
    return np.where(is_common, median, np.float64(NO_DEFAULT))


def _sort(values: np.ndarray, rows: np.ndarray, table: np.ndarray, columns: Columns) -> None:
    """NumPy sorts integers three times as fast as it finds an order, so a key carries its index."""
    keys = np.empty(len(values), np.uint64)
    bounds = table[:, [BELOW, END]] - table[0, BELOW]
    index_mask = np.uint64((1 << len(values).bit_length()) - 1)
    if not _make_keys(values, values.view(np.uint64), bounds, index_mask, keys):
        raise FloatingPointError
    for start, stop in bounds[bounds[:, 1] - bounds[:, 0] > SHORT_COLUMN].tolist():
        keys[start:stop].sort()
    at = 0
    while (at := _write_runs(values, rows, keys, index_mask, bounds, table, at, columns)) >= 0:
        start, stop = bounds[at]
        keys[start:stop] = start + values[start:stop].argsort()


@kernel
def _gather(
    X: np.ndarray, defaults: np.ndarray, table: np.ndarray, values: np.ndarray, rows: np.ndarray
) -> None:
    """Copy the table's columns without their defaults, a few rows at a time to stay in cache."""
    n, first = len(X), table[0, COLUMN]
    for k in range(len(table)):
        table[k, BELOW] = table[k, END] = (first + k) * n
    for start in range(0, n, 256):
        for k in range(len(table)):
            j, at = np.uint64(first + k), np.uint64(table[k, END] - first * n)
            default = defaults[j] if defaults[j] != NO_DEFAULT else np.nan
            for i in range(np.uint64(start), np.uint64(min(start + 256, n))):
                values[at], rows[at] = X[i, j], i
                at += np.uint64(X[i, j] != default)
            table[k, END] = np.int64(at) + first * n


@kernel
def _make_keys(
    values: np.ndarray,
    bits: np.ndarray,
    bounds: np.ndarray,
    index_mask: Whole,
    keys: np.ndarray,
) -> bool:
    """Integers in the order of the values' leading bits, NaN last. False if one is infinite."""
    infinite = False
    for k in range(len(bounds)):
        for i in range(np.uint64(bounds[k, 0]), np.uint64(bounds[k, 1])):
            key = ~bits[i] if bits[i] & _SIGN else bits[i] | _SIGN
            keys[i] = (key if values[i] == values[i] else ~np.uint64(0)) & ~index_mask | i
            infinite |= abs(values[i]) == np.inf
    return not infinite


@kernel
def _write_runs(
    values: np.ndarray,
    rows: np.ndarray,
    keys: np.ndarray,
    index_mask: Whole,
    bounds: np.ndarray,
    table: np.ndarray,
    first: int,
    columns: Columns,
) -> int:
    """Fill the runs from column `first` on. Return one whose keys are far from sorted, or −1."""
    for k in range(first, len(table)):
        order = keys[bounds[k, 0] : bounds[k, 1]]
        if not _finish_sorting(values, order, index_mask):
            return k
        default, at = columns.defaults[table[k, COLUMN]], table[k, BELOW]
        below = _count_below(values, order, default)
        up_to_default = _count_below(values, order, np.nextafter(default, np.inf))
        present = _count_below(values, order, np.inf)
        table[k, ABOVE] = _write_run(values, rows, order[:below], 1, columns.entries, at)
        above = order[up_to_default:present]
        table[k, MISSING] = _write_run(values, rows, above, -1, columns.entries, table[k, ABOVE])
        table[k, END] = table[k, MISSING] + len(order) - present
        for i in range(present, len(order)):
            columns.entries[table[k, MISSING] + i - present] = rows[order[i]]
    return -1


@step
def _finish_sorting(values: np.ndarray, order: np.ndarray, index_mask: Whole) -> bool:
    """Keys to indices, put right by insertion where the keys' few bits could not tell."""
    moves, last = MOVES_PER_ENTRY * len(order), -np.inf
    for i in range(len(order)):
        index = order[i] & index_mask
        value, at = values[index], i
        if value < last or (last != last and value == value):
            while at and not values[order[at - 1]] <= value:
                order[at] = order[at - 1]
                at -= 1
            moves -= i - at
            if moves < 0:
                return False
        else:
            last = value
        order[at] = index
    return True


@step
def _count_below(values: np.ndarray, order: np.ndarray, limit: float) -> int:
    low, high = 0, len(order)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[order[middle]] < limit else (low, middle)
    return low


@step
def _write_run(
    values: np.ndarray,
    rows: np.ndarray,
    order: np.ndarray,
    direction: int,
    entries: np.ndarray,
    at: int,
) -> int:
    rank, last, count = np.uint64(0), np.nan, len(order)
    for i in range(count):
        index = order[np.uint64(i if direction > 0 else count - 1 - i)]
        rank += np.uint64(values[index] != last)
        last = values[index]
        entries[np.uint64(at + i)] = rank << RANK_SHIFT | np.uint64(rows[index])
    return at + count


@step
def ends_value(entries: np.ndarray, i: Whole, stop: Whole) -> bool:
    """Whether entry i is the last of its value in a run that ends at `stop`."""
    following = i + np.uint64(1)
    return following == stop or (entries[i] ^ entries[following]) > POSITION


@step
def varies(entries: np.ndarray, runs: np.ndarray, n_rows: int) -> bool:
    """Whether a column tells a node's rows apart."""
    stored = runs[END] - runs[BELOW]
    if stored < n_rows:
        return stored > 0
    longest = max(runs[ABOVE] - runs[BELOW], runs[MISSING] - runs[ABOVE], runs[END] - runs[MISSING])
    first, last = entries[np.uint64(runs[BELOW])], entries[np.uint64(runs[END] - 1)]
    return longest < n_rows or (first ^ last) > POSITION
