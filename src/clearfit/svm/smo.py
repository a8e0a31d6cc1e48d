"""Sequential minimal optimisation on a working set whose kernel matrix K is in memory.

Each step moves weight between two rows: i, which wants most to rise, and the j for which that
gains most by the second-order rule of Fan, Chen and Lin (2005). See `dual` for the symbols.
"""

from typing import NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.simd import LANES, Vector, lane, lane_numbers, load, splat, store, where

LEAST_CURVATURE = 1e-100  # In place of none, or of the negative one that a sigmoid kernel can have.


class WorkingSet(NamedTuple):
    """Each array is padded with rows whose bounds are zero, so that they cannot move."""

    K: np.ndarray
    diagonal: np.ndarray
    beta: np.ndarray
    pull: np.ndarray
    low: np.ndarray
    high: np.ndarray


@step
def best_lane(scores: Vector, rows: Vector) -> tuple[float, int]:
    best, row = lane(scores, 0), lane(rows, 0)
    for i in range(1, LANES):
        if lane(scores, i) > best:
            best, row = lane(scores, i), lane(rows, i)
    return best, int(row)


@step
def shift_pulls(ws: WorkingSet, i: int, j: int, amount: float) -> tuple[float, int, float]:
    """Account for `amount` moved from β_j to β_i.

    Return the highest pull of a row that can rise, that row, and the lowest of one that can fall.
    """
    top, top_rows, bottom, rows = splat(-np.inf), splat(0.0), splat(-np.inf), lane_numbers()
    for t in range(0, len(ws.beta), LANES):
        pull = load(ws.pull, t) - (load(ws.K, (i, t)) - load(ws.K, (j, t))) * amount
        store(ws.pull, t, pull)
        rising = where(load(ws.beta, t) < load(ws.high, t), pull, -np.inf)
        falling = where(load(ws.beta, t) > load(ws.low, t), 0.0 - pull, -np.inf)
        top, top_rows = where(rising > top, rising, top), where(rising > top, rows, top_rows)
        bottom, rows = where(falling > bottom, falling, bottom), rows + LANES
    highest, row = best_lane(top, top_rows)
    return highest, row, -best_lane(bottom, rows)[0]


@step
def _partner(ws: WorkingSet, i: int) -> int:
    best, best_rows, rows = splat(-1.0), splat(0.0), lane_numbers()
    for t in range(0, len(ws.beta), LANES):
        slope = ws.pull[i] - load(ws.pull, t)
        bend = ws.diagonal[i] + load(ws.diagonal, t) - load(ws.K, (i, t)) * 2.0
        gain = slope * slope / where(bend > LEAST_CURVATURE, bend, LEAST_CURVATURE)
        gain = where(load(ws.beta, t) > load(ws.low, t), where(slope > 0.0, gain, -1.0), -1.0)
        best, best_rows = where(gain > best, gain, best), where(gain > best, rows, best_rows)
        rows = rows + LANES
    return best_lane(best, best_rows)[1]


@step
def room(ws: WorkingSet, i: int, direction: float) -> float:
    return ws.high[i] - ws.beta[i] if direction > 0 else ws.beta[i] - ws.low[i]


@step
def move(ws: WorkingSet, i: int, amount: float) -> None:
    """A row that comes within rounding of its bound lands on it."""
    is_there = abs(amount) >= room(ws, i, amount) * (1 - 1e-14)
    ws.beta[i] = (ws.high[i] if amount > 0 else ws.low[i]) if is_there else ws.beta[i] + amount


@kernel
def take_steps(ws: WorkingSet, tol: float, max_steps: int) -> tuple[int, float]:
    """Return the number of steps, and the violation that is left."""
    i = j = steps = 0
    amount = 0.0
    while True:
        highest, i, lowest = shift_pulls(ws, i, j, amount)
        if steps == max_steps or not highest - lowest > tol:
            return steps, highest - lowest
        j, steps = _partner(ws, i), steps + 1
        bend = max(ws.diagonal[i] + ws.diagonal[j] - 2 * ws.K[i, j], LEAST_CURVATURE)
        amount = min((highest - ws.pull[j]) / bend, room(ws, i, 1.0), room(ws, j, -1.0))
        move(ws, i, amount)
        move(ws, j, -amount)


@kernel
def intercept_of(beta: np.ndarray, pull: np.ndarray, low: np.ndarray, high: np.ndarray) -> float:
    """The mean pull of the free rows, or else the middle of what the others allow."""
    summed, count, highest, lowest = 0.0, 0, -np.inf, np.inf
    for i in range(len(beta)):
        if low[i] < beta[i] < high[i]:
            summed, count = summed + pull[i], count + 1
        elif beta[i] < high[i]:
            highest = max(highest, pull[i])
        elif beta[i] > low[i]:
            lowest = min(lowest, pull[i])
    return summed / count if count else (highest + lowest) / 2
