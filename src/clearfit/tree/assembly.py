"""From the records of the splits to a `Tree`: numbers, thresholds, values and impurities."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from clearfit._runtime.jit import kernel, step
from clearfit.errors import UserError
from clearfit.tree.criteria import weight_at
from clearfit.tree.growth import (
    FAR_ROW,
    FEATURE,
    LEFT,
    MISSING_LEFT,
    MISSING_SIDE,
    NEAR_ROW,
    NONE_MISSING,
    RIGHT,
    Grove,
)
from clearfit.tree.splits import HOLDS_DEFAULT, NO_ROW
from clearfit.tree.structure import LEAF, UNDEFINED, Tree

MAX_VALUES = 500_000_000  # 4 GB, which is also what a model file holds.


class Targets(NamedTuple):
    values: np.ndarray  # (outputs, n): a quantity, or output · width + the class's index.
    weight: np.ndarray  # Positive, or empty.
    width: int  # The most classes of any output; 0 for quantities.


class _Nodes(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    number: np.ndarray  # Of its split's record, or 0.


def assemble(
    grove: Grove, X: Any, defaults: np.ndarray, categorical: np.ndarray, targets: Targets, kind: str
) -> Tree:
    room = np.empty((len(_Nodes._fields), 2 * len(grove.rows)), np.intp)
    count = _number(grove.records, _Nodes(*room))
    nodes = _Nodes(*(each[:count].copy() for each in room))
    value, impurity, weight = _statistics(nodes, grove.rows, targets, kind)
    splits = np.flatnonzero(nodes.number)
    records = grove.records[nodes.number[splits]]
    feature, threshold = np.full(count, UNDEFINED), np.full(count, float(UNDEFINED))
    feature[splits], threshold[splits] = records[:, FEATURE], _thresholds(X, defaults, records)
    goes_left, saw_missing = np.zeros(count, np.uint8), np.zeros(count, np.bool_)
    saw_missing[splits] = records[:, MISSING_SIDE] != NONE_MISSING
    is_left_heavier = weight[nodes.left[splits]] > weight[nodes.right[splits]] * (1 + 1e-12)
    goes_left[splits] = np.where(
        saw_missing[splits], records[:, MISSING_SIDE] == MISSING_LEFT, is_left_heavier
    )
    subsets = splits[categorical[records[:, FEATURE]]]
    threshold[subsets] = np.nan
    listed = _listed(X, nodes, grove.rows, subsets, feature, goes_left) if len(subsets) else subsets
    splitting = (nodes.left, nodes.right, feature, threshold, goes_left, saw_missing)
    return Tree(*splitting, value, impurity, nodes.stop - nodes.start, weight, listed)


def _thresholds(X: Any, defaults: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Halfway between the values beside each cut; infinite if only missing rows lie beyond it."""
    if not len(records):
        return np.empty(0)
    rows, columns = records[:, [NEAR_ROW, FAR_ROW]].T, records[:, FEATURE]
    values = np.asarray(X[rows.clip(min=0).ravel(), np.tile(columns, 2)]).reshape(rows.shape)
    values = np.where(rows == HOLDS_DEFAULT, defaults[columns], values)
    low, high = np.minimum(*values), np.maximum(*values)
    halfway = low / 2 + high / 2
    halfway = np.where(halfway < high, halfway, low)  # Between neighbouring floats it rounds up.
    return np.where(rows[1] == NO_ROW, np.inf, halfway)


def _listed(
    X: np.ndarray,
    nodes: _Nodes,
    rows: np.ndarray,
    subsets: np.ndarray,
    feature: np.ndarray,
    goes_left: np.ndarray,
) -> np.ndarray:
    """The codes among the rows of each lighter child."""
    lighter = np.where(goes_left[subsets], nodes.right[subsets], nodes.left[subsets])
    sizes = nodes.stop[lighter] - nodes.start[lighter]
    positions = np.arange(sizes.sum()) + np.repeat(nodes.stop[lighter] - sizes.cumsum(), sizes)
    owners = np.repeat(subsets, sizes)
    keys = np.sort((owners << 32) + X[rows[positions], feature[owners]].astype(np.intp))
    return keys[np.append(True, keys[1:] != keys[:-1])]


def _statistics(
    nodes: _Nodes, rows: np.ndarray, targets: Targets, kind: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each node's value, impurity and weight."""
    count, outputs = len(nodes.left), len(targets.values)
    width = outputs * max(targets.width, 1)
    if count * width > MAX_VALUES:
        raise UserError(
            f"The tree has {count:,} nodes with {width:,} classes or outputs each, and the limit "
            f"is {MAX_VALUES:,} in all. Limit its depth, or merge rare classes."
        )
    value = np.zeros((count, width))
    weight, squares = np.zeros(count), np.zeros(count)
    _sum_up(nodes, rows, targets, value, weight, squares)
    if not targets.width:
        impurity = squares / weight
    else:
        value /= weight[:, None]
        parts = value * (1 - value) if kind == "gini" else entr(value) / np.log(2)
        impurity = parts @ np.ones(value.shape[1])
    return value.reshape(count, outputs, -1), impurity / outputs, weight


@kernel
def _number(records: np.ndarray, nodes: _Nodes) -> int:
    """List the nodes, each before its left subtree and then its right. Return their count."""
    count, waiting = 0, -1  # The splits that await a right child form a chain through `right`.
    start, stop, number = 0, len(records), records[0, LEFT]
    while True:
        nodes.start[count], nodes.stop[count], nodes.number[count] = start, stop, number
        count += 1
        if number:
            nodes.left[count - 1], nodes.right[count - 1], waiting = count, waiting, count - 1
            stop, number = number, records[number, LEFT]
            continue
        nodes.left[count - 1] = nodes.right[count - 1] = LEAF
        if waiting < 0:
            return count
        parent, waiting = waiting, nodes.right[waiting]
        nodes.right[parent], start, stop = count, nodes.number[parent], nodes.stop[parent]
        number = records[start, RIGHT]


@kernel
def _sum_up(
    nodes: _Nodes,
    rows: np.ndarray,
    targets: Targets,
    value: np.ndarray,
    weight: np.ndarray,
    squares: np.ndarray,
) -> None:
    """Class totals, or means and summed squared errors: leaves from rows, splits from children."""
    for node in range(len(weight) - 1, -1, -1):
        if not nodes.number[node]:
            own = rows[nodes.start[node] : nodes.stop[node]]
            _sum_leaf(own, targets, node, value, weight, squares)
            continue
        for child in nodes.left[node], nodes.right[node]:
            weight[node] += weight[child]
            squares[node] += squares[child]
            for k in range(value.shape[1]):
                if targets.width:
                    value[node, k] += value[child, k]
                else:
                    mean, w = value[child, k], weight[child]
                    squares[node] += _merge(value[node], k, mean, w, weight[node])


@step
def _sum_leaf(
    rows: np.ndarray,
    targets: Targets,
    node: int,
    value: np.ndarray,
    weight: np.ndarray,
    squares: np.ndarray,
) -> None:
    for i in range(len(rows)):
        w = weight_at(targets.weight, rows[i])
        weight[node] += w
        for output in range(len(targets.values)):
            y = targets.values[output, rows[i]]
            if targets.width:
                value[node, int(y)] += w
            else:
                squares[node] += _merge(value[node], output, y, w, weight[node])


@step
def _merge(means: np.ndarray, k: int, mean: float, w: float, total: float) -> float:
    """Take a part of weight w into a mean. Return what that adds to the squared error."""
    gap = mean - means[k]
    means[k] += gap * (w / total)
    return gap * (w * ((total - w) / total)) * gap
