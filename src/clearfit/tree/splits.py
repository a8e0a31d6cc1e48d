"""The best split of one node.

Each node gives the columns priorities, hashed from the seed and the path to the node. They draw
the columns for `max_features` and settle ties, so no column is favoured for its place, and the
order of the rows and of the work changes nothing. Within a column the lowest threshold wins a tie.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.hashing import scramble
from clearfit._runtime.jit import Whole, by_kind, step
from clearfit.tree.categories import best_subset
from clearfit.tree.columns import ABOVE, BELOW, COLUMN, END, MISSING, POSITION
from clearfit.tree.criteria import (
    NO_GAIN,
    Cut,
    Mean,
    Node,
    Scan,
    Tally,
    best_cut,
    split_information,
)

# The ways to split a column. Missing rows go right in the first three and left in the next two.
CUT_BELOW, CUT_ABOVE_WITH_MISSING, CUT_MISSING, CUT_BELOW_WITH_MISSING, CUT_ABOVE, SUBSET = range(6)
ANY_GAIN = NO_GAIN / 2  # A bar that every split clears, even one that gains nothing, as in XOR.
RATIO_TIE = 1e-9
HOLDS_DEFAULT, NO_ROW = -1, -2  # In place of a row beside a threshold.


class Split(NamedTuple):
    cut: Cut
    way: int
    slot: int  # The column's row in the node's table.


class Candidates(NamedTuple):
    """A node's columns."""

    entries: np.ndarray
    table: np.ndarray
    key: Whole
    least_priority: Whole
    goes_right: np.ndarray  # For each position. A subset is marked as soon as it is the best.
    scores: np.ndarray  # (2, columns): scratch for the gain ratio.


@step
def priority(key: Whole, column: int) -> Whole:
    return scramble(key + np.uint64(column))


@step
def least_priority(table: np.ndarray, key: Whole, wanted: int) -> Whole:
    """A priority that just `wanted` of the columns reach, found by halving."""
    least, change, count = np.uint64(0), np.uint64(1 << 63), len(table)
    while count > wanted:
        trial, reached = least + change, 0
        for slot in range(len(table)):
            reached += 1 if priority(key, table[slot, COLUMN]) >= trial else 0
        if reached >= wanted:
            least, count = trial, reached
        change >>= np.uint64(1)
    return least


@step
def scan_of(runs: np.ndarray, way: int) -> Scan:
    is_above = way in (CUT_ABOVE_WITH_MISSING, CUT_ABOVE)
    run = ABOVE if is_above else MISSING if way == CUT_MISSING else BELOW
    carried = runs[MISSING if way in (CUT_ABOVE_WITH_MISSING, CUT_BELOW_WITH_MISSING) else END]
    start, stop = np.uint64(runs[run]), np.uint64(runs[run + 1])
    return Scan(start, stop, np.uint64(carried), np.uint64(runs[END]), is_above)


@step
def _best_threshold(
    criterion: Mean | Tally, columns: Candidates, slot: int, node: Node, bar: float
) -> Split:
    runs, best = columns.table[slot], Split(Cut(NO_GAIN, np.uint64(0), 0.0), 0, slot)
    ways = SUBSET if runs[END] > runs[MISSING] else 1 + (runs[MISSING] > runs[ABOVE])
    for way in range(runs[ABOVE] == runs[BELOW], ways):
        cut = best_cut(criterion, columns.entries, scan_of(runs, way), node, bar)
        if cut.gain > NO_GAIN:
            best, bar = Split(cut, way, slot), cut.gain + node.tie
    return best


@step
def _best_threshold_or_subset(
    tally: Tally, columns: Candidates, slot: int, node: Node, bar: float
) -> Split:
    runs = columns.table[slot]
    if not tally.is_categorical[runs[COLUMN]]:
        return _best_threshold(tally, columns, slot, node, bar)
    run = columns.entries[runs[BELOW] : runs[END]]
    return Split(best_subset(tally, run, node, bar, columns.goes_right), SUBSET, slot)


_best_in_column = by_kind(Mean=_best_threshold, Tally=_best_threshold_or_subset)


