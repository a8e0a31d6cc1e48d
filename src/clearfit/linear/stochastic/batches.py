"""The kernels: a gradient g from each small batch of rows, and a step θ ← θ − η·u.

    sgd         u = g
    momentum    m ← βm + g,                                    u = m
    adam        m ← βm + (1 − β)g,  v ← 0.999v + 0.001g²,      u = m̂ / (√v̂ + ε)

The hats divide out the bias of starting from zero. g and u are in standardised variables.

With an anchor θ̃, the batch's gradient at θ̃ is exchanged for that of all rows at θ̃, the PULL. The
mean of g stays the same, and its noise vanishes as θ and θ̃ near the optimum (SVRG).

Row t of an epoch is (first + t·stride) mod n, with a stride that shares no factor with n. That
visits each row once, spreads every batch evenly over the data, and needs no memory.
"""

from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.jit import by_storage, kernel, step
from clearfit._runtime.simd import (
    LANES,
    Vector,
    load,
    load_first,
    prefetch_line,
    splat,
    sqrt,
    store,
    store_first,
    total,
)
from clearfit.blocks import Csr, Rows
from clearfit.linear import dense, sparse
from clearfit.linear.losses import SLOPE, Loss, plane_total
from clearfit.linear.sweep import add_intercept, add_offset, differentiate

SGD, MOMENTUM, ADAM = range(3)
ADAM_MEMORY = 0.999

# The planes of `state`, each in the layout of the coefficients.
THETA, VELOCITY, SQUARES, ANCHOR, PULL = range(5)
# What `columns` holds for each row of θ: the first three for full steps, and two for lazy ones.
INVERSE_SCALE, MEAN, RIDGE = range(3)
INVERSE_SQUARE = 1


class Rule(NamedTuple):
    method: int
    beta: float
    epsilon: float
    batch_size: int
    mean_weight: float
    ridge: float
    anchored: bool
    rate: float  # At row 0 of the epoch,
    decline: float  # and how much less at each row after.


class Visit(NamedTuple):
    """Rows `start` to `stop` of an epoch's order."""

    row: int  # The first of them.
    stride: int
    start: int
    stop: int
    updates: int  # Made before.


class Batch(NamedTuple):
    """Scratch space for the rows in hand. `weight` and `offset` are empty if the block's are."""

    rows: np.ndarray
    y: np.ndarray
    weight: np.ndarray
    offset: np.ndarray
    intercept: np.ndarray
    anchor_slopes: np.ndarray
    tile: np.ndarray


PerRow = tuple[np.ndarray, np.ndarray, np.ndarray]  # y, weight, offset


@step
def _direction(
    rule: Rule, bias: tuple[float, float], g: Vector, m: Vector, v: Vector
) -> tuple[Vector, Vector, Vector]:
    """u and the new m and v, for momentum or Adam; on vectors or on single numbers."""
    if rule.method == MOMENTUM:
        m = rule.beta * m + g
        return m, m, v
    m = rule.beta * m + (1.0 - rule.beta) * g
    v = ADAM_MEMORY * v + (1.0 - ADAM_MEMORY) * g * g
    return m * bias[0] / (sqrt(v * bias[1]) + rule.epsilon), m, v


@step
def _bias(rule: Rule, updates: int) -> tuple[float, float]:
    if rule.method != ADAM:
        return 1.0, 1.0
    return 1.0 / (1.0 - rule.beta ** float(updates)), 1.0 / (1.0 - ADAM_MEMORY ** float(updates))


@step
def _after(row: int, stride: int, n_rows: int) -> int:
    return row + stride - n_rows if row + stride >= n_rows else row + stride


@step
def _choose_rows(per_row: PerRow, row: int, stride: int, count: int, batch: Batch) -> Any:
    """Note the next `count` rows, and as many more in `batch.rows`. Return the row after them."""
    y, weight, offset = per_row
    for i in range(2 * count):
        batch.rows[i] = row
        row = _after(row, stride, len(y))
    for i in range(count):
        here, soon = batch.rows[i], batch.rows[count + i]
        batch.y[i] = y[here]
        prefetch_line(y, soon)
        if len(weight):
            batch.weight[i] = weight[here]
            prefetch_line(weight, soon)
        if len(offset):
            batch.offset[i] = offset[here]
    return np.int64(batch.rows[count])


