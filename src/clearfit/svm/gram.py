"""Kernel values K(a, b) between two sets of rows, as a block or already multiplied and summed.

Recomputing a value costs about as much as fetching it from memory, so nothing is cached. Narrow
rows go through one fused loop of direct differences. Wide or sparse rows go through a matrix
product, with ‖a − b‖² = ‖a‖² + ‖b‖² − 2 a·b about a centre near the rows.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit._runtime.pool import for_each
from clearfit._runtime.simd import LANES, aligned, padded
from clearfit._runtime.tiles import RUN
from clearfit.svm.kernels import LINEAR, Kernel, fused, of_products

FUSED_COLUMNS = 64  # A run of rows this wide still fits in the first-level cache.
TASK_WORK, CALL_WORK = 1 << 22, 1 << 28  # Multiplications: worth a thread, and Ctrl-C's wait.
VALUE_WORK = 24  # The kernel's function of one value.
TILE_ROWS = 512
FUSED_VALUES = 1 << 16  # Of the rows that one call copies.
_NO_COEFFICIENTS = np.empty((0, 0))


class Side(NamedTuple):
    """Rows as `Products` takes them."""

    rows: Any
    norms: np.ndarray  # Squared lengths.
    far: np.ndarray | None = None  # Columns set aside, as too large for a product's distance.


class Gram:
    """K between rows of `left` and of `right`, which methods name by arrays of their numbers.

    Work is cut by sizes alone, so no sum depends on the number of threads.
    """

    def __init__(self, width: int, tile_rows: int) -> None:
        self.width, self.tile_rows = width, tile_rows  # `width`: the multiplications in one value.

    def block(self, i: np.ndarray, threads: int) -> np.ndarray:
        """K[i, i], where `left` is `right`, with each row padded to whole vectors."""
        values = aligned(len(i), padded(len(i)))
        for_each(lambda at: self._stripe(i, at, values), self._tasks(len(i), len(i), 2), threads)
        return values

    def sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, threads: int) -> np.ndarray:
        """coef (r, len(i)) times K[i, j]."""
        sums = np.zeros((len(coef), len(j)))
        if not (len(i) and len(j)):
            return sums

        def add(at: slice) -> None:
            for first in range(0, len(i), size := self._left_rows(len(j[at]))):
                some = slice(first, first + size)
                sums[:, at] += self._sums(coef[:, some], i[some], j[at])

        for_each(add, self._tasks(len(j), len(i), 1), threads)
        return sums

    def _tasks(self, count: int, others: int, finer: int) -> list[slice]:
        worth_a_thread = TASK_WORK // ((self.width + VALUE_WORK) * others)
        if count <= min(worth_a_thread, self.tile_rows):
            return [slice(0, count)]
        pieces = 2 * -(-count // (2 * max(self._task_rows(others) // finer, 1)))
        size = LANES * -(-count // (pieces * LANES))
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def _task_rows(self, others: int) -> int:
        return self.tile_rows

    def _left_rows(self, others: int) -> int:
        return self.tile_rows

    def _stripe(self, i: np.ndarray, at: slice, values: np.ndarray) -> None:
        """Some rows from the diagonal on, and their mirror image."""
        for first in range(at.start, len(i), self.tile_rows):
            some = slice(first, min(first + self.tile_rows, len(i)))
            values[at, some] = tile = self.tile(i[at], i[some])
            values[some, at] = tile.T

    def _sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return coef @ self.tile(i, j)

    def tile(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """K[i, j], for few rows."""
        raise NotImplementedError


class Fused(Gram):
    def __init__(self, function: Kernel, left: np.ndarray, right: np.ndarray) -> None:
        super().__init__(left.shape[1], FUSED_VALUES // left.shape[1] + RUN)
        self.function, self.left, self.right = function, left, right

    def _task_rows(self, others: int) -> int:
        return min(
            self.tile_rows, max(CALL_WORK // ((self.width + VALUE_WORK) * others), TILE_ROWS)
        )

    def _left_rows(self, others: int) -> int:
        return min(self.tile_rows, CALL_WORK // ((self.width + VALUE_WORK) * others) + 1)

    def _stripe(self, i: np.ndarray, at: slice, values: np.ndarray) -> None:
        self._run(_NO_COEFFICIENTS, i[at], i, values[at])

    def _sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        sums = aligned(len(coef), padded(len(j)))
        self._run(coef.copy(), i, j, sums)
        return sums[:, : len(j)]

    def tile(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        values = aligned(len(i), padded(len(j)))
        self._run(_NO_COEFFICIENTS, i, j, values)
        return values[:, : len(j)]

    def _run(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
        left = self.left.take(i, axis=0).astype(np.float64, copy=False)
        right = self.right.take(j, axis=0).astype(np.float64, copy=False)
        fused(self.function, coef, left, right, aligned(padded(self.width) + 1, RUN), out)


class Products(Gram):
    def __init__(self, function: Kernel, left: Side, right: Side, tile_rows: int) -> None:
        super().__init__(left.rows.size // max(len(left.norms), 1) + 1, tile_rows)
        self.function, self.left, self.right = function, left, right

    def tile(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        left, right = self.left, self.right
        values = _rows(left.rows, i) @ _rows(right.rows, j).T
        values = values.toarray(order="C") if sparse.issparse(values) else values
        if self.function.kind != LINEAR:
            of_products(self.function, values, left.norms[i], right.norms[j])
        if left.far is not None and right.far is not None:  # RBF is a product over the columns.
            values *= Fused(self.function, left.far, right.far).tile(i, j)
        return values


class Linear(Products):
    """Sums go through the weights Σ coef·a, at the cost of one pass over the rows."""

    def sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, threads: int) -> np.ndarray:
        weights, rows = (coef @ self.left.rows[i]).T, self.right.rows
        return ((rows @ weights)[j] if 4 * len(j) > rows.shape[0] else rows[j] @ weights).T


class Given(Gram):
    """A kernel of the user's: `values(j, i)` is K[i, j] transposed."""

    def __init__(self, values: Callable[[np.ndarray, np.ndarray], Any], tile_rows: int) -> None:
        super().__init__(FUSED_COLUMNS, tile_rows)
        self.values = values

    def tile(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        values = self.values(j, i)
        values = values.toarray() if sparse.issparse(values) else np.asarray(values, np.float64)
        if values.shape != (len(j), len(i)):
            raise ValueError(f"The kernel gave the shape {values.shape}, not {len(j), len(i)}.")
        return values.T


def tile_rows_for(megabytes: float) -> int:
    """The side of a tile, so that a few threads' tiles take a small part of the memory."""
    return min(max(math.isqrt(int(min(megabytes, 1e9) * 2**20) // 128), LANES), TILE_ROWS)


def _rows(X: Any, at: np.ndarray) -> Any:
    """Consecutive rows need no copy."""
    is_run = len(at) and at[-1] - at[0] == len(at) - 1 and (at[1:] > at[:-1]).all()
    return X[at[0] : at[-1] + 1] if is_run else X[at]
