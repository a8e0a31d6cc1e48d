"""Quicksort for kernels, on values with an item beside each. Repeated values cost little."""

import numpy as np

from clearfit._runtime.hashing import scramble
from clearfit._runtime.jit import Whole, step

SHORT_PART = 12  # Insertion sorts it faster than partitions.


@step
def quicksort(values: np.ndarray, items: np.ndarray, n: int, stack: np.ndarray) -> None:
    """Partition until every part is short or constant. `stack` holds the ends of those waiting."""
    start, height = 0, 0
    stop: Whole = n
    while start < n:
        if stop - start > SHORT_PART:
            pivot = _pivot(values, start, stop)
            middle = partition(values, items, start, stop, pivot)
            if middle == start:  # The pivot is the least, so its copies are done with.
                start = partition(values, items, start, stop, np.nextafter(pivot, np.inf))
            else:
                stack[height], height, stop = stop, height + 1, middle
        else:
            start, height = stop, height - 1
            stop = np.int64(stack[height]) if height >= 0 else n
    for i in range(np.uint64(1), np.uint64(n)):
        value, item = values[i], items[i]
        at: Whole = i
        while at and values[at - np.uint64(1)] > value:
            values[at], items[at] = values[at - np.uint64(1)], items[at - np.uint64(1)]
            at -= np.uint64(1)
        values[at], items[at] = value, item


@step
def _pivot(values: np.ndarray, start: int, stop: int) -> float:
    """The median of three from hashed places, so that no pattern in the rows is slow."""
    size, bits = np.uint64(stop - start), scramble(np.uint64(start + stop))
    a = values[start + np.int64(bits % size)]
    b = values[start + np.int64((bits >> np.uint64(16)) % size)]
    c = values[start + np.int64((bits >> np.uint64(32)) % size)]
    return max(min(a, b), min(max(a, b), c))


@step
def partition(values: np.ndarray, items: np.ndarray, start: int, stop: int, limit: float) -> Whole:
    """Put the values below `limit` first, without a branch. Return where they end."""
    middle = np.uint64(start)
    for i in range(np.uint64(start), np.uint64(stop)):
        value, item = values[i], items[i]
        values[i], items[i] = values[middle], items[middle]
        values[middle], items[middle] = value, item
        middle += np.uint64(value < limit)
    return np.int64(middle)
