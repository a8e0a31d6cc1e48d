"""Distances by direct differences, and the heap that keeps a query's nearest points.

A search ranks points by a key that rises with the distance: Σ|difference|^p, without the root.
Every search adds the terms in the same order, so all give the same keys to the last bit.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import by_kind, by_storage, step
from clearfit._runtime.ordering import sift_down
from clearfit._runtime.simd import (
    LANES,
    Vector,
    absolute,
    lane,
    lane_bits,
    load_first,
    load_square,
    lowest_bit,
    row_totals,
    splat,
    where,
    zero_square,
)
from clearfit.blocks.block import Csr, Rows

# Above this p, powers could leave the floats' range, so the key is the distance itself.
STEEP = 16


class Euclidean(NamedTuple):
    p: float = 2.0


class Manhattan(NamedTuple):
    p: float = 1.0


class Minkowski(NamedTuple):
    p: float


Metric = Euclidean | Manhattan | Minkowski


def metric_of(p: float) -> Metric:
    return Euclidean() if p == 2 else Manhattan() if p == 1 else Minkowski(float(p))


def distance_of(metric: Metric, keys: np.ndarray) -> np.ndarray:
    return keys if metric.p > STEEP else keys ** (1 / metric.p)


@step
def _add(metric: Metric, summed: float, unit: float, difference: float) -> tuple[float, float]:
    """One more term. For a steep p, terms are summed in units of the largest difference."""
    size, p = abs(difference), metric.p
    if p <= STEEP:
        return summed + (size * size if p == 2 else size ** int(p) if p == int(p) else size**p), 1.0
    if p == np.inf or size == 0:
        return 1.0 if p == np.inf else summed, max(unit, size)
    if size > unit:
        return 1.0 + summed * (unit / size) ** p, size
    return summed + (size / unit) ** p, unit


@step
def _key(metric: Metric, summed: float, unit: float) -> float:
    return summed if metric.p <= STEEP else unit * summed ** (1 / metric.p)


@step
def _squares(_: Metric, difference: Vector) -> Vector:
    return difference * difference


@step
def _sizes(_: Metric, difference: Vector) -> Vector:
    return absolute(difference)


@step
def _power(metric: Metric, difference: float) -> float:
    return _key(metric, *_add(metric, 0.0, 0.0, difference))


@step
def _size(_: Metric, difference: float) -> float:
    return abs(difference)


_terms = by_kind(Euclidean=_squares, Manhattan=_sizes)
key_along_axis = by_kind(Euclidean=_squares, Manhattan=_size, Minkowski=_power)


@step
def _box_by_vectors(metric: Metric, low: np.ndarray, high: np.ndarray, query: np.ndarray) -> float:
    sums = splat(0.0)
    for j in range(0, len(query), LANES):
        x, count = load_first(query, j, len(query) - j), len(query) - j
        least, most = load_first(low, j, count), load_first(high, j, count)
        sums += _terms(metric, where(x < least, least, where(x > most, most, x)) - x)
    return lane(row_totals(sums * (zero_square() + 1.0)), 0)


@step
def _box_by_terms(metric: Metric, low: np.ndarray, high: np.ndarray, query: np.ndarray) -> float:
    summed = unit = 0.0
    for j in range(len(query)):
        summed, unit = _add(metric, summed, unit, min(max(query[j], low[j]), high[j]) - query[j])
    return _key(metric, summed, unit)


# The least key of any point between two corners. A point is the box whose corners meet.
key_to_box = by_kind(Euclidean=_box_by_vectors, Manhattan=_box_by_vectors, Minkowski=_box_by_terms)


@step
def _dense_key(points: np.ndarray, i: int, metric: Metric, queries: np.ndarray, q: int) -> float:
    return key_to_box(metric, points[i], points[i], queries[q])


@step
def _sparse_key(points: Csr, i: int, metric: Metric, queries: Csr, q: int) -> float:
    a, a_stop = np.int64(points.starts[i]), np.int64(points.starts[i + 1])
    b, b_stop = np.int64(queries.starts[q]), np.int64(queries.starts[q + 1])
    summed = unit = 0.0
    while a < a_stop or b < b_stop:
        in_point = a < a_stop and (b == b_stop or points.columns[a] <= queries.columns[b])
        in_query = b < b_stop and (a == a_stop or queries.columns[b] <= points.columns[a])
        difference = (points.values[a] if in_point else 0) - (queries.values[b] if in_query else 0)
        summed, unit = _add(metric, summed, unit, difference)
        a, b = a + in_point, b + in_query
    return _key(metric, summed, unit)


key_to_point = by_storage(_dense_key, Csr=_sparse_key)


class Nearest(NamedTuple):
    """For each query a max-heap of m keys, with their points. It ends up sorted."""

    keys: np.ndarray
    points: np.ndarray


@step
def offer(nearest: Nearest, q: int, key: float, point: int) -> None:
    if key < nearest.keys[q, 0]:
        sift_down(nearest.keys[q], nearest.points[q], nearest.keys.shape[1], 0, key, point)


@step
def offer_each(
    metric: Metric, points: Rows, start: int, stop: int, queries: Rows, q: int, nearest: Nearest
) -> None:
    for i in range(start, stop):
        offer(nearest, q, key_to_point(points, i, metric, queries, q), i)


@step
def _offer_by_eights(
    metric: Metric, points: Rows, start: int, stop: int, queries: Rows, q: int, nearest: Nearest
) -> None:
    d = points.shape[1]
    for i in range(start, stop, LANES):
        sums = zero_square()
        for j in range(0, d, LANES):
            rows = load_square(points, (i, j), stop - i, d - j)
            sums += _terms(metric, rows - load_first(queries, (q, j), d - j))
        keys = row_totals(sums)
        closer = lane_bits(keys < nearest.keys[q, 0]) & ((1 << min(stop - i, LANES)) - 1)
        while closer:
            offer(nearest, q, lane(keys, lowest_bit(closer)), i + lowest_bit(closer))
            closer &= closer - 1


offer_dense = by_kind(Euclidean=_offer_by_eights, Manhattan=_offer_by_eights, Minkowski=offer_each)