@step
def _by_gain(criterion: Mean | Tally, columns: Candidates, node: Node) -> Split:
    best, leader = Split(Cut(NO_GAIN, np.uint64(0), 0.0), 0, -1), np.uint64(0)
    for slot in range(len(columns.table)):
        rank = priority(columns.key, columns.table[slot, COLUMN])
        if rank >= columns.least_priority:
            bar = max(best.cut.gain + (-node.tie if rank > leader else node.tie), ANY_GAIN)
            split = _best_in_column(criterion, columns, slot, node, bar)
            if split.cut.gain > NO_GAIN:
                best, leader = split, rank
    return best


@step
def _by_gain_or_ratio(tally: Tally, columns: Candidates, node: Node) -> Split:
    """C4.5's rule: of the columns' best splits with at least mean gain, the highest ratio.

    The ratio alone would favour cutting off single rows.
    """
    gains, ratios = columns.scores[0], columns.scores[1]
    count, summed = 0, 0.0
    # One more turn repeats the winner, to mark its subset. One call site keeps the code small.
    for turn in range(len(columns.table) + 1 if tally.by_ratio else 1):
        is_last = not tally.by_ratio or turn == len(columns.table)
        slot = _highest_ratio(columns, summed / count - node.tie) if is_last and count else turn
        table = columns.table[slot : slot + 1] if tally.by_ratio else columns.table
        split = _by_gain(tally, Candidates(columns.entries, table, *columns[2:]), node)
        if is_last:
            break
        gain = gains[slot] = split.cut.gain
        if gain > NO_GAIN:
            information = split_information(tally, split.cut.weight, node.weight)
            ratios[slot] = gain / information if gain > node.tie else 0.0
            count, summed = count + 1, summed + gain
    return Split(split.cut, split.way, split.slot + slot)


@step
def _highest_ratio(columns: Candidates, least_gain: float) -> int:
    best, highest, leader = 0, NO_GAIN, np.uint64(0)
    for slot in range(len(columns.table)):
        rank, ratio = priority(columns.key, columns.table[slot, COLUMN]), columns.scores[1, slot]
        bar = highest + (-RATIO_TIE if rank > leader else RATIO_TIE)
        if columns.scores[0, slot] >= max(least_gain, ANY_GAIN) and ratio > bar:
            best, highest, leader = slot, ratio, rank
    return best


best_split = by_kind(Mean=_by_gain, Tally=_by_gain_or_ratio)


@step
def mark_sides(columns: Candidates, split: Split, start: int, stop: int) -> None:
    if split.way == SUBSET:
        return
    scan = scan_of(columns.table[split.slot], split.way)
    cut_goes_right = split.way not in (CUT_BELOW, CUT_BELOW_WITH_MISSING)
    columns.goes_right[start:stop] = not cut_goes_right
    for i in range(scan.start, split.cut.stop):
        columns.goes_right[columns.entries[i] & POSITION] = cut_goes_right
    for i in range(scan.carried_start, scan.carried_stop):
        columns.goes_right[columns.entries[i] & POSITION] = cut_goes_right


@step
def beside_threshold(
    columns: Candidates, split: Split, n_rows: int, rows: np.ndarray
) -> tuple[Whole, Whole]:
    """The rows whose values lie next to the cut on either side, in no order."""
    if split.way in (SUBSET, CUT_MISSING):
        return NO_ROW, NO_ROW
    runs = columns.table[split.slot]
    scan, last = scan_of(runs, split.way), np.int64(split.cut.stop) - 1
    other = BELOW if scan.last_wins else ABOVE
    other_start, other_stop = runs[other], runs[other + 1]
    if split.cut.stop < scan.stop:
        beyond: Whole = np.int64(rows[columns.entries[last + 1] & POSITION])
    elif runs[END] - runs[BELOW] < n_rows:
        beyond = HOLDS_DEFAULT
    elif other_stop > other_start:
        beyond = np.int64(rows[columns.entries[other_stop - 1] & POSITION])
    else:
        beyond = NO_ROW
    return np.int64(rows[columns.entries[last] & POSITION]), beyond
