"""How much a split lowers the weighted impurity, and the scan that finds the best cut of a run.

A node has weight W and totals T_k: each class's weight, or each output's Σ w·(y − mean). One side
of a split has weight w and totals L_k. The gain is

    Gini, squared error   Σ_k (L_k − T_k·w/W)² · W / (w·(W − w))
    entropy, in nats      f(W) − f(w) − f(W − w) + Σ_k [f(L_k) + f(T_k − L_k) − f(T_k)],  f = x ln x

`Mean` is the case of one total, which also serves Gini with two classes. `Tally` is the rest.
A scan compares without dividing, and works out a gain only where it may be a record.
"""

import math
from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import Whole, by_kind, step
from clearfit.tree.columns import POSITION, ends_value

# Gains closer than this share of their scale are tied, so that rounding never picks a split.
TIE = 1e-12
DRIFT = 1e-9  # A generous bound on the rounding in a running score, as a share of its scale.
LEAST_SHARE = 1e-16  # W − w is at least this share of W, whatever the subtraction gives.
NO_GAIN = -1.0


class Mean(NamedTuple):
    """Arrays are indexed by the rows' positions, which change as nodes are split."""

    weight: np.ndarray  # (n,), or empty when every row counts once.
    targets: np.ndarray  # (1, n)
    pull: np.ndarray  # (1, n): w·(y − the node's mean)


class Tally(NamedTuple):
    weight: np.ndarray
    targets: np.ndarray  # (outputs, n): a quantity, or the number k of a class's total.
    pull: np.ndarray  # Empty for classes.
    is_entropy: bool
    by_ratio: bool
    x_log_x: np.ndarray  # At each whole number up to n, or empty if there are weights.
    is_categorical: np.ndarray  # For each column.
    # The rest is scratch space, of which each job has its own.
    totals: np.ndarray  # T
    side: np.ndarray  # L
    terms: np.ndarray  # f(L_k) + f(T_k − L_k)
    groups: np.ndarray  # (categories, K + 2): scratch for `categories`, as are the next two.
    keys: np.ndarray
    order: np.ndarray


class Node(NamedTuple):
    n_rows: int
    weight: float
    tie: float
    least_rows: int  # On each side.
    least_weight: float


class Scan(NamedTuple):
    """The entries to cut, and others that join the first of them whatever the cut."""

    start: Whole
    stop: Whole
    carried_start: Whole
    carried_stop: Whole
    last_wins: bool  # Among tied cuts.


class Cut(NamedTuple):
    gain: float
    stop: Whole  # The end of the entries that are cut off.
    weight: float  # Theirs, with the carried ones.


@step
def weight_at(weight: np.ndarray, position: Whole) -> float:
    return weight[position] if len(weight) else 1.0


@step
def is_pure(targets: np.ndarray, start: int, stop: int) -> bool:
    for output in range(len(targets)):
        for position in range(start + 1, stop):
            if targets[output, position] != targets[output, start]:
                return False
    return True


@step
def allows(node: Node, n_rows: Whole, weight: float) -> bool:
    """Whether both sides are large enough, if one has these rows."""
    light = node.least_weight > 0 and min(weight, node.weight - weight) < node.least_weight
    return min(n_rows, node.n_rows - n_rows) >= node.least_rows and not light


@step
def _squared_gain(squares: float, w: float, total: float) -> float:
    return squares * total / (w * max(total - w, LEAST_SHARE * total))


@step
def _open_means(criterion: Mean | Tally, start: int, stop: int) -> tuple[float, float]:
    """Centre the targets on the node's means. Return its weight and the scale of its gains."""
    total = squares = 0.0
    positions = range(np.uint64(start), np.uint64(stop))
    for output in range(len(criterion.targets)):
        y, total, summed = criterion.targets[output], 0.0, 0.0
        origin = y[start]  # The mean of targets far from zero would lose their differences.
        for at in positions:
            total += weight_at(criterion.weight, at)
            summed += weight_at(criterion.weight, at) * (y[at] - origin)
        mean = summed / total
        for at in positions:
            criterion.pull[output, at] = weight_at(criterion.weight, at) * (y[at] - origin - mean)
            squares += criterion.pull[output, at] * (y[at] - origin - mean)
    return total, squares


@step
def _open_tally(tally: Tally, start: int, stop: int) -> tuple[float, float]:
    tally.totals[:] = 0.0
    if len(tally.pull):
        return _open_means(tally, start, stop)
    total = 0.0
    for at in range(np.uint64(start), np.uint64(stop)):
        total += add_row(tally, at, tally.totals)
    return total, total


@step
def _share(tally: Tally, output: int, at: Whole, w: float) -> tuple[Whole, float]:
    """Which total a row adds to, and how much."""
    if len(tally.pull):
        return np.uint64(output), tally.pull[output, at]
    return np.uint64(np.int64(tally.targets[output, at])), w


@step
def add_row(tally: Tally, at: Whole, totals: np.ndarray) -> float:
    """Return its weight."""
    w = weight_at(tally.weight, at)
    for output in range(len(tally.targets)):
        k, amount = _share(tally, output, at, w)
        totals[k] += amount
    return w


