"""Polynomial least squares beyond double precision.

Plain powers of x are so nearly parallel that rounding them to doubles already ruins their
coefficients. So the one pass sums the products of the terms of t = (x − shift) / scale, with each
other and with y, as double-doubles. What remains is small, and is done in decimal arithmetic:

1. Elimination gives the Gram matrix as UᵀDU, with one row of U for each independent term, and so
   the summed squares as a constant plus Σₖ Dₖ·(Uθ − z)ₖ².
2. The binomial theorem gives θ = Mw, where w holds the coefficients of plain powers.
3. With B = UM, the solution is w = Bᵀ(BBᵀ + αD⁻¹)⁻¹z. For α = 0 that is the shortest best w.

The intercept's row of U can always be met exactly, and so is left out of the last step.
"""

import math
from collections import defaultdict
from decimal import Context, Decimal, localcontext
from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.simd import LANES, Vector, load, load_first, ones_first, splat, store
from clearfit.blocks import Block, Blocks
from clearfit.linear.least_squares.double_double import Pair, plus, times, two_sum
from clearfit.linear.least_squares.monomials import Basis, Monomials

# A term is dependent if the others leave less than this share of its squared length. The sums
# are good to about 1e-31, and elimination magnifies their errors.
DEPENDENT_SHARE = Decimal("1e-26")
BASE_DIGITS = 90  # For the condition of U, squared, and a result of 17 digits.
TILE_ROWS = 64
CALL_PRODUCTS = 1 << 24  # Some tens of milliseconds.

_decimals: Any = np.frompyfunc(Decimal, 1, 1)


class Polynomial(NamedTuple):
    """Coefficients, (p + 1, K) with the constant first, of plain powers and of the basis."""

    plain: np.ndarray
    shifted: np.ndarray
    basis: Basis
    rank: int
    squared_error: np.ndarray


def solve(blocks: Blocks, basis: Basis, alpha: float, fit_intercept: bool) -> Polynomial:
    """Without an intercept, the basis must have no shift."""
    (sums,) = blocks.sum(_block_products, basis)
    if not np.isfinite(sums.high).all():
        raise FloatingPointError
    width, free = len(basis.terms.parents) + 1, int(fit_intercept)
    with localcontext(Context(prec=_digits(basis))):
        products = _decimals(sums.high) + _decimals(sums.low)
        products += np.triu(products, 1).T
        U, D, leftover = _eliminate(products, width, fit_intercept)
        z, M = U[:, width:], _substitution(basis.terms, *map(_decimals, basis[1:]))
        B = np.column_stack([U[:, list(term)] @ list(term.values()) for term in M])
        w = np.zeros((width, z.shape[1]), object)
        w[1:] = _shortest(B[free:, 1:], Decimal(float(alpha)) / D[free:], z[free:])
        if fit_intercept:
            w[0] = z[0] - B[0] @ w
        error = np.maximum((leftover + D @ (z - B @ w) ** 2).astype(float), 0)
        return Polynomial(w.astype(float), _substituted(M, w), basis, len(D) - free, error)


def in_plain_powers(basis: Basis, shifted: np.ndarray) -> np.ndarray:
    with localcontext(Context(prec=_digits(basis))):
        shift, scale = map(_decimals, basis[1:])
        inverse = _substitution(basis.terms, -shift / scale, 1 / scale)
        return _substituted(inverse, _decimals(shifted))


def _digits(basis: Basis) -> int:
    """Enough for the square of M's condition number, ‖M‖·‖M⁻¹‖."""
    reach = 1 + abs(basis.shift)
    growth = np.log10(reach + basis.scale).max() + np.log10(1 + reach / basis.scale).max()
    return BASE_DIGITS + math.ceil(2 * basis.terms.degree * growth)