@step
def _slopes(loss: Loss, plane: int, count: int, batch: Batch) -> None:
    """From scores at the ANCHOR, keep the slopes. From those at THETA, subtract the kept ones."""
    tile, kept = batch.tile, batch.anchor_slopes
    add_intercept(batch.intercept, count, tile)
    add_offset(batch.offset, 0, count, tile)
    differentiate(loss, batch.y, batch.weight, 0, count, tile)
    for k in range(len(kept)):
        for i in range(0, count, LANES):
            if plane == ANCHOR:
                store(kept, (k, i), load(tile, (SLOPE, k, i)))
            else:
                store(tile, (SLOPE, k, i), load(tile, (SLOPE, k, i)) - load(kept, (k, i)))


@step
def _planes(rule: Rule) -> range:
    """ANCHOR, if there is one, then THETA."""
    return range(ANCHOR if rule.anchored else THETA, THETA - 1, THETA - ANCHOR)


@step
def _copy_dense_row(X: np.ndarray, row: int, soon: int, out: np.ndarray, i: int) -> None:
    for j in range(0, X.shape[1], LANES):
        prefetch_line(X, (soon, j))
        store_first(out, (i, j), load_first(X, (row, j), X.shape[1] - j), X.shape[1] - j)
    prefetch_line(X, (soon, X.shape[1] - 1))


@step
def _copy_sparse_row(X: Csr, row: int, soon: int, out: np.ndarray, i: int) -> None:
    _prefetch_sparse_row(X, soon)
    for j in range(0, out.shape[1], LANES):
        store_first(out, (i, j), splat(0.0), out.shape[1] - j)
    for p in range(X.starts[row], X.starts[np.int64(row) + 1]):
        out[i, X.columns[p]] += X.values[p]


@step
def _prefetch_sparse_row(X: Csr, row: int) -> None:
    for p in range(np.int64(X.starts[row]), np.int64(X.starts[np.int64(row) + 1]) + 7, 8):
        prefetch_line(X.columns, p)
        prefetch_line(X.values, p)


_copy_row = by_storage(_copy_dense_row, Csr=_copy_sparse_row)


