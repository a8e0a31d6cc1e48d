"""The nearest points found so far."""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.ordering import sift_down, sort_heap


class Nearest(NamedTuple):
    """For each query, m keys and their points: a max-heap during a search, ascending after it."""

    keys: np.ndarray
    points: np.ndarray
    met: np.ndarray  # How many points passed a screen, which no level outnumbers. Else zero.

    @classmethod
    def below(cls, ceilings: np.ndarray, m: int) -> "Nearest":
        """Only keys below a query's ceiling will be taken."""
        keys = ceilings.repeat(m).reshape(-1, m)
        return cls(keys, np.zeros(keys.shape, np.int64), np.zeros(len(keys), np.int64))


@step
def offer(nearest: Nearest, q: int, key: float, point: int) -> None:
    if key < nearest.keys[q, 0]:
        sift_down(nearest.keys[q], nearest.points[q], nearest.keys.shape[1], 0, key, point)


@step
def put_in_order(nearest: Nearest, q: int) -> None:
    sort_heap(nearest.keys[q], nearest.points[q], nearest.keys.shape[1])


@kernel
def sort_all(nearest: Nearest) -> None:
    for q in range(len(nearest.keys)):
        put_in_order(nearest, q)
