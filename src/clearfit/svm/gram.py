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

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.pool import for_each
from clearfit._runtime.simd import (
    LANES,
    Vector,
    absolute,
    aligned,
    load,
    load_first,
    load_run,
    padded,
    store,
    store_first,
    store_run,
    where,
    zero_square,
)
from clearfit._runtime.tiles import RUN, transpose_rows
from clearfit._runtime.vector_maths import exp, power
from clearfit.blocks import MemoryBlocks
from clearfit.blocks.centring import shifted, typical_row

LINEAR, POLYNOMIAL, RBF, SIGMOID = range(4)
KINDS = {"linear": LINEAR, "poly": POLYNOMIAL, "rbf": RBF, "sigmoid": SIGMOID}

FUSED_COLUMNS = 64  # A run of rows this wide still fits in the first-level cache.
LARGEST_EXPONENT = 1e6  # γ·‖a‖² beyond this leaves a product's distance too few digits.
TASK_WORK, CALL_WORK = 1 << 22, 1 << 28  # Multiplications: worth a thread, and Ctrl-C's wait.
VALUE_WORK = 24  # The kernel's function of one value.
TILE_ROWS = 512
FUSED_VALUES = 1 << 16  # Of the rows that one call copies.
_NO_COEFFICIENTS = np.empty((0, 0))