def _eliminate(
    products: np.ndarray, width: int, fit_intercept: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """[U z], D, and what no polynomial explains of y. Each pivot is the least explained term."""
    sizes = products.diagonal().copy()
    waiting = [j for j in range(not fit_intercept, width) if sizes[j]]
    U, D = np.zeros((0, len(sizes)), object), np.zeros(0, object)
    left = sizes.copy()
    while waiting:
        pivot = max(waiting, key=lambda j: left[j] / sizes[j])  # A tie goes to the constant.
        if left[pivot] <= DEPENDENT_SHARE * sizes[pivot]:
            break
        rest, row = [*waiting, *range(width, len(sizes))], np.zeros(len(sizes), object)
        row[rest] = products[pivot, rest] - (D * U[:, pivot]) @ U[:, rest]
        U, D = np.vstack([U, row / row[pivot]]), np.append(D, row[pivot])
        left -= row * U[-1]
        waiting.remove(pivot)
    return U, D, left[width:]


def _shortest(B: np.ndarray, damping: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Bᵀ(BBᵀ + diag(damping))⁻¹z, by Gaussian elimination."""
    system = np.column_stack([B @ B.T + np.diag(damping), z])
    for k in range(len(B)):
        system[k, k:] /= system[k, k]
        system[k + 1 :, k:] -= np.outer(system[k + 1 :, k], system[k, k:])
    a = system[:, len(B) :]
    for k in reversed(range(len(B))):
        a[:k] -= np.outer(system[:k, k], a[k])
    return B.T @ a


def _substitution(terms: Monomials, a: np.ndarray, b: np.ndarray) -> list[dict[int, Decimal]]:
    """The constant and each term of x = a + b·t, as {place of a term of t: its coefficient}."""
    steps = list(zip((terms.parents + 1).tolist(), terms.columns.tolist(), strict=True))
    names: list[tuple[int, ...]] = [()]
    for parent, column in steps:
        names.append((*names[parent], column))
    place = {name: at for at, name in enumerate(names)}
    expansions = [{0: Decimal(1)}]
    for parent, column in steps:
        expansion: dict[int, Decimal] = defaultdict(Decimal)
        for at, coefficient in expansions[parent].items():
            expansion[at] += coefficient * a[column]
            expansion[place[tuple(sorted((*names[at], column)))]] += coefficient * b[column]
        expansions.append(expansion)
    return expansions


def _substituted(expansions: list[dict[int, Decimal]], coefficients: np.ndarray) -> np.ndarray:
    out = np.zeros(coefficients.shape, object)
    for expansion, row in zip(expansions, coefficients, strict=True):
        out[list(expansion)] += np.outer(list(expansion.values()), row)
    return out.astype(float)


def _block_products(block: Block, basis: Basis) -> tuple[Pair]:
    """The upper triangle of AᵀWA, for A = [1, terms, y]."""
    terms, n_rows = basis.terms, len(block.y)
    side = 1 + len(terms.parents) + block.y.shape[1]
    tile, sums = np.zeros((2, side, TILE_ROWS)), np.zeros((2, side, side, LANES))
    about = basis.shift, basis.scale, terms.parents, terms.columns
    rows = max(CALL_PRODUCTS // side**2, TILE_ROWS)
    for first in range(0, n_rows, rows):
        span = slice(first, first + rows)
        _add_products(
            np.asarray(block.X)[span], block.y[span], block.weight[span], *about, tile, sums
        )
    return (Pair(*np.moveaxis(sums, 3, 1)).total(),)


@kernel
def _add_products(
    X: np.ndarray,
    y: np.ndarray,
    weight: np.ndarray,
    shift: np.ndarray,
    scale: np.ndarray,
    parents: np.ndarray,
    columns: np.ndarray,
    tile: np.ndarray,
    sums: np.ndarray,
) -> None:
    """A tile holds columns of A as rows, with their high parts over their low parts."""
    d, side = len(shift), tile.shape[1]
    for start in range(0, len(y), TILE_ROWS):
        count = len(y) - start if len(y) - start < TILE_ROWS else TILE_ROWS
        for i in range(count):
            tile[0, 0, i] = 1.0
            for j in range(d):
                high, low = two_sum(np.float64(X[start + i, j]), -shift[j])
                tile[0, 1 + j, i], tile[1, 1 + j, i] = high / scale[j], low / scale[j]
            for k in range(y.shape[1]):
                tile[0, 1 + len(parents) + k, i] = y[start + i, k]
        for j in range(d, len(parents)):
            _multiply_rows(tile, 1 + parents[j], 1 + columns[j], 1 + j)
        for a in range(side):
            for b in range(a, side):
                _add_dot(tile, a, b, weight, start, count, sums)


@step
def _multiply_rows(tile: np.ndarray, a: int, b: int, out: int) -> None:
    for i in range(0, TILE_ROWS, LANES):
        high, low = _product(tile, a, b, i)
        high, low = two_sum(high, low)
        store(tile, (0, out, i), high)
        store(tile, (1, out, i), low)


@step
def _product(tile: np.ndarray, a: int, b: int, i: int) -> tuple[Vector, Vector]:
    first, first_low = load(tile, (0, a, i)), load(tile, (1, a, i))
    return times(first, first_low, load(tile, (0, b, i)), load(tile, (1, b, i)))


@step
def _add_dot(
    tile: np.ndarray, a: int, b: int, weight: np.ndarray, start: int, count: int, sums: np.ndarray
) -> None:
    high, low = load(sums, (0, a, b, 0)), load(sums, (1, a, b, 0))
    for i in range(0, count, LANES):
        weights = load_first(weight, start + i, count - i) if len(weight) else ones_first(count - i)
        term, term_low = _product(tile, a, b, i)
        term, term_low = times(term, term_low, weights, splat(0.0))
        high, low = plus(high, low, term, term_low)
    high, low = two_sum(high, low)
    store(sums, (0, a, b, 0), high)
    store(sums, (1, a, b, 0), low)
