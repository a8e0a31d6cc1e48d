"""The best way to divide a node's categories in two.

With two classes or one quantity, the best subset is a cut in the order of the categories' means
(Fisher, 1958; Breiman and others, 1984). Otherwise every subset is tried if there are few, and
else the cuts in the order of each class's share or each output's mean.
"""

import numpy as np

from clearfit._runtime.jit import step
from clearfit._runtime.ordering import sort
from clearfit.tree.columns import POSITION, ends_value
from clearfit.tree.criteria import NO_GAIN, Cut, Node, Tally, add_row, allows, gain_of_side

EXHAUSTIVE_CATEGORIES = 12
WEIGHT, ROWS = -2, -1  # In a row of `groups`, after the totals.


@step
def best_subset(
    tally: Tally, run: np.ndarray, node: Node, bar: float, goes_right: np.ndarray
) -> Cut:
    """If a subset beats `bar`, mark its rows. `run` has an entry for every row of the node."""
    count = _sum_groups(tally, run)
    ordering_is_exact = len(tally.totals) <= (1 if len(tally.pull) else 2)
    is_limited = node.least_rows > 1 or node.least_weight > 0
    if count <= EXHAUSTIVE_CATEGORIES and (is_limited or not ordering_is_exact):
        best = _try_subsets(tally, count, node, bar)
    else:
        best = _try_orders(tally, count, 1 if ordering_is_exact else len(tally.totals), node, bar)
    if best.gain > NO_GAIN:
        group = 0
        for i in range(np.uint64(len(run))):
            goes_right[run[i] & POSITION] = tally.keys[1, group] != tally.keys[1, 0]
            group += ends_value(run, i, np.uint64(len(run)))
    return best


@step
def _sum_groups(tally: Tally, run: np.ndarray) -> int:
    count, is_new = 0, True
    for i in range(np.uint64(len(run))):
        if is_new:
            tally.groups[count, :] = 0.0
            count += 1
        group = tally.groups[count - 1]
        group[WEIGHT] += add_row(tally, run[i] & POSITION, group)
        group[ROWS] += 1
        is_new = ends_value(run, i, np.uint64(len(run)))
    return count


@step
def _add_group(tally: Tally, group: int, sign: int, rows: int, w: float) -> tuple[int, float]:
    for k in range(len(tally.side)):
        tally.side[k] += sign * tally.groups[group, k]
    return rows + sign * int(tally.groups[group, ROWS]), w + sign * tally.groups[group, WEIGHT]


@step
def _try_subsets(tally: Tally, count: int, node: Node, bar: float) -> Cut:
    """In Gray's order, which moves one category at a time. keys[1] ← the best one's members."""
    best, subset, rows, w = Cut(NO_GAIN, np.uint64(0), 0.0), 0, 0, 0.0
    tally.side[:] = 0.0
    for number in range(1, 1 << (count - 1)):
        moved = 0
        while not number >> moved & 1:
            moved += 1
        subset ^= 1 << moved
        rows, w = _add_group(tally, moved, 1 if subset >> moved & 1 else -1, rows, w)
        gain = gain_of_side(tally, w, node.weight)
        if gain > bar and w > 0 and allows(node, rows, w):
            best, bar = Cut(gain, np.uint64(0), w), gain + node.tie
            for group in range(count):
                tally.keys[1, group] = subset >> group & 1
    return best


@step
def _try_orders(tally: Tally, count: int, n_orders: int, node: Node, bar: float) -> Cut:
    best, means, order = Cut(NO_GAIN, np.uint64(0), 0.0), tally.keys[0], tally.order
    for k in range(n_orders):
        if not (len(tally.pull) or tally.totals[k]):
            continue
        for group in range(count):
            means[group], order[group] = tally.groups[group, k] / tally.groups[group, WEIGHT], group
        sort(means, order, count)
        tally.side[:] = 0.0
        rows, w, taken = 0, 0.0, 0
        for at in range(count - 1):
            rows, w = _add_group(tally, order[at], 1, rows, w)
            gain = gain_of_side(tally, w, node.weight)
            if gain > bar and allows(node, rows, w):
                best, bar, taken = Cut(gain, np.uint64(0), w), gain + node.tie, at + 1
        for at in range(count if taken else 0):
            tally.keys[1, order[at]] = at < taken
    return best