@step
def x_log_x(tally: Tally, x: float) -> float:
    if len(tally.x_log_x):
        return tally.x_log_x[np.uint64(np.int64(x))]
    return x * math.log(x) if x > 0 else 0.0


@step
def split_information(tally: Tally, w: float, total: float) -> float:
    """W times the entropy of the split itself."""
    return x_log_x(tally, total) - x_log_x(tally, w) - x_log_x(tally, total - w)


@step
def gain_of_side(tally: Tally, w: float, total: float) -> float:
    summed = 0.0
    if tally.is_entropy:
        for k in range(len(tally.totals)):
            summed += split_information(tally, tally.side[k], tally.totals[k])
        return len(tally.targets) * split_information(tally, w, total) - summed
    for k in range(len(tally.totals)):
        summed += (tally.side[k] - tally.totals[k] * (w / total)) ** 2
    return _squared_gain(summed, w, total)


@step
def _may_cut(entries: np.ndarray, i: Whole, scan: Scan, node: Node, w: float) -> bool:
    n_rows = np.int64(i - scan.start + scan.carried_stop - scan.carried_start) + 1
    return ends_value(entries, i, scan.stop) and allows(node, n_rows, w)


@step
def _raised(bar: float, gain: float, node: Node, scan: Scan) -> float:
    return max(gain - node.tie, bar) if scan.last_wins else gain + node.tie


@step
def _scan_mean(mean: Mean, entries: np.ndarray, scan: Scan, node: Node, bar: float) -> Cut:
    best, pull, total = Cut(NO_GAIN, scan.start, 0.0), mean.pull[0], node.weight
    w = summed = 0.0
    for i in range(scan.carried_start, scan.carried_stop):
        w += weight_at(mean.weight, entries[i] & POSITION)
        summed += pull[entries[i] & POSITION]
    scaled_bar = bar / total
    for i in range(scan.start, scan.stop):
        w += weight_at(mean.weight, entries[i] & POSITION)
        summed += pull[entries[i] & POSITION]
        if summed * summed > scaled_bar * w * (total - w) and _may_cut(entries, i, scan, node, w):
            gain = _squared_gain(summed * summed, w, total)
            if gain > bar:
                best, bar = Cut(gain, i + np.uint64(1), w), _raised(bar, gain, node, scan)
                scaled_bar = bar / total
    return best


@step
def _scan_tally(tally: Tally, entries: np.ndarray, scan: Scan, node: Node, bar: float) -> Cut:
    """Sums over k are kept up to date, so that a row costs the same with any number of classes."""
    best, total, w = Cut(NO_GAIN, scan.start, 0.0), node.weight, 0.0
    tally.side[:] = 0.0
    for i in range(scan.carried_start, scan.carried_stop):
        w += add_row(tally, entries[i] & POSITION, tally.side)
    near, far, whole = _sums_over_totals(tally)
    base = (whole if tally.is_entropy else whole / total) - node.tie * (DRIFT / TIE)
    for i in range(scan.start, scan.stop):
        at = entries[i] & POSITION
        w += weight_at(tally.weight, at)
        for output in range(len(tally.targets)):
            k, amount = _share(tally, output, at, weight_at(tally.weight, at))
            near, far = _move(tally, k, amount, near, far)
        if tally.is_entropy:
            if not ends_value(entries, i, scan.stop):
                continue
            promising = near + len(tally.targets) * split_information(tally, w, total) > bar + base
        else:
            promising = near * (total - w) + far * w > (bar + base) * w * (total - w)
        if promising and _may_cut(entries, i, scan, node, w):
            gain = gain_of_side(tally, w, total)
            if gain > bar:
                best, bar = Cut(gain, i + np.uint64(1), w), _raised(bar, gain, node, scan)
    return best


@step
def _sums_over_totals(tally: Tally) -> tuple[float, float, float]:
    """Σ L², Σ (T − L)² and Σ T². For entropy: Σ terms, nothing, and Σ f(T)."""
    near = far = whole = 0.0
    for k in range(len(tally.totals)):
        side, total = tally.side[k], tally.totals[k]
        if tally.is_entropy:
            tally.terms[k] = x_log_x(tally, side) + x_log_x(tally, total - side)
            near, whole = near + tally.terms[k], whole + x_log_x(tally, total)
        else:
            near, far, whole = near + side**2, far + (total - side) ** 2, whole + total**2
    return near, far, whole


@step
def _move(tally: Tally, k: Whole, amount: float, near: float, far: float) -> tuple[float, float]:
    side = tally.side[k] + amount
    tally.side[k], rest = side, tally.totals[k] - side
    if not tally.is_entropy:
        return near + amount * (2 * side - amount), far - amount * (2 * rest + amount)
    term = x_log_x(tally, side) + x_log_x(tally, rest)
    near += term - tally.terms[k]
    tally.terms[k] = term
    return near, far


open_node = by_kind(Mean=_open_means, Tally=_open_tally)
best_cut = by_kind(Mean=_scan_mean, Tally=_scan_tally)