class Kernel(NamedTuple):
    kind: int
    gamma: float
    coef0: float
    degree: int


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

        def add(at: slice) -> None:
            for first in range(0, len(i), size := self._left_rows(len(j[at]))):
                some = slice(first, first + size)
                sums[:, at] += self._sums(coef[:, some], i[some], j[at])

        for_each(add, self._tasks(len(j), len(i), 1), threads)
        return sums

    def _tasks(self, count: int, others: int, finer: int) -> list[slice]:
        worth_a_thread = TASK_WORK // ((self.width + VALUE_WORK) * max(others, 1))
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
            values[at, some] = tile = self._tile(i[at], i[some])
            values[some, at] = tile.T

    def _sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        return coef @ self._tile(i, j)

    def _tile(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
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

    def _run(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
        left = self.left.take(i, axis=0).astype(np.float64, copy=False)
        right = self.right.take(j, axis=0).astype(np.float64, copy=False)
        _fused(self.function, coef, left, right, aligned(padded(self.width) + 1, RUN), out)


class Products(Gram):
    def __init__(self, function: Kernel, left: Any, right: Any, tile_rows: int) -> None:
        super().__init__(left.size // max(left.shape[0], 1) + 1, tile_rows)
        centre = centre_for(function, left) if function.kind == RBF else np.zeros(left.shape[1])
        self.function, (self.left, self.left_norms) = function, _about(left, centre)
        self.right, self.right_norms = (
            (self.left, self.left_norms) if right is left else _about(right, centre)
        )

    def _tile(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        values = _rows(self.left, i) @ _rows(self.right, j).T
        values = values.toarray(order="C") if sparse.issparse(values) else values
        if self.function.kind != LINEAR:
            _of_products(self.function, values, self.left_norms[i], self.right_norms[j])
        return values


class Linear(Products):
    """Sums go through the weights Σ coef·a, at the cost of one pass over the rows."""

    def sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, threads: int) -> np.ndarray:
        weights = (coef @ self.left[i]).T
        is_most = 4 * len(j) > self.right.shape[0]
        return ((self.right @ weights)[j] if is_most else self.right[j] @ weights).T


class Given(Gram):
    """A kernel of the user's: `values(j, i)` is K[i, j] transposed."""

    def __init__(self, values: Callable[[np.ndarray, np.ndarray], Any], tile_rows: int) -> None:
        super().__init__(FUSED_COLUMNS, tile_rows)
        self.values = values

    def _tile(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        values = self.values(j, i)
        values = values.toarray() if sparse.issparse(values) else np.asarray(values, np.float64)
        if values.shape != (len(j), len(i)):
            raise ValueError(f"The kernel gave the shape {values.shape}, not {len(j), len(i)}.")
        return values.T


def tile_rows_for(megabytes: float) -> int:
    """The side of a tile, so that a few threads' tiles take a small part of the memory."""
    return min(max(math.isqrt(int(min(megabytes, 1e9) * 2**20) // 128), LANES), TILE_ROWS)


def gram_of(function: Kernel, left: Any, right: Any, tile_rows: int) -> Gram:
    if function.kind == LINEAR:
        return Linear(function, left, right, tile_rows)
    is_dense = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
    if is_dense and left.shape[1] <= FUSED_COLUMNS:
        return Fused(function, left, right)
    products = Products(function, left, right, tile_rows)
    is_far = function.gamma * products.left_norms.max(initial=0) > LARGEST_EXPONENT
    return (
        Fused(function, left, right) if is_dense and function.kind == RBF and is_far else products
    )


def centre_for(function: Kernel, rows: Any) -> np.ndarray:
    """An origin near the rows, if the kernel's solution does not depend on the origin."""
    is_free = function.kind in (LINEAR, RBF) and rows.shape[0]
    return typical_row(MemoryBlocks(rows)) if is_free else np.zeros(rows.shape[1])


def _rows(X: Any, at: np.ndarray) -> Any:
    """Consecutive rows need no copy."""
    is_run = len(at) and at[-1] - at[0] == len(at) - 1 and (at[1:] > at[:-1]).all()
    return X[at[0] : at[-1] + 1] if is_run else X[at]


def _about(rows: Any, centre: np.ndarray) -> tuple[Any, np.ndarray]:
    """rows − centre, and their squared lengths."""
    if sparse.issparse(rows):
        rows = shifted(rows, centre) if centre.any() else sparse.csr_array(rows, dtype=np.float64)
        return rows, rows.multiply(rows).sum(axis=1)
    rows = rows - centre if centre.any() else rows.astype(np.float64, copy=False)
    return rows, np.einsum("ij,ij->i", rows, rows)


@step
def _value(function: Kernel, x: Vector) -> Vector:
    """The kernel, from a squared distance for RBF and else from a product."""
    if function.kind == RBF:
        return exp(x * -function.gamma)
    x = x * function.gamma + function.coef0
    if function.kind == SIGMOID:
        e = exp(absolute(x) * -2.0)
        return where(x < 0.0, e - 1.0, 1.0 - e) / (1.0 + e)
    return power(x, function.degree)


@kernel
def _fused(
    function: Kernel,
    coef: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> None:
    """out += coef times K; without coefficients, out ← K."""
    d, spare = left.shape[1], len(columns) - 1
    for start in range(0, len(right), RUN):
        count = min(RUN, len(right) - start)
        transpose_rows(right, start, start + count, columns)
        for a in range(len(left)):
            sums = zero_square()
            if function.kind == RBF:
                for j in range(d):
                    differences = load_run(columns, (j, 0)) - left[a, j]
                    sums += differences * differences
            else:
                for j in range(d):
                    sums += load_run(columns, (j, 0)) * left[a, j]
            store_run(columns, (spare, 0), sums)
            for i in range(0, count, LANES):
                values = _value(function, load(columns, (spare, i)))
                if not len(coef):
                    store(out, (a, start + i), values)
                for r in range(len(coef)):
                    store(out, (r, start + i), load(out, (r, start + i)) + values * coef[r, a])


@kernel
def _of_products(
    function: Kernel, values: np.ndarray, left_norms: np.ndarray, right_norms: np.ndarray
) -> None:
    for a in range(len(values)):
        for i in range(0, len(right_norms), LANES):
            count = len(right_norms) - i
            x = load_first(values, (a, i), count)
            if function.kind == RBF:
                x = load_first(right_norms, i, count) + left_norms[a] - x * 2.0
                x = where(x < 0.0, 0.0, x)
            store_first(values, (a, i), _value(function, x), count)
