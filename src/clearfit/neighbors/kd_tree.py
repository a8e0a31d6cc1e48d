"""A k-d tree: boxes within boxes, so that a query meets only the points of a few small ones.

A node is cut at the mean of its widest column, both judged from a few of its points. A search goes
down to the query's leaf, then visits each box that could still hold a nearer point.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.ordering import sort_heap
from clearfit._runtime.simd import LANES, load_first, splat, store_first, where
from clearfit.neighbors.metrics import Metric, Nearest, key_along_axis, key_to_box, offer_dense

START, STOP, CHILD, AXIS = range(4)  # The children are CHILD and CHILD + 1; 0 in a leaf.
SAMPLED_POINTS = 12
CALL_WORK = 1 << 25  # Values that a kernel call handles before it lets Ctrl-C through.
BOX_POINTS = 12  # A visit to a box costs about as much as this many points.


class KdTree(NamedTuple):
    points: np.ndarray  # In the order of the leaves.
    numbers: np.ndarray  # Where each point was in the input.
    nodes: np.ndarray
    cuts: np.ndarray  # A point below its node's cut belongs to the first child.
    boxes: np.ndarray  # (nodes, 2, d): the lowest and the highest corner.

    @classmethod
    def build(cls, points: np.ndarray, leaf_size: int) -> "KdTree":
        """It reorders `points`."""
        n, d = points.shape
        numbers, spare = np.arange(n), (np.empty_like(points), np.empty(n, np.int64))
        nodes, cuts = np.empty((2 * n, AXIS + 1), np.int64), np.empty(2 * n)
        nodes[0], waiting = (0, n, 0, 0), np.zeros(n + 1, np.int64)
        height = count = 1
        while height:
            state = (nodes, cuts, waiting, height, count)
            height, count = _cut_nodes(points, numbers, *spare, leaf_size, *state)
        tree = cls(
            points, numbers, nodes[:count].copy(), cuts[:count].copy(), np.empty((count, 2, d))
        )
        _fit_boxes(tree)
        return tree

    def search(self, metric: Metric, queries: np.ndarray, nearest: Nearest) -> None:
        done = 0
        while done < len(queries):
            done = self.search_some(metric, queries, nearest, done, CALL_WORK)

    def search_some(
        self, metric: Metric, queries: np.ndarray, nearest: Nearest, first: int, budget: int
    ) -> int:
        """Return the query before which the budget ran out."""
        pending, bounds = np.empty(len(self.nodes), np.int64), np.empty(len(self.nodes))
        return _search(self, metric, queries, nearest, first, budget, pending, bounds)


@kernel
def _cut_nodes(
    points: np.ndarray,
    numbers: np.ndarray,
    spare_points: np.ndarray,
    spare_numbers: np.ndarray,
    leaf_size: int,
    nodes: np.ndarray,
    cuts: np.ndarray,
    waiting: np.ndarray,
    height: int,
    count: int,
) -> tuple[int, int]:
    """Points move between two buffers. While a node waits, its AXIS says which one holds it."""
    work = 0
    while height and work < CALL_WORK:
        height -= 1
        at = waiting[height]
        start, stop, is_spare = nodes[at, START], nodes[at, STOP], nodes[at, AXIS]
        source = (spare_points, spare_numbers) if is_spare else (points, numbers)
        target = (points, numbers) if is_spare else (spare_points, spare_numbers)
        axis, cut = (
            _choose_cut(source[0], start, stop) if stop - start > leaf_size else (-1, np.inf)
        )
        if axis < 0 and not is_spare:
            continue
        middle = _divide(source, target, start, stop, max(axis, 0), cut)
        work += (stop - start) * (points.shape[1] + LANES)
        if axis < 0:
            continue
        nodes[at, CHILD], nodes[at, AXIS], cuts[at] = count, axis, cut
        for child in range(count, count + 2):
            ends = (start, middle) if child == count else (middle, stop)
            nodes[child, START], nodes[child, STOP] = ends
            nodes[child, CHILD], nodes[child, AXIS] = 0, 1 - is_spare
        waiting[height], waiting[height + 1] = count + 1, count
        height, count = height + 2, count + 2
    return height, count


@step
def _choose_cut(points: np.ndarray, start: int, stop: int) -> tuple[int, float]:
    """An axis and a cut with points on both sides, or the axis −1."""
    count = min((stop - start) >> 6 | SAMPLED_POINTS, stop - start)
    axis, cut, widest = -1, np.inf, 0.0
    for j in range(points.shape[1]):
        low = high = points[start, j]
        summed = 0.0
        for i in range(np.uint64(start), np.uint64(start + count)):  # Their order is random.
            x = points[i, j]
            low, high, summed = min(low, x), max(high, x), summed + x
        mean, spread = summed / count, 0.0
        for i in range(np.uint64(start), np.uint64(start + count)):
            spread += abs(points[i, j] - mean)
        if spread > widest and low < high:
            axis, cut, widest = j, mean if low < mean < high else high, spread
    return axis, cut


@step
def _divide(
    source: tuple[np.ndarray, np.ndarray],
    target: tuple[np.ndarray, np.ndarray],
    start: int,
    stop: int,
    axis: int,
    cut: float,
) -> int:
    """Copy the points below the cut to the front and the others to the back."""
    (points, numbers), (new_points, new_numbers) = source, target
    front, back, d = start, stop - 1, points.shape[1]
    for i in range(np.uint64(start), np.uint64(stop)):
        is_below = np.int64(points[i, np.uint64(axis)] < cut)
        to = np.uint64(back + is_below * (front - back))
        for j in range(0, d, LANES):
            store_first(new_points, (to, j), load_first(points, (i, j), d - j), d - j)
        new_numbers[to] = numbers[i]
        front, back = front + is_below, back - 1 + is_below
    return front


@kernel
def _fit_boxes(tree: KdTree) -> None:
    d = tree.points.shape[1]
    corners = tree.boxes
    for at in range(len(tree.nodes) - 1, -1, -1):
        child = tree.nodes[at, CHILD]
        for j in range(0, d, LANES):
            low, high = splat(np.inf), splat(-np.inf)
            if child:
                for i in range(4):
                    x = load_first(corners, (child + i // 2, i % 2, j), d - j)
                    low, high = where(x < low, x, low), where(x > high, x, high)
            else:
                for i in range(tree.nodes[at, START], tree.nodes[at, STOP]):
                    x = load_first(tree.points, (i, j), d - j)
                    low, high = where(x < low, x, low), where(x > high, x, high)
            store_first(corners, (at, 0, j), low, d - j)
            store_first(corners, (at, 1, j), high, d - j)


@kernel
def _search(
    tree: KdTree,
    metric: Metric,
    queries: np.ndarray,
    nearest: Nearest,
    first: int,
    budget: int,
    pending: np.ndarray,
    bounds: np.ndarray,
) -> int:
    nodes, m = tree.nodes, nearest.keys.shape[1]
    for q in range(first, len(queries)):
        if budget <= 0:
            return q
        pending[0], bounds[0], height = 0, 0.0, 1
        while height:
            height -= 1
            at, worst = np.uint64(pending[height]), nearest.keys[q, 0]
            if bounds[height] >= worst:
                continue
            budget -= BOX_POINTS * queries.shape[1]
            if key_to_box(metric, tree.boxes[at, 0], tree.boxes[at, 1], queries[q]) >= worst:
                continue
            while nodes[at, CHILD]:
                gap = queries[q, np.uint64(nodes[at, AXIS])] - tree.cuts[at]
                pending[np.uint64(height)] = nodes[at, CHILD] + (gap < 0)
                bounds[np.uint64(height)] = key_along_axis(metric, gap)
                at, height = np.uint64(nodes[at, CHILD] + (gap >= 0)), height + 1
            offer_dense(metric, tree.points, nodes[at, START], nodes[at, STOP], queries, q, nearest)
            budget -= (nodes[at, STOP] - nodes[at, START]) * queries.shape[1]
        sort_heap(nearest.keys[q], nearest.points[q], m)
        for i in range(m):
            nearest.points[q, i] = tree.numbers[nearest.points[q, i]]
    return len(queries)
