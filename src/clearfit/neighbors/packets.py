"""Searching a k-d tree for eight queries at once, one in each lane of a vector.

Queries are sorted by their leaves, so the eight need much the same points. They meet their own
leaves first, and then every box that could still hold a nearer point for any of them.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.pool import stop_if_abandoned
from clearfit._runtime.simd import (
    LANES,
    Vector,
    aligned,
    lane,
    lane_bits,
    load,
    lowest_bit,
    splat,
    store,
    where,
    with_lane,
)
from clearfit.neighbors.kd_tree import AXIS, CALL_WORK, CHILD, START, STOP, KdTree, axes_of
from clearfit.neighbors.metrics import Metric, add, key_of, nothing
from clearfit.neighbors.nearest import Nearest, offer, put_in_order

SHORT_LIST = 48  # Up to this many points are kept as sorted vectors. More go to each query's heap.
BOX_POINTS = 4  # A visit to a box costs about as much as this many points.
WALKERS = 16  # Queries that descend together, so that the processor need not wait for any one.

Entry = tuple[Vector, Vector]  # Keys and their points.


class Packet(NamedTuple):
    columns: np.ndarray  # (d, 8): the queries.
    keys: np.ndarray  # (m, 8), ascending; or empty for a long list.
    points: np.ndarray
    pending: np.ndarray  # A stack of nodes.
    axes: tuple[int, ...]


def leaves_of(tree: KdTree, queries: np.ndarray) -> np.ndarray:
    leaves = np.zeros(len(queries), np.int64)
    _descend(tree, queries, leaves)
    return leaves


def search(
    tree: KdTree, metric: Metric, queries: np.ndarray, leaves: np.ndarray, nearest: Nearest
) -> None:
    done = 0
    while done < len(queries):
        stop_if_abandoned()
        done = search_some(tree, metric, queries, leaves, nearest, done, CALL_WORK)


def search_some(
    tree: KdTree,
    metric: Metric,
    queries: np.ndarray,
    leaves: np.ndarray,
    nearest: Nearest,
    first: int,
    budget: int,
) -> int:
    """Return the query before which the budget of values ran out."""
    d, m = queries.shape[1], nearest.keys.shape[1]
    m = m if m <= SHORT_LIST else 0
    room = aligned(d + 2 * m, LANES)
    packet = Packet(
        room[:d],
        room[d : d + m],
        room[d + m :],
        np.empty(len(tree.nodes) + LANES, np.int64),
        axes_of(d),
    )
    return _search(tree, metric, queries, leaves, nearest, first, budget, packet)


@kernel
def _descend(tree: KdTree, queries: np.ndarray, leaves: np.ndarray) -> None:
    for start in range(0, len(queries), WALKERS):
        goes_on = True
        while goes_on:
            goes_on = False
            for q in range(np.uint64(start), np.uint64(min(start + WALKERS, len(queries)))):
                at = np.uint64(leaves[q])
                child, axis = tree.nodes[at, CHILD], np.uint64(tree.nodes[at, AXIS])
                moved = child + np.int64(queries[q, axis] >= tree.cuts[at]) - leaves[q]
                leaves[q] += moved * (child > 0)
                goes_on |= child > 0


@kernel
def _search(
    tree: KdTree,
    metric: Metric,
    queries: np.ndarray,
    leaves: np.ndarray,
    nearest: Nearest,
    first: int,
    budget: int,
    packet: Packet,
) -> int:
    nodes, pending, d = tree.nodes, packet.pending, queries.shape[1]
    for start in range(first, len(queries), LANES):
        if budget <= 0:
            return start
        count = min(LANES, len(queries) - start)
        worst, homes = _open(packet, queries, leaves, nearest, start, count)
        pending[0], height = 0, 1
        for q in range(start, start + count):  # Own leaves go on top, marked by their sign.
            is_new = lowest_bit(lane_bits(homes == leaves[q])) == q - start
            pending[height], height = ~leaves[q], height + is_new
        while height:
            height -= 1
            at = pending[height]
            if at >= 0:
                budget -= BOX_POINTS * d
                is_near = lane_bits(_key_to_box(metric, tree.boxes, at, packet) < worst)
                if not is_near or lane_bits(homes == at):
                    continue
                if nodes[at, CHILD]:
                    x = packet.columns[np.uint64(nodes[at, AXIS]), np.uint64(lowest_bit(is_near))]
                    is_second = np.int64(x >= tree.cuts[at])
                    pending[height] = nodes[at, CHILD] + 1 - is_second
                    pending[height + 1], height = nodes[at, CHILD] + is_second, height + 2
                    continue
            leaf = nodes[np.uint64(max(at, ~at))]
            worst = _meet(
                metric, tree.points, leaf[START], leaf[STOP], packet, worst, nearest, start
            )
            budget -= (leaf[STOP] - leaf[START]) * d
        _close(packet, nearest, start, count)
    return len(queries)


@step
def _open(
    packet: Packet,
    queries: np.ndarray,
    leaves: np.ndarray,
    nearest: Nearest,
    start: int,
    count: int,
) -> tuple[Vector, Vector]:
    """Return the ceilings and the leaves. A spare lane has a ceiling that takes nothing."""
    worst, homes = splat(-1.0), splat(-1.0)
    for i in range(count):
        worst = with_lane(worst, nearest.keys[start + i, 0], i)
        homes = with_lane(homes, leaves[start + i], i)
        for j in range(queries.shape[1]):
            packet.columns[j, i] = queries[start + i, j]
    for place in range(len(packet.keys)):
        store(packet.keys, (place, 0), worst)
    return worst, homes


@step
def _close(packet: Packet, nearest: Nearest, start: int, count: int) -> None:
    for i in range(count):
        for place in range(len(packet.keys)):
            nearest.keys[start + i, place] = packet.keys[place, i]
            nearest.points[start + i, place] = packet.points[place, i]
        if not len(packet.keys):
            put_in_order(nearest, start + i)


@step
def _key_to_box(metric: Metric, boxes: np.ndarray, at: int, packet: Packet) -> Vector:
    """The least key of any point in it. Rounding keeps order, so this holds in floats too."""
    partial = nothing()
    for j in range(len(packet.axes) or len(packet.columns)):
        x = load(packet.columns, (j, 0))
        low = boxes[np.uint64(at), 0, j]
        high = boxes[np.uint64(at), 1, j]
        inside = where(x < low, low, x)
        partial = add(metric, partial, x - where(inside > high, high, inside))
    return key_of(metric, partial)


@step
def _meet(
    metric: Metric,
    points: np.ndarray,
    start: int,
    stop: int,
    packet: Packet,
    worst: Vector,
    nearest: Nearest,
    first_query: int,
) -> Vector:
    """Four points at a time, as each sum must wait for its last term. Return the new worst keys."""
    for i in range(start, stop, 4):
        a, b = points[np.uint64(i)], points[np.uint64(min(i + 1, stop - 1))]
        c, e = points[np.uint64(min(i + 2, stop - 1))], points[np.uint64(min(i + 3, stop - 1))]
        to_a, to_b, to_c, to_e = nothing(), nothing(), nothing(), nothing()
        for j in range(len(packet.axes) or len(packet.columns)):
            x = load(packet.columns, (j, 0))
            to_a, to_b = add(metric, to_a, x - a[j]), add(metric, to_b, x - b[j])
            to_c, to_e = add(metric, to_c, x - c[j]), add(metric, to_e, x - e[j])
        keys = (
            key_of(metric, to_a),
            key_of(metric, to_b),
            key_of(metric, to_c),
            key_of(metric, to_e),
        )
        closer = lane_bits(keys[0] < worst) | lane_bits(keys[1] < worst)
        if closer | lane_bits(keys[2] < worst) | lane_bits(keys[3] < worst):
            if len(packet.keys):
                worst = _insert(packet, keys, i, stop - i)
            else:
                for k in range(min(4, stop - i)):
                    worst = _offer_to_heaps(nearest, first_query, keys[k], i + k, worst)
    return worst


@step
def _insert(packet: Packet, keys: tuple[Vector, ...], first: int, count: int) -> Vector:
    """Each of four keys passes down the list, and at each place the smaller stays. No branch."""
    a, b = (keys[0], splat(first)), (keys[1] if count > 1 else splat(np.inf), splat(first + 1))
    c = (keys[2] if count > 2 else splat(np.inf), splat(first + 2))
    e = (keys[3] if count > 3 else splat(np.inf), splat(first + 3))
    for place in range(len(packet.keys)):
        held = load(packet.keys, (place, 0)), load(packet.points, (place, 0))
        held, a = _smaller_first(held, a)
        held, b = _smaller_first(held, b)
        held, c = _smaller_first(held, c)
        held, e = _smaller_first(held, e)
        store(packet.keys, (place, 0), held[0])
        store(packet.points, (place, 0), held[1])
    return load(packet.keys, (len(packet.keys) - 1, 0))


@step
def _smaller_first(one: Entry, other: Entry) -> tuple[Entry, Entry]:
    swaps = other[0] < one[0]
    smaller = where(swaps, other[0], one[0]), where(swaps, other[1], one[1])
    return smaller, (where(swaps, one[0], other[0]), where(swaps, one[1], other[1]))


@step
def _offer_to_heaps(
    nearest: Nearest, start: int, keys: Vector, point: int, worst: Vector
) -> Vector:
    closer = lane_bits(keys < worst)
    while closer:
        i, closer = lowest_bit(closer), closer & (closer - 1)
        offer(nearest, start + i, lane(keys, i), point)
        worst = with_lane(worst, nearest.keys[start + i, 0], i)
    return worst
