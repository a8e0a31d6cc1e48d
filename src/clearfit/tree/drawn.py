"""The other way to a node's runs: sort just the columns that it draws.

Keeping every column sorted costs O(n·d) for each level of the tree, whatever `max_features` is.
With k columns drawn, sorting at each node costs O(n·k·log n), which is less if k is far below d.
The runs are laid out as in `columns`, without defaults, and the tree is the same either way.
"""

from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.hashing import scramble
from clearfit._runtime.jit import Whole, frozen, step
from clearfit._runtime.ordering import sort
from clearfit.tree.columns import ABOVE, BELOW, COLUMN, END, MISSING, NO_DEFAULT, RANK_SHIFT, varies
from clearfit.tree.splits import priority

SORT_WORK = 12  # Sorting a value at a node costs as much as keeping this many entries sorted.
GLIMPSED_ROWS = 5
SPARE_COLUMNS = 4  # A band of priorities should hold this many more than it needs, to be the last.
GROUP = 64  # Columns whose priorities are tested together, in vectors.
SHORT_PART = 12  # Insertion sorts it faster than partitions.


class Drawn(NamedTuple):
    """In place of `Columns`."""

    entries: np.ndarray  # k for each position.
    table: np.ndarray  # Empty: a node hands no runs down to its children.
    defaults: np.ndarray
    X: np.ndarray
    # The rest is scratch space, of which each job has its own.
    runs: np.ndarray  # (k, 5): the table of the node in hand.
    ranks: np.ndarray  # (d,): minus the priorities of the columns in a band,
    band: np.ndarray  # and those columns.

    @classmethod
    def of(cls, X: np.ndarray, k: int) -> "Drawn":
        """An infinite value is a FloatingPointError."""
        (n, d), flat = X.shape, X.ravel("K")
        # The product is the quickest pass, and usually settles it.
        if not np.isfinite(flat @ flat) and np.isinf(flat).any():
            raise FloatingPointError
        runs = np.empty((k, END + 1), np.int64)
        shared = np.empty(n * k, np.uint64), runs[:0], np.full(d, NO_DEFAULT), frozen(X)
        return cls(*shared, runs, np.empty(d), np.empty(d, np.int64))


class Rows(NamedTuple):
    """A node's rows, and scratch space of the same length."""

    start: int  # The position of the first.
    numbers: np.ndarray  # In X.
    values: np.ndarray
    stack: np.ndarray


def is_quicker(X: Any, k: int) -> bool:
    """Values that many rows share cost `Columns` nothing, so only those that differ count."""
    if not isinstance(X, np.ndarray) or X.shape[1] < SORT_WORK * k:
        return False
    rows = X[:: -(-len(X) // GLIMPSED_ROWS)]
    return int(np.count_nonzero(rows[1:] != rows[:-1])) >= SORT_WORK * k * (len(rows) - 1)


@step
def draw(drawn: Drawn, rows: Rows, key: Whole) -> tuple[int, int]:
    """Fill `runs` with the varying columns of highest priority. Count those, and all tried.

    To spare sorting all d priorities, they are listed a band at a time, from the top down.
    """
    wanted, n, d = len(drawn.runs), len(rows.numbers), len(drawn.band)
    found, tried, top = 0, 0, ~np.uint64(0)
    while found < wanted and tried < d:
        expected = min(wanted + wanted // 4 + SPARE_COLUMNS + tried, d)
        width = min(~np.uint64(0) // np.uint64(d) * np.uint64(expected), top)
        for at in range(_list_band(drawn, key, top - width, width)):
            if found < wanted:
                runs = drawn.runs[found]
                runs[COLUMN], runs[BELOW] = drawn.band[at], rows.start * wanted + found * n
                _write_runs(drawn, rows, runs)
                found, tried = found + varies(drawn.entries, runs, n), tried + 1
        top -= width + np.uint64(1)
    return found, tried


@step
def _list_band(drawn: Drawn, key: Whole, least: Whole, width: Whole) -> int:
    """List the columns with priorities from `least` to `least + width`, the highest first."""
    count = 0
    for first in range(0, len(drawn.band), GROUP):
        nearest = ~np.uint64(0)
        for j in range(first, first + GROUP):
            nearest = min(nearest, priority(key, j) - least)
        for j in range(first, min(first + GROUP, len(drawn.band)) if nearest <= width else 0):
            above = priority(key, j) - least
            drawn.ranks[count], drawn.band[count] = -np.float64(above), j
            count += above <= width
    sort(drawn.ranks, drawn.band, count)
    return count


@step
def _write_runs(drawn: Drawn, rows: Rows, runs: np.ndarray) -> None:
    n, values, column = len(rows.numbers), rows.values, np.uint64(runs[COLUMN])
    entries = drawn.entries[runs[BELOW] : runs[BELOW] + n]
    has_missing = False
    for i in range(n):
        values[i], entries[i] = drawn.X[rows.numbers[i], column], rows.start + i
        has_missing |= values[i] != values[i]
    present = _partition(values, entries, 0, n, np.inf) if has_missing else n
    _quicksort(values, entries, present, rows.stack)
    rank = np.uint64(0)
    for i in range(1, present):
        rank += np.uint64(values[i] != values[i - 1])
        entries[i] |= rank << RANK_SHIFT
    runs[ABOVE] = runs[MISSING] = runs[BELOW] + present
    runs[END] = runs[BELOW] + n


@step
def _quicksort(values: np.ndarray, items: np.ndarray, n: int, stack: np.ndarray) -> None:
    """Partition until every part is short or constant. `stack` holds the ends of those waiting."""
    start, height = 0, 0
    stop: Whole = n
    while start < n:
        if stop - start > SHORT_PART:
            pivot = _pivot(values, start, stop)
            middle = _partition(values, items, start, stop, pivot)
            if middle == start:  # The pivot is the least, so its copies are done with.
                start = _partition(values, items, start, stop, np.nextafter(pivot, np.inf))
            else:
                stack[height], height, stop = stop, height + 1, middle
        else:
            start, height = stop, height - 1
            stop = np.int64(stack[height]) if height >= 0 else n
    for i in range(np.uint64(1), np.uint64(n)):
        value, item = values[i], items[i]
        at: Whole = i
        while at and values[at - np.uint64(1)] > value:
            values[at], items[at] = values[at - np.uint64(1)], items[at - np.uint64(1)]
            at -= np.uint64(1)
        values[at], items[at] = value, item


@step
def _pivot(values: np.ndarray, start: int, stop: int) -> float:
    """The median of three from hashed places, so that no pattern in the rows is slow."""
    size, bits = np.uint64(stop - start), scramble(np.uint64(start + stop))
    a = values[start + np.int64(bits % size)]
    b = values[start + np.int64((bits >> np.uint64(16)) % size)]
    c = values[start + np.int64((bits >> np.uint64(32)) % size)]
    return max(min(a, b), min(max(a, b), c))


@step
def _partition(values: np.ndarray, items: np.ndarray, start: int, stop: int, limit: float) -> Whole:
    """Put the values below `limit` first, without a branch. Return where they end."""
    middle = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        value, item = values[i], items[i]
        values[i], items[i] = values[middle], items[middle]
        values[middle], items[middle] = value, item
        middle += np.uint64(value < limit)
    return np.int64(middle)