@kernel
def full_steps(
    loss: Loss,
    rule: Rule,
    visit: Visit,
    X: Rows,
    per_row: PerRow,
    centre: np.ndarray,
    columns: np.ndarray,
    state: np.ndarray,
    batch: Batch,
    copies: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Steps that move every coefficient. `state` is (5, K, padded) and `columns` (3, padded)."""
    row, updates, tile, d = visit.row, visit.updates, batch.tile, copies.shape[1]
    for start in range(visit.start, visit.stop, rule.batch_size):
        size = rule.batch_size if start + rule.batch_size < visit.stop else visit.stop - start
        for done in range(0, size, len(copies)):
            count = len(copies) if done + len(copies) < size else size - done
            row = _choose_rows(per_row, row, visit.stride, count, batch)
            for i in range(count):
                _copy_row(X, batch.rows[i], batch.rows[count + i], copies, i)
            for plane in _planes(rule):
                for k in range(state.shape[1]):
                    batch.intercept[k] = state[plane, k, d]
                dense.scores(copies, centre, state[plane], 0, count, tile)
                _slopes(loss, plane, count, batch)
            dense.accumulate(copies, centre, 0, count, tile, SLOPE, False, sums)
        updates += 1
        _move_all(
            rule, _rate(rule, start, size), size, _bias(rule, updates), d, columns, sums, state
        )


@step
def _rate(rule: Rule, start: int, size: int) -> float:
    """A short last batch takes a shorter step, so that every row counts the same."""
    return (rule.rate - rule.decline * start) * size / rule.batch_size


@step
def _move_all(
    rule: Rule,
    rate: float,
    size: int,
    bias: tuple[float, float],
    d: int,
    columns: np.ndarray,
    sums: np.ndarray,
    state: np.ndarray,
) -> None:
    share = 1.0 / (size * rule.mean_weight)
    for k in range(state.shape[1]):
        intercept_slope, drift = sums[0, k, d] * share + state[PULL, k, d], splat(0.0)
        for j in range(0, state.shape[2], LANES):
            mean, scale = load(columns, (MEAN, j)), load(columns, (INVERSE_SCALE, j))
            w = load(state, (THETA, k, j))
            g = load(sums, (0, k, j)) * share + load(state, (PULL, k, j)) - mean * intercept_slope
            u = (g + load(columns, (RIDGE, j)) * w) * scale
            if rule.method != SGD:
                m, v = load(state, (VELOCITY, k, j)), load(state, (SQUARES, k, j))
                u, m, v = _direction(rule, bias, u, m, v)
                store(state, (VELOCITY, k, j), m)
                store(state, (SQUARES, k, j), v)
            move = rate * u * scale
            store(state, (THETA, k, j), w - move)
            store(sums, (0, k, j), splat(0.0))
            drift += mean * move
        state[THETA, k, d] += total(drift)


@kernel
def lazy_steps(
    loss: Loss,
    rule: Rule,
    visit: Visit,
    X: Csr,
    per_row: PerRow,
    columns: np.ndarray,
    state: np.ndarray,
    batch: Batch,
    pending: np.ndarray,
) -> None:
    """Steps that move only a batch's own columns. `state` is (5, θ.size), `columns` (d + 1, 2).

    Each entry carries a share of its column's penalty and pull, weight·x² over the mean of that,
    so an epoch applies all of them.
    """
    row, updates, tile = visit.row, visit.updates, batch.tile
    d, n_scores = X.shape[1], tile.shape[1]
    for start in range(visit.start, visit.stop, rule.batch_size):
        size = rule.batch_size if start + rule.batch_size < visit.stop else visit.stop - start
        updates += 1
        rate, bias = _rate(rule, start, size), _bias(rule, updates)
        row = _choose_rows(per_row, row, visit.stride, size, batch)
        for plane in _planes(rule):
            for i in range(size):
                prefetch_line(X.starts, batch.rows[size + i])
                sparse.row_scores(X, np.int64(batch.rows[i]), state[plane], tile, i)
            for k in range(n_scores):
                batch.intercept[k] = state[plane, d * n_scores + k]
            _slopes(loss, plane, size, batch)
        share = 1.0 / (size * rule.mean_weight)
        for i in range(size):
            _prefetch_sparse_row(X, batch.rows[size + i])
            _push_row(rule, rate, share, X, batch, i, columns, state, pending)
        for i in range(size if rule.method != SGD else 0):
            here = np.int64(batch.rows[i])
            for p in range(X.starts[here], X.starts[here + 1]):
                _settle(rule, rate, bias, np.int64(X.columns[p]), n_scores, columns, state, pending)
        for k in range(n_scores):
            at = d * n_scores + k
            pending[at] = share * plane_total(tile, SLOPE, k, size) + state[PULL, at]
        _settle(rule, rate, bias, d, n_scores, columns, state, pending)


@step
def _push_row(
    rule: Rule,
    rate: float,
    share: float,
    X: Csr,
    batch: Batch,
    i: int,
    columns: np.ndarray,
    state: np.ndarray,
    pending: np.ndarray,
) -> None:
    """Plain descent is linear in g, so it steps at once. The others first add up the batch."""
    n_scores, row = np.uint64(batch.tile.shape[1]), np.int64(batch.rows[i])
    weight = share * (batch.weight[i] if len(batch.weight) else 1.0)
    for k in range(n_scores):
        slope = share * batch.tile[SLOPE, k, i]
        for p in range(X.starts[row], X.starts[row + 1]):
            j, x = X.columns[p], X.values[p]
            at, scale = j * n_scores + k, columns[j, INVERSE_SCALE]
            pull = rule.ridge * state[THETA, at] + state[PULL, at]
            g = x * (slope + weight * x * columns[j, INVERSE_SQUARE] * pull)
            if rule.method == SGD:
                state[THETA, at] -= rate * scale * scale * g
            else:
                pending[at] += g


@step
def _settle(
    rule: Rule,
    rate: float,
    bias: tuple[float, float],
    j: Any,
    n_scores: int,
    columns: np.ndarray,
    state: np.ndarray,
    pending: np.ndarray,
) -> None:
    scale = columns[j, INVERSE_SCALE]
    for at in range(j * n_scores, (j + 1) * n_scores):
        if pending[at] != 0:
            u, pending[at] = pending[at] * scale, 0.0
            if rule.method != SGD:
                m, v = state[VELOCITY, at], state[SQUARES, at]
                u, state[VELOCITY, at], state[SQUARES, at] = _direction(rule, bias, u, m, v)
            state[THETA, at] -= rate * u * scale
