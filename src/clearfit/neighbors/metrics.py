"""Distances by direct differences.

A search ranks points by a key that rises with the distance: Σ|difference|^p, without the root.
"""

import math
from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import by_kind, by_storage, step
from clearfit._runtime.simd import (
    LANES,
    Vector,
    absolute,
    lane,
    load_first,
    plus_square,
    splat,
    total,
    where,
)
from clearfit._runtime.vector_maths import power
from clearfit.blocks.block import Csr

# Above these, for a whole p and for any other, powers could leave the floats' range.
STEEP_WHOLE, STEEP_OTHER = 16, 4


class Euclidean(NamedTuple):
    p: float = 2.0
    is_steep: bool = False


class Manhattan(NamedTuple):
    p: float = 1.0
    is_steep: bool = False


class Minkowski(NamedTuple):
    p: float
    is_steep: bool  # Then terms are summed in units of the largest, and the key is the distance.


Metric = Euclidean | Manhattan | Minkowski
Partial = tuple[Vector, Vector]  # The sum so far, and its unit.


def metric_of(p: float) -> Metric:
    if p in (1, 2):
        return Euclidean() if p == 2 else Manhattan()
    return Minkowski(p, p > (STEEP_WHOLE if p.is_integer() else STEEP_OTHER))


def distance_of(metric: Metric, keys: np.ndarray) -> np.ndarray:
    return keys if metric.is_steep else keys ** (1 / metric.p)


@step
def nothing() -> Partial:
    return splat(0.0), splat(0.0)


@step
def _add_square(_: Metric, partial: Partial, difference: Vector) -> Partial:
    return plus_square(partial[0], difference), partial[1]


@step
def _add_size(_: Metric, partial: Partial, difference: Vector) -> Partial:
    return partial[0] + absolute(difference), partial[1]


@step
def _add_power(metric: Metric, partial: Partial, difference: Vector) -> Partial:
    (summed, unit), size = partial, absolute(difference)
    largest = where(size > unit, size, unit)
    if metric.p == math.inf:
        return summed, largest
    ratio = where(largest > 0.0, where(size > unit, unit, size) / largest, 0.0)
    term = power(ratio if metric.is_steep else size, metric.p)
    if metric.is_steep:
        return where(size > unit, summed * term + 1.0, summed + term), largest
    return summed + term, unit


@step
def _plain_key(_: Metric, partial: Partial) -> Vector:
    return partial[0]


@step
def _power_key(metric: Metric, partial: Partial) -> Vector:
    return partial[1] * power(partial[0], 1 / metric.p) if metric.is_steep else partial[0]


add = by_kind(Euclidean=_add_square, Manhattan=_add_size, Minkowski=_add_power)
key_of = by_kind(Euclidean=_plain_key, Manhattan=_plain_key, Minkowski=_power_key)


@step
def squared_distance(a: np.ndarray, b: np.ndarray) -> float:
    sums = splat(0.0)
    for j in range(0, len(a), LANES):
        difference = load_first(a, j, len(a) - j) - load_first(b, j, len(a) - j)
        sums += difference * difference
    return total(sums)


@step
def _dense_key(points: np.ndarray, i: int, _: Euclidean, queries: np.ndarray, q: int) -> float:
    return squared_distance(points[i], queries[q])


@step
def _sparse_key(points: Csr, i: int, metric: Metric, queries: Csr, q: int) -> float:
    a, a_stop = points.starts[i], points.starts[i + 1]
    b, b_stop, partial = queries.starts[q], queries.starts[q + 1], nothing()
    while a < a_stop or b < b_stop:
        in_point = a < a_stop and (b == b_stop or points.columns[a] <= queries.columns[b])
        in_query = b < b_stop and (a == a_stop or queries.columns[b] <= points.columns[a])
        difference = (points.values[a] if in_point else 0) - (queries.values[b] if in_query else 0)
        partial = add(metric, partial, splat(difference))
        a, b = a + np.uint64(in_point), b + np.uint64(in_query)
    return lane(key_of(metric, partial), 0)


key_to_point = by_storage(_dense_key, Csr=_sparse_key)
