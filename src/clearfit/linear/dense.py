"""Xw, Xᵀr and XᵀDX for one tile of a dense array, with X standing for X − centre.

The centre is subtracted as values are loaded, so an offset column costs no accuracy and no copy.
Four rows go together and share each load of the coefficients or the sums. A short last group
repeats the final row, which then has weight zero.

Shapes: coef (K, d); sums (2, K, d + 1 padded); a Gram matrix has a vector more padding each way.
"""

import numpy as np

from clearfit._runtime.jit import step
from clearfit._runtime.simd import (
    LANES,
    Vector,
    load,
    load_first,
    ones_first,
    prefetch,
    splat,
    store,
    total,
)
from clearfit.linear.losses import BEND, SCORE, plane_total

Four = tuple[Vector, Vector, Vector, Vector]


@step
def _four_rows(i: int, stop: int) -> tuple[int, int, int, int]:
    last = stop - 1
    b, c, d = i + 1, i + 2, i + 3
    return i, (b if b < last else last), (c if c < last else last), (d if d < last else last)


@step
def _centred(X: np.ndarray, centre: np.ndarray, rows: tuple[int, ...], j: int) -> Four:
    left = X.shape[1] - j
    c = load_first(centre, j, left)
    return (
        load_first(X, (rows[0], j), left) - c,
        load_first(X, (rows[1], j), left) - c,
        load_first(X, (rows[2], j), left) - c,
        load_first(X, (rows[3], j), left) - c,
    )


@step
def _four_from(tile: np.ndarray, plane: int, k: int, i: int) -> tuple[float, ...]:
    return tile[plane, k, i], tile[plane, k, i + 1], tile[plane, k, i + 2], tile[plane, k, i + 3]


@step
def scores(
    X: np.ndarray, centre: np.ndarray, coef: np.ndarray, start: int, stop: int, tile: np.ndarray
) -> None:
    """SCORE ← Xw."""
    for i in range(0, stop - start, 4):
        rows = _four_rows(start + i, stop)
        for k in range(coef.shape[0]):
            z0 = z1 = z2 = z3 = splat(0.0)
            for j in range(0, X.shape[1], LANES):
                x0, x1, x2, x3 = _centred(X, centre, rows, j)
                w = load_first(coef, (k, j), X.shape[1] - j)
                z0, z1, z2, z3 = z0 + x0 * w, z1 + x1 * w, z2 + x2 * w, z3 + x3 * w
            tile[SCORE, k, i], tile[SCORE, k, i + 1] = total(z0), total(z1)
            tile[SCORE, k, i + 2], tile[SCORE, k, i + 3] = total(z2), total(z3)


@step
def accumulate(
    X: np.ndarray,
    centre: np.ndarray,
    start: int,
    stop: int,
    tile: np.ndarray,
    plane: int,
    squares: bool,
    sums: np.ndarray,
) -> None:
    """sums[0] += [X 1]ᵀ·plane and, if `squares`, sums[1] += [X∘X 1]ᵀ·BEND."""
    for k in range(tile.shape[1]):
        sums[0, k, X.shape[1]] += plane_total(tile, plane, k, stop - start)
        if squares:
            sums[1, k, X.shape[1]] += plane_total(tile, BEND, k, stop - start)
    for i in range(0, stop - start, 4):
        rows = _four_rows(start + i, stop)
        for k in range(tile.shape[1]):
            r0, r1, r2, r3 = _four_from(tile, plane, k, i)
            h0, h1, h2, h3 = _four_from(tile, BEND, k, i)
            for j in range(0, X.shape[1], LANES):
                if k == 0:  # Memory would otherwise idle until the next tile begins.
                    for line in range(4):
                        prefetch(X, (stop + i, 4 * j + LANES * line))
                x0, x1, x2, x3 = _centred(X, centre, rows, j)
                first = r0 * x0 + r1 * x1 + r2 * x2 + r3 * x3
                store(sums, (0, k, j), load(sums, (0, k, j)) + first)
                if squares:
                    second = h0 * x0 * x0 + h1 * x1 * x1 + h2 * x2 * x2 + h3 * x3 * x3
                    store(sums, (1, k, j), load(sums, (1, k, j)) + second)


@step
def gram(
    X: np.ndarray,
    centre: np.ndarray,
    start: int,
    stop: int,
    weights: np.ndarray,
    panels: np.ndarray,
    out: np.ndarray,
) -> None:
    """The upper triangle of out += AᵀA, where A = √weights · [X 1].

    A is first packed into `panels` of eight columns, so that the products read it in sequence.
    """
    d = X.shape[1]
    for i in range(stop - start):
        root = np.sqrt(weights[i])
        for panel in range(d // LANES + 1):
            j = panel * LANES
            x = load_first(X, (start + i, j), d - j) - load_first(centre, j, d - j)
            one = ones_first(d + 1 - j) - ones_first(d - j)
            store(panels, (panel, i, 0), root * (x + one))
    for a in range(0, d + 1, 4):
        for panel in range(a // LANES, d // LANES + 1, 2):
            _gram_corner(panels, stop - start, a, panel, out)


@step
def _gram_corner(panels: np.ndarray, count: int, a: int, panel: int, out: np.ndarray) -> None:
    """Four rows by two vectors of the product: eight independent sums keep the multipliers busy."""
    home, lane = a // LANES, a % LANES
    l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = splat(0.0)
    for i in range(count):
        left, right = load(panels, (panel, i, 0)), load(panels, (panel + 1, i, 0))
        x0, x1, x2, x3 = _four_from(panels, home, i, lane)
        l0, l1, l2, l3 = l0 + x0 * left, l1 + x1 * left, l2 + x2 * left, l3 + x3 * left
        r0, r1, r2, r3 = r0 + x0 * right, r1 + x1 * right, r2 + x2 * right, r3 + x3 * right
    lefts, rights, j = (l0, l1, l2, l3), (r0, r1, r2, r3), panel * LANES
    for row in range(4):
        store(out, (a + row, j), load(out, (a + row, j)) + lefts[row])
        store(out, (a + row, j + LANES), load(out, (a + row, j + LANES)) + rights[row])
