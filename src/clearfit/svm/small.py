"""Many small problems in one kernel call, where Python would cost more than the steps."""

import time

import numpy as np

from clearfit._runtime.jit import kernel
from clearfit._runtime.simd import LANES, aligned, padded
from clearfit.optim import Status
from clearfit.svm import dual
from clearfit.svm.gram import Gram
from clearfit.svm.smo import WorkingSet, intercept_of, take_steps

MOST_PAIR_ROWS, STEPS_PER_ROW = 256, 12
STEPS, GAIN, INTERCEPT, IS_DONE = range(4)


def solve_pairs(
    gram: Gram, starts: np.ndarray, bounds: np.ndarray, settings: dual.Settings
) -> dict[tuple[int, int], dual.Solution]:
    """Those pairs that pairwise steps finish soon. Empty if the classes are few or large."""
    sizes, count = np.diff(starts), len(starts) - 1
    most = 2 * int(sizes.max())
    is_small = most <= MOST_PAIR_ROWS and 2 * len(bounds) <= settings.most_rows
    if count < 3 or not is_small or not sizes.all():
        return {}
    K = gram.block(np.arange(len(bounds)), settings.threads)
    if _may_drift(K, bounds, settings):
        return {}
    beta, outcomes = np.zeros((count, len(bounds))), np.zeros((count, count, IS_DONE + 1))
    room = WorkingSet(aligned(most, padded(most)), *aligned(5, padded(most)))
    _solve_pairs(
        K, starts, bounds, settings.tol, int(min(settings.max_steps, 1e9)), room, beta, outcomes
    )
    now, spans = time.perf_counter(), list(map(slice, starts.tolist(), starts[1:].tolist()))
    return {
        (a, b): dual.Solution(
            np.concatenate([beta[b, spans[a]], beta[a, spans[b]]]),
            intercept,
            Status.CONVERGED,
            int(steps),
            [(gain, now)],
        )
        for a, row in enumerate(outcomes.tolist())
        for b, (steps, gain, intercept, is_done) in enumerate(row)
        if is_done
    }


def fold_scores(
    gram: Gram, rows: np.ndarray, bounds: np.ndarray, settings: dual.Settings
) -> np.ndarray:
    """Every row's score under each fold's `bounds` (folds, rows); NaN for an unfinished fold."""
    n, scores = len(rows), np.full(bounds.shape, np.nan)
    if n <= min(MOST_PAIR_ROWS, settings.most_rows):
        K = gram.block(rows, settings.threads)
        if not _may_drift(K, bounds, settings):
            ws = WorkingSet(K, *np.zeros((5, padded(n))))
            max_steps = int(min(STEPS_PER_ROW * n, settings.max_steps))
            _solve_folds(ws, bounds, settings.tol, max_steps, scores)
    return scores


def _may_drift(K: np.ndarray, bounds: np.ndarray, settings: dual.Settings) -> bool:
    """Whether rounding in the running pulls could reach `tol`, which only `dual` checks for."""
    return not dual.EPSILON * abs(K.diagonal()).max() * abs(bounds).sum() <= settings.tol


@kernel
def _solve_folds(
    ws: WorkingSet, bounds: np.ndarray, tol: float, max_steps: int, scores: np.ndarray
) -> None:
    """A held-out row has no room to move, but its pull is kept up, and gives its score."""
    for fold in range(len(bounds)):
        for i, bound in enumerate(bounds[fold]):
            ws.diagonal[i], ws.beta[i], ws.pull[i] = ws.K[i, i], 0.0, np.sign(bound)
            ws.low[i], ws.high[i] = min(bound, 0.0), max(bound, 0.0)
        if -np.inf < take_steps(ws, tol, max_steps)[1] <= tol:  # Infinite if a class is absent.
            intercept = intercept_of(ws.beta, ws.pull, ws.low, ws.high)
            for i, bound in enumerate(bounds[fold]):
                scores[fold, i] = np.sign(bound) - ws.pull[i] + intercept


@kernel
def _solve_pairs(
    K: np.ndarray,
    starts: np.ndarray,
    bounds: np.ndarray,
    tol: float,
    max_steps: int,
    room: WorkingSet,
    beta: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    """beta[k] ← each row's β against class k."""
    for a in range(len(starts) - 1):
        for b in range(a + 1, len(starts) - 1):
            first = starts[a + 1] - starts[a]
            n = first + starts[b + 1] - starts[b]
            end = -(-n // LANES) * LANES
            ws = WorkingSet(room.K, room.diagonal, room.beta[:end], room.pull, room.low, room.high)
            ws.beta[:] = ws.pull[:end] = ws.low[:end] = ws.high[:end] = 0.0
            for i in range(n):
                row, y = (starts[a] + i, 1.0) if i < first else (starts[b] + i - first, -1.0)
                for j in range(n):
                    ws.K[i, j] = K[row, starts[a] + j if j < first else starts[b] + j - first]
                ws.diagonal[i], ws.pull[i] = ws.K[i, i], y
                ws.low[i], ws.high[i] = min(y * bounds[row], 0.0), max(y * bounds[row], 0.0)
            steps, violation = take_steps(ws, tol, min(STEPS_PER_ROW * n, max_steps))
            outcomes[a, b, STEPS], outcomes[a, b, IS_DONE] = steps, violation <= tol
            outcomes[a, b, INTERCEPT] = intercept_of(ws.beta, ws.pull, ws.low, ws.high)
            for i in range(n):
                other, row = (b, starts[a] + i) if i < first else (a, starts[b] + i - first)
                beta[other, row] = ws.beta[i]
                outcomes[a, b, GAIN] += (ws.beta[i] * ws.pull[i] + abs(ws.beta[i])) / 2
