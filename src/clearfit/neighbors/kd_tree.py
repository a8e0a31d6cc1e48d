"""A k-d tree: boxes within boxes, so that a query meets only the points of a few small ones.

A node is cut at the mean of its widest column, both judged from a few of its points. A tree of one
leaf is a plain scan.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import Whole, kernel, step
from clearfit._runtime.pool import map_reduce
from clearfit._runtime.simd import LANES, absolute, lane, load_first, splat, store_first, where

START, STOP, CHILD, AXIS = range(4)  # The children are CHILD and CHILD + 1; 0 in a leaf.
SAMPLED_POINTS = 12
UNROLLED_COLUMNS = 3
CALL_WORK = 1 << 25  # Values that a kernel call handles before it lets Ctrl-C through.
BRANCHES, LEAST_BRANCH_VALUES = 6, 1 << 16  # Subtrees that are built side by side.

Buffer = tuple[np.ndarray, np.ndarray]  # Points, and where each was in the input.


def axes_of(d: int) -> tuple[int, ...]:
    """A tuple's length is part of its type, so maps and colours get kernels for their own d."""
    return tuple(range(d)) if 1 < d <= UNROLLED_COLUMNS else ()


class KdTree(NamedTuple):
    points: np.ndarray  # In the order of the leaves.
    numbers: np.ndarray  # Where each point was in the input.
    nodes: np.ndarray
    cuts: np.ndarray  # A point below its node's cut belongs to the first child.
    boxes: np.ndarray  # (nodes, 2, d): the lowest and the highest corner.


def build(points: np.ndarray, leaf_size: int, threads: int) -> KdTree:
    """It reorders `points`."""
    (n, d), numbers = points.shape, np.arange(len(points), dtype=np.uint32)
    buffers = ((points, numbers), (np.empty_like(points), np.empty_like(numbers)))

    def grow(root: np.ndarray, most_left_whole: int) -> tuple[np.ndarray, np.ndarray]:
        size = root[STOP] - root[START]
        nodes, cuts = np.empty((2 * size, AXIS + 1), np.int64), np.empty(2 * size)
        nodes[0], waiting, height, count = root, np.zeros(size + 1, np.int64), 1, 1
        while height:
            state = (nodes, cuts, waiting, height, count)
            height, count = _cut_nodes(buffers, axes_of(d), leaf_size, most_left_whole, *state)
        return nodes[:count].copy(), cuts[:count].copy()

    is_large = points.size > LEAST_BRANCH_VALUES and n > leaf_size
    nodes, cuts = grow(np.array([0, n, 0, 0]), n // BRANCHES * is_large)
    if is_large:
        tips = np.flatnonzero(nodes[:, CHILD] == 0)
        branches = map_reduce(
            lambda at: [grow(nodes[at], 0)], tips.tolist(), list.__iadd__, threads
        )
        nodes, cuts = _grafted(nodes, cuts, tips, branches)
    tree = KdTree(points, numbers, nodes, cuts, np.empty((len(nodes), 2, d)))
    _fit_boxes(tree)
    return tree


def _grafted(
    nodes: np.ndarray, cuts: np.ndarray, tips: np.ndarray, branches: list[Buffer]
) -> tuple[np.ndarray, np.ndarray]:
    """Each branch's root replaces its tip, and its other nodes go to the end."""
    count = len(nodes)
    for tip, (own_nodes, own_cuts) in zip(tips, branches, strict=True):
        own_nodes[:, CHILD] += (count - 1) * (own_nodes[:, CHILD] > 0)
        nodes[tip], cuts[tip], count = own_nodes[0], own_cuts[0], count + len(own_nodes) - 1
    return (
        np.concatenate([nodes, *(each[1:] for each, _ in branches)]),
        np.concatenate([cuts, *(each[1:] for _, each in branches)]),
    )


@kernel
def _cut_nodes(
    buffers: tuple[Buffer, Buffer],
    axes: tuple[int, ...],
    leaf_size: int,
    most_left_whole: int,
    nodes: np.ndarray,
    cuts: np.ndarray,
    waiting: np.ndarray,
    height: int,
    count: int,
) -> tuple[int, int]:
    """Points move between two buffers. Until a node is done, its AXIS says which one holds it."""
    work = 0
    while height and work < CALL_WORK:
        height -= 1
        at = waiting[height]
        start, stop, held = nodes[at, START], nodes[at, STOP], nodes[at, AXIS]
        if stop - start <= most_left_whole:
            continue
        axis, cut = -1, np.inf
        if stop - start > leaf_size:
            axis, cut = _choose_cut(buffers[held][0], start, stop)
        nodes[at, AXIS], cuts[at] = max(axis, 0), cut
        if axis < 0 and not held:
            continue
        middle = _divide(buffers[held], buffers[1 - held], axes, start, stop, nodes[at, AXIS], cut)
        work += (stop - start) * (buffers[0][0].shape[1] + LANES)
        if axis < 0:
            continue
        nodes[at, CHILD] = count
        for child in range(count, count + 2):
            ends = (start, middle) if child == count else (middle, stop)
            nodes[child, START], nodes[child, STOP] = ends
            nodes[child, CHILD], nodes[child, AXIS] = 0, 1 - held
        waiting[height], waiting[height + 1] = count + 1, count
        height, count = height + 2, count + 2
    return height, count


@step
def _choose_cut(points: np.ndarray, start: int, stop: int) -> tuple[int, float]:
    """An axis and a cut with points on both sides, or the axis −1."""
    count, d = min(((stop - start) >> 6) + SAMPLED_POINTS, stop - start), points.shape[1]
    axis, cut, widest = -1, np.inf, 0.0
    for j in range(0, d, LANES):
        low, high, summed, spread = splat(np.inf), splat(-np.inf), splat(0.0), splat(0.0)
        for i in range(start, start + count):  # Their order is random.
            x = load_first(points, (i, j), d - j)
            low, high, summed = where(x < low, x, low), where(x > high, x, high), summed + x
        mean = summed / count
        for i in range(start, start + count):
            spread += absolute(load_first(points, (i, j), d - j) - mean)
        spread = where(low < high, spread, 0.0)
        cuts = where(mean > low, where(mean < high, mean, high), high)
        for k in range(min(d - j, LANES)):
            if lane(spread, k) > widest:
                axis, cut, widest = j + k, lane(cuts, k), lane(spread, k)
    return axis, cut


@step
def _divide(
    source: Buffer,
    target: Buffer,
    axes: tuple[int, ...],
    start: int,
    stop: int,
    axis: int,
    cut: float,
) -> int:
    """Copy the points below the cut to the front and the others to the back."""
    (points, numbers), (new_points, new_numbers) = source, target
    front: Whole = start
    back: Whole = stop - 1
    d = len(axes) or points.shape[1]
    for i in range(np.uint64(start), np.uint64(stop)):
        is_below = np.int64(points[i, np.uint64(axis)] < cut)
        to = np.uint64(back + is_below * (front - back))
        for j in range(len(axes)):
            new_points[to, j] = points[i, j]
        for j in range(len(axes), d, LANES):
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
