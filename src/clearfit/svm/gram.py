"""Kernel values K(a, b) between two sets of rows, as a block or already multiplied and summed.

Recomputing a value costs about as much as fetching it from memory, so nothing is cached. Narrow
rows go through one fused loop of direct differences. Wide or sparse rows go through a matrix
product, with ‖a − b‖² = ‖a‖² + ‖b‖² − 2 a·b about a centre near the rows.
"""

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
    splat,
    store_first,
    store_run,
    where,
    zero_square,
)
from clearfit._runtime.tiles import RUN, transpose_rows
from clearfit._runtime.vector_maths import exp
from clearfit.blocks import MemoryBlocks
from clearfit.blocks.centring import shifted, typical_row

LINEAR, POLYNOMIAL, RBF, SIGMOID = range(4)
KINDS = {"linear": LINEAR, "poly": POLYNOMIAL, "rbf": RBF, "sigmoid": SIGMOID}

FUSED_COLUMNS = 64  # A run of rows this wide still fits in the first-level cache.
LARGEST_EXPONENT = 1e6  # γ·‖a‖² beyond this leaves a product's distance too few digits.
TASK_WORK, CALL_WORK = 1 << 22, 1 << 29  # Multiplications: worth a thread, and Ctrl-C's wait.
VALUE_WORK = 24  # The kernel's function of one value.
TILE_ROWS = 512
_NO_COEFFICIENTS = np.empty((0, 0))


class Kernel(NamedTuple):
    kind: int
    gamma: float
    coef0: float
    degree: int


