"""The other way to a node's runs: sort just the columns that it draws.

Keeping every column sorted costs O(n·d) for each level of the tree, whatever `max_features` is.
With k columns drawn, sorting at each node costs O(n·k·log n), which is less if k is far below d.
The runs are laid out as in `columns`, and the tree is the same either way.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit._runtime.jit import Whole, frozen, step
from clearfit.blocks.block import Csr
from clearfit.tree.columns import ABOVE, BELOW, COLUMN, END, MISSING, NO_DEFAULT, RANK_SHIFT, varies
from clearfit.tree.gathering import UNLISTED, BothWays, Rows, gather, open_rows
from clearfit.tree.sorting import partition, quicksort
from clearfit.tree.splits import priority

SORT_WORK = 12  # Sorting a value at a node costs as much as keeping this many entries sorted.
WIDTH_POWER = 3 / 8  # Measured: a sparse X needs n to this power of columns for each one drawn.
MOST_FILLED = 0.1  # The share of non-zeros up to which it pays to compress a dense X.
GLIMPSED_ROWS = 5
SPARE_COLUMNS = 4  # A band of priorities should hold this many more than it needs, to be the last.
GROUP = 64  # Columns whose priorities are tested together, in vectors.


class Drawn(NamedTuple):
    """In place of `Columns`."""

    table: np.ndarray  # Empty: a node hands no runs down to its children.
    defaults: np.ndarray
    X: np.ndarray | BothWays
    every: np.ndarray  # 0, 1, 2, ... This and `listed` have a spare group at the end.
    # The rest is scratch space, of which each job has its own.
    entries: np.ndarray  # Those of the node in hand,
    runs: np.ndarray  # and its table, (k, 5).
    places: np.ndarray  # (n,): see `Rows`.
    listed: np.ndarray  # The columns that a small node's rows store.
    ranks: np.ndarray  # (d,): minus the priorities of the columns in a band,
    band: np.ndarray  # and those columns.
    stack: np.ndarray  # For sorting rows or columns.

    @classmethod
    def of(cls, X: Any, k: int) -> "Drawn":
        """For an array, or a canonical CSR matrix. An infinite value is a FloatingPointError."""
        n, d = X.shape
        stored: np.ndarray | BothWays
        if isinstance(X, np.ndarray):
            flat, stored = X.ravel("K"), frozen(X)
            defaults = np.full(d, NO_DEFAULT)
        else:
            stored = BothWays(Csr.from_scipy(X), Csr.from_scipy(X.tocsc().T))
            flat, defaults = stored.by_column.values, np.zeros(d)
        # The product is the quickest pass, and usually settles it.
        if not np.isfinite(flat @ flat) and np.isinf(flat).any():
            raise FloatingPointError
        runs, every = np.empty((k, END + 1), np.int64), np.arange(d + GROUP, dtype=np.uint32)
        entries, places = np.empty(min(n * k, X.size + 1), np.uint64), np.empty(n, np.uint32)
        listed, band, ranks = np.empty_like(every), np.empty_like(every), np.empty(d)
        scratch = entries, runs, places, listed, ranks, band, np.empty(max(n, d), np.uint32)
        return cls(runs[:0], defaults, stored, every, *scratch)


def is_quicker(X: Any, k: int) -> bool:
    """Values that many rows share cost `Columns` nothing, so only those that differ count."""
    if not isinstance(X, np.ndarray):
        return _is_wide(X, k)
    if X.shape[1] < SORT_WORK * k:
        return False
    rows = X[:: -(-len(X) // GLIMPSED_ROWS)]
    return int(np.count_nonzero(rows[1:] != rows[:-1])) >= SORT_WORK * k * (len(rows) - 1)


def compressed_if_quicker(X: Any, k: int) -> Any:
    """An array with too many zeros to draw from is quicker as a sparse matrix, if it is wide."""
    if not isinstance(X, np.ndarray) or not _is_wide(X, k) or is_quicker(X, k):
        return X
    (n, d), filled = X.shape, X != 0
    if np.count_nonzero(filled) > MOST_FILLED * X.size:
        return X
    rows, columns = np.divmod(np.flatnonzero(filled), d)  # Several times as fast as SciPy's way.
    return sparse.csr_array((X[rows, columns], columns, rows.searchsorted(range(n + 1))), (n, d))


def _is_wide(X: Any, k: int) -> bool:
    return bool(X.shape[1] >= k * max(SORT_WORK, X.shape[0] ** WIDTH_POWER))


@step
def draw(drawn: Drawn, rows: Rows, key: Whole) -> tuple[int, int]:
    """Fill `runs` with the varying columns of highest priority. Return their count, and the work.

    To spare sorting all the priorities, they are listed a band at a time, from the top down.
    A column that several rows list has its copies side by side there.
    """
    stored = open_rows(drawn.X, rows, drawn.listed)
    columns = drawn.every if stored == UNLISTED else drawn.listed
    d = len(drawn.defaults) if stored == UNLISTED else stored
    wanted, n = len(drawn.runs), len(rows.numbers)
    found, tried, end, top = 0, 0, 0, ~np.uint64(0)
    while found < wanted and tried < d:
        expected = min(wanted + wanted // 4 + SPARE_COLUMNS + tried, d)
        width = min(~np.uint64(0) // np.uint64(d) * np.uint64(expected), top)
        for at in range(_list_band(drawn, columns, d, key, top - width, width)):
            tried += 1
            if found < wanted and (at == 0 or drawn.band[at] != drawn.band[at - 1]):
                runs = drawn.runs[found]
                runs[COLUMN], runs[BELOW] = drawn.band[at], end
                _write_runs(drawn, rows, runs)
                if varies(drawn.entries, runs, n):
                    found, end = found + 1, runs[END]
        top -= width + np.uint64(1)
    return found, SORT_WORK * (tried + end) + n + d


@step
def _list_band(
    drawn: Drawn, columns: np.ndarray, d: int, key: Whole, least: Whole, width: Whole
) -> int:
    """Of the first d columns, those with priorities from `least` to `least + width`, best first."""
    count = 0
    for first in range(0, d, GROUP):
        group, nearest = columns[first:], ~np.uint64(0)
        for at in range(GROUP):
            nearest = min(nearest, priority(key, group[at]) - least)
        for at in range(min(GROUP, d - first) if nearest <= width else 0):
            above = priority(key, group[at]) - least
            drawn.ranks[count], drawn.band[count] = -np.float64(above), group[at]
            count += above <= width
    quicksort(drawn.ranks, drawn.band, count, drawn.stack)
    return count


@step
def _write_runs(drawn: Drawn, rows: Rows, runs: np.ndarray) -> None:
    values, entries = rows.values, drawn.entries[runs[BELOW] :]
    default = drawn.defaults[runs[COLUMN]]
    count = gather(drawn.X, rows, runs[COLUMN], entries)
    has_missing = False
    for i in range(count):
        has_missing |= values[i] != values[i]
    present = partition(values, entries, 0, count, np.inf) if has_missing else count
    quicksort(values, entries, present, drawn.stack)
    rank, below = np.uint64(0), 0
    for i in range(present):
        rank += np.uint64(i > 0 and values[i] != values[i - 1])
        entries[i] |= rank << RANK_SHIFT
        below += values[i] < default
    above = entries[below:present]
    for i in range(len(above) // 2):
        above[i], above[-1 - i] = above[-1 - i], above[i]
    runs[ABOVE], runs[MISSING] = runs[BELOW] + below, runs[BELOW] + present
    runs[END] = runs[BELOW] + count
