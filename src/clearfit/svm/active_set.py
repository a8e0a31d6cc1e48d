"""An active-set method, for working sets on which pairwise steps crawl.

With unscaled columns the dual is a long, thin valley, and no move of two rows follows it. Here a
basis of rows keeps equal pulls while one more row moves, so a step runs along the valley until the
pull is spent, when the row joins the basis, or until some row meets a bound and leaves.

The first member r takes up the constraint Σβ = 0. On the others the curvature is
H_ab = K_ab − K_ar − K_rb + K_rr = (L·Lᵀ)_ab, and L is updated as rows come and go. A step costs
O(basis · working set), whatever the conditioning.
"""

import math
from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.simd import (
    LANES,
    absolute,
    lane_numbers,
    load,
    load_first,
    splat,
    store,
    store_first,
    total,
    where,
)
from clearfit.svm.smo import LEAST_CURVATURE, WorkingSet, best_lane, move, room, shift_pulls

ROUNDING = 4e-16  # No curvature is trusted below this share of the kernel values that it came from.
SMALLER = 1e3  # The rounding of K_rr is in all of H, so a row this much smaller replaces r.


class Basis(NamedTuple):
    members: np.ndarray  # r, then a row for each row of L.
    L: np.ndarray
    direction: np.ndarray
    is_outside: np.ndarray  # 1.0 or 0.0 for each row of the working set.

    @classmethod
    def empty(cls, size: int) -> "Basis":
        members = np.empty(size + 1, np.int64)
        return cls(members, np.empty((size, size)), np.empty(size + 1), np.empty(size))


@kernel
def take_steps(
    ws: WorkingSet, basis: Basis, size: int, tol: float, max_steps: int
) -> tuple[int, int]:
    """Go on from a basis of `size` members. Return the steps taken and its new size."""
    for steps in range(max_steps):
        r = basis.members[0]
        if size == 0 or (size == 1 and not ws.low[r] < ws.beta[r] < ws.high[r]):
            _, highest_row, _ = shift_pulls(ws, 0, 0, 0.0)
            size = _restart(basis, highest_row)
        r, count = basis.members[0], size - 1
        j, slope = _entering(ws, basis, ws.pull[r])
        if not abs(slope) > tol / 2:
            return steps, size
        bend, sign = _next_row_of_l(ws, basis, count, j), math.copysign(1.0, slope)
        basis.members[size] = j
        _find_direction(basis, size, sign)
        length, leaving = abs(slope) / bend, -1
        for at in range(size + 1):
            row, rate = basis.members[at], basis.direction[at]
            if abs(rate) * length > room(ws, row, rate):
                length, leaving = room(ws, row, rate) / abs(rate), at
        for at in range(size + 1):
            row, amount = basis.members[at], basis.direction[at] * length
            if amount:
                move(ws, row, amount)
                for t in range(0, len(ws.beta) if at else 0, LANES):
                    change = (load(ws.K, (row, t)) - load(ws.K, (r, t))) * amount
                    store(ws.pull, t, load(ws.pull, t) - change)
        if leaving < 0 and SMALLER * abs(ws.diagonal[j]) < ws.diagonal[r]:
            size = _restart(basis, j)
        elif leaving < 0:
            basis.is_outside[j], basis.L[count, count], size = 0.0, math.sqrt(bend), size + 1
        elif leaving < size:
            _remove(basis, size, leaving)
            size -= 1
    return max_steps, size


@step
def _restart(basis: Basis, row: int) -> int:
    basis.is_outside[:] = 1.0
    basis.members[0], basis.is_outside[row] = row, 0.0
    return 1


@step
def _entering(ws: WorkingSet, basis: Basis, level: float) -> tuple[int, float]:
    """The row whose pull lies furthest from the basis's on a side where it has room."""
    best, best_rows, rows = splat(0.0), splat(0.0), lane_numbers()
    for t in range(0, len(ws.beta), LANES):
        slope, beta = load(ws.pull, t) - level, load(ws.beta, t)
        space = where(slope > 0.0, load(ws.high, t) - beta, beta - load(ws.low, t))
        size = where(space > 0.0, absolute(slope), 0.0) * load(basis.is_outside, t)
        best, best_rows = where(size > best, size, best), where(size > best, rows, best_rows)
        rows = rows + LANES
    size, j = best_lane(best, best_rows)
    return j, math.copysign(size, ws.pull[j] - level)


@step
def _next_row_of_l(ws: WorkingSet, basis: Basis, count: int, j: int) -> float:
    """Solve L·x = H[members, j] into L[count]. Return the curvature that is left for j."""
    K, L, r = ws.K, basis.L, basis.members[0]
    bend = (K[j, j] - K[j, r]) - (K[r, j] - K[r, r])
    for a in range(count):
        member, known = basis.members[a + 1], splat(0.0)
        for b in range(0, a, LANES):
            known += load_first(L, (a, b), a - b) * load_first(L, (count, b), a - b)
        L[count, a] = ((K[j, member] - K[j, r]) - (K[r, member] - K[r, r]) - total(known)) / L[a, a]
        bend -= L[count, a] ** 2
    return max(bend, ROUNDING * (abs(K[j, j]) + abs(K[r, r])), LEAST_CURVATURE)


@step
def _find_direction(basis: Basis, size: int, sign: float) -> None:
    """How fast each member moves while the entering row, placed last, moves at `sign`."""
    L, rates, count = basis.L, basis.direction, size - 1
    for a in range(count):
        rates[a + 1] = -sign * L[count, a]
    rates[0], rates[size] = -sign, sign
    for a in range(count - 1, -1, -1):
        rates[a + 1] /= L[a, a]
        rates[0] -= rates[a + 1]
        for b in range(0, a, LANES):
            rest = load_first(rates, b + 1, a - b) - load_first(L, (a, b), a - b) * rates[a + 1]
            store_first(rates, b + 1, rest, a - b)


@step
def _remove(basis: Basis, size: int, leaving: int) -> None:
    """Delete its row of L, and rotate pairs of columns to make L a triangle again."""
    L, count, gone = basis.L, size - 2, max(leaving - 1, 0)
    basis.is_outside[basis.members[leaving]] = 1.0
    for at in range(leaving, size - 1):
        basis.members[at] = basis.members[at + 1]
    for a in range(1, count + 1 if leaving == 0 else 0):  # The next member takes r's place.
        L[a, 0] -= L[0, 0]
    for a in range(gone, count):
        for b in range(a + 2):
            L[a, b] = L[a + 1, b]
    for b in range(gone, count):
        length = math.hypot(L[b, b], L[b, b + 1])
        cos, sin = L[b, b] / length, L[b, b + 1] / length
        for a in range(b, count):
            x, y = L[a, b], L[a, b + 1]
            L[a, b], L[a, b + 1] = cos * x + sin * y, cos * y - sin * x