class Gram:
    """K between rows of `left` and of `right`, which methods name by arrays of their numbers."""

    width = 1  # The multiplications in one value.
    tile_rows = TILE_ROWS  # Of `left`, at a time.

    def block(self, i: np.ndarray, j: np.ndarray, threads: int) -> np.ndarray:
        """K[i, j], with zeros after each row to fill a vector."""
        values = aligned(len(i), padded(len(j)))

        def fill(at: slice) -> None:
            self._fill(i[at], j, values[at])

        for_each(fill, self._tasks(len(i), len(j)), threads)
        return values

    def sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, threads: int) -> np.ndarray:
        """coef (r, len(i)) times K[i, j]."""
        sums = np.zeros((len(coef), len(j)))

        def add(at: slice) -> None:
            for first in range(0, len(i), self.tile_rows):
                some = slice(first, first + self.tile_rows)
                sums[:, at] += self._sums(coef[:, some], i[some], j[at])

        for_each(add, self._tasks(len(j), len(i)), threads)
        return sums

    def _tasks(self, count: int, others: int) -> list[slice]:
        """The cuts depend on the sizes alone, so no sum depends on the number of threads."""
        work = (self.width + VALUE_WORK) * max(others, 1)
        size = max(min(self._task_rows(work), -(-count // 2)), TASK_WORK // work, 1)
        size = -(-count // (2 * -(-count // (2 * size)))) if size < count else size
        size = RUN * -(-size // RUN)
        return [slice(start, start + size) for start in range(0, max(count, 1), size)]

    def _task_rows(self, work: int) -> int:
        return min(TILE_ROWS, 8 * CALL_WORK // work)

    def _fill(self, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
        raise NotImplementedError

    def _sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        values = np.empty((len(i), len(j)))
        self._fill(i, j, values)
        return coef @ values


class Fused(Gram):
    def __init__(self, function: Kernel, left: np.ndarray, right: np.ndarray) -> None:
        self.function, self.left, self.right, self.width = function, left, right, left.shape[1]
        self.tile_rows = max(CALL_WORK // (TILE_ROWS * (self.width + VALUE_WORK)), 1)

    def _task_rows(self, work: int) -> int:
        return max(min(TILE_ROWS, CALL_WORK // work), 4 * TASK_WORK // work)

    def _fill(self, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
        self._run(_NO_COEFFICIENTS, i, j, out)

    def _sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(coef), len(j)))
        self._run(coef.copy(), i, j, sums)
        return sums

    def _run(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
        left, right = (
            rows.take(at, axis=0).astype(np.float64, copy=False)
            for rows, at in ((self.left, i), (self.right, j))
        )
        _fused(self.function, coef, left, right, aligned(padded(self.width) + 1, RUN), out)


class Products(Gram):
    def __init__(self, function: Kernel, left: Any, right: Any) -> None:
        self.function, self.width = function, left.size // max(left.shape[0], 1) + 1
        is_centred = function.kind == RBF and left.shape[0]
        centre = typical_row(MemoryBlocks(left)) if is_centred else np.zeros(left.shape[1])
        self.left, self.left_norms = _about(left, centre)
        self.right, self.right_norms = (
            (self.left, self.left_norms) if right is left else _about(right, centre)
        )

    def _fill(self, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
        left = self.left[i]
        for start in range(0, len(j), 4 * TILE_ROWS):
            some = j[start : start + 4 * TILE_ROWS]
            products = left @ self.right[some].T
            products = products.toarray() if sparse.issparse(products) else products
            norms = (self.left_norms[i], self.right_norms[some])
            _of_products(self.function, np.ascontiguousarray(products), *norms, out, start)


class Linear(Products):
    """Sums go through the weights Σ coef·a, at the cost of one pass over the rows."""

    def sums(self, coef: np.ndarray, i: np.ndarray, j: np.ndarray, threads: int) -> np.ndarray:
        weights = (coef @ self.left[i]).T
        is_most = 4 * len(j) > self.right.shape[0]
        return ((self.right @ weights)[j] if is_most else self.right[j] @ weights).T


class Given(Gram):
    """A kernel of the user's: `values(j, i)` is K[i, j] transposed."""

    def __init__(self, values: Callable[[np.ndarray, np.ndarray], Any]) -> None:
        self.values = values

    def _fill(self, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
        values = self.values(j, i)
        values = values.toarray() if sparse.issparse(values) else np.asarray(values)
        if values.shape != (len(j), len(i)):
            raise ValueError(
                f"The kernel gave the shape {values.shape} for {len(j)} and {len(i)} rows."
            )
        out[:, : len(j)] = values.T


def gram_of(function: Kernel, left: Any, right: Any) -> Gram:
    if function.kind == LINEAR:
        return Linear(function, left, right)
    is_dense = isinstance(left, np.ndarray) and isinstance(right, np.ndarray)
    if is_dense and left.shape[1] <= FUSED_COLUMNS:
        return Fused(function, left, right)
    products = Products(function, left, right)
    is_far = function.gamma * products.left_norms.max(initial=0) > LARGEST_EXPONENT
    return (
        Fused(function, left, right) if is_dense and function.kind == RBF and is_far else products
    )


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
    if function.kind == LINEAR:
        return x
    x = x * function.gamma + function.coef0
    if function.kind == SIGMOID:
        e = exp(absolute(x) * -2.0)
        return where(x < 0.0, e - 1.0, 1.0 - e) / (1.0 + e)
    power, exponent = splat(1.0), function.degree
    while exponent:
        power, x, exponent = power * x if exponent & 1 else power, x * x, exponent >> 1
    return power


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
                    store_first(out, (a, start + i), values, count - i)
                for r in range(len(coef)):
                    summed = load_first(out, (r, start + i), count - i) + values * coef[r, a]
                    store_first(out, (r, start + i), summed, count - i)


@kernel
def _of_products(
    function: Kernel,
    products: np.ndarray,
    left_norms: np.ndarray,
    right_norms: np.ndarray,
    out: np.ndarray,
    start: int,
) -> None:
    for a in range(len(products)):
        for i in range(0, len(right_norms), LANES):
            count = len(right_norms) - i
            x = load_first(products, (a, i), count)
            if function.kind == RBF:
                x = load_first(right_norms, i, count) + left_norms[a] - x * 2.0
                x = where(x < 0.0, 0.0, x)
            store_first(out, (a, start + i), _value(function, x), count)
