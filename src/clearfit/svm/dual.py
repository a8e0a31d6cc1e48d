"""The dual of a two-class SVM, solved a working set at a time.

With y = ±1 and β = y·α, it is to minimise ½ βᵀKβ − yᵀβ, where Σβ = 0 and β_i lies between 0 and
y_i·C_i. A row's pull is y_i − (Kβ)_i. The violation is the highest pull of a row that can rise,
less the lowest of one that can fall. As in LIBSVM, the fit ends when that is at most `tol`.

A round takes the worst rows and those that are still moving, solves for them alone, and updates
the other pulls in one pass on every core. Once most rows rest at a bound, the others are solved as
a smaller problem of the same kind (shrinking).
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from clearfit._runtime.simd import LANES, aligned, padded
from clearfit.optim import Status
from clearfit.svm import active_set, smo
from clearfit.svm.gram import Gram

LEAST_WORKING_SET, MOST_WORKING_SET, ROWS_PER_MEMBER = 512, 1024, 12
WHOLE_PER_COLUMN = 12  # The dearer the kernel, the larger a problem is best solved in one piece.
KEPT_SHARE = 0.6  # Of a working set, for the rows that were still free in the last one.
SPREAD_SHARE = 0.7  # Of the remainder.
INNER_SHARE = 0.1  # A part of the problem is solved to this share of the violation.
SHRUNK_SHARE = 0.6
PAIR_STEPS_PER_ROW = 12  # Beyond this many, the active-set method takes over.
BASIS_WORK_PER_VALUE = 300  # Values that it may then read, for each one in K.
BASIS_CALL_STEPS = 32
MOST_PATIENCE = 64
ROUNDS_WORTH_A_WHOLE = 4  # After rounds that cost this many whole matrices, compute that instead.
CALL_WORK = 1 << 26  # Values that a kernel call reads before it lets Ctrl-C through.
IDLE_ROUNDS = 30  # In a row, that gain next to nothing, before rounding is blamed.
IDLE_GAIN = 1e-14
EPSILON = float(np.finfo(np.float64).eps)


class Settings(NamedTuple):
    tol: float
    max_steps: float
    most_rows: int  # In a working set, for the memory allowed.
    shrinking: bool
    threads: int


class Rows(NamedTuple):
    numbers: np.ndarray  # In the Gram matrix.
    beta: np.ndarray
    pull: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def take(self, at: np.ndarray) -> "Rows":
        return Rows(*(each[at] for each in self))

    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """The pulls of the rows that can rise, and of those that can fall; infinite elsewhere."""
        rising = np.where(self.beta < self.high, self.pull, -np.inf)
        return rising, np.where(self.beta > self.low, self.pull, np.inf)

    @property
    def is_free(self) -> np.ndarray:
        return (self.beta > self.low) & (self.beta < self.high)


@dataclass
class Run:
    """One problem's progress."""

    gram: Gram
    settings: Settings
    should_stop: Callable[[float], bool]  # Told the gain of each round.
    objective: float = 0.0
    steps: int = 0
    status: Status | None = None
    idle_rounds: int = 0
    is_stiff: bool = False  # Whether the active-set method has proved the better.
    patience: int = 1
    largest_value: float = 0.0  # Of the kernel.
    trail: list[tuple[float, float]] = field(default_factory=list)  # Gain and clock.


class Solution(NamedTuple):
    beta: np.ndarray
    intercept: float
    status: Status
    steps: int
    trail: list[tuple[float, float]]


def most_rows(megabytes: float) -> int:
    """The largest working set whose K and L fit."""
    return max(math.isqrt(int(min(megabytes, 1e9) * 2**20) // 16) // LANES, 4) * LANES


def rows_in_memory(n: int, gram: Gram, settings: Settings) -> int:
    """The size of a working set for a problem of n rows."""
    if n <= min(max(LEAST_WORKING_SET, WHOLE_PER_COLUMN * gram.width), settings.most_rows):
        return n
    size = min(max(n // ROWS_PER_MEMBER, LEAST_WORKING_SET), MOST_WORKING_SET)
    return min(size, settings.most_rows) // LANES * LANES


def solve(run: Run, numbers: np.ndarray, bounds: np.ndarray) -> Solution:
    """`bounds` is y·C."""
    y, beta = np.sign(bounds), np.zeros(len(bounds))
    rows = Rows(numbers, beta, y.copy(), np.minimum(bounds, 0), np.maximum(bounds, 0))
    _improve(run, rows, run.settings.tol)
    if run.status is None and EPSILON * run.largest_value * abs(beta).sum() > run.settings.tol:
        _refresh(run, rows, y)  # The running pulls may have drifted.
        if _violation(*rows.extremes()) > 2 * run.settings.tol:
            run.status = Status.STALLED
    return Solution(
        beta, smo.intercept_of(*rows[1:]), run.status or Status.CONVERGED, run.steps, run.trail
    )


def _refresh(run: Run, rows: Rows, y: np.ndarray) -> None:
    rows.pull[:] = y - _change_in_scores(run, rows.numbers, rows.beta, rows.numbers)
    run.objective = -float(rows.beta @ (y + rows.pull)) / 2


def _change_in_scores(
    run: Run, moved: np.ndarray, change: np.ndarray, at: np.ndarray
) -> np.ndarray:
    some = change.nonzero()[0]
    return run.gram.sums(change[None, some], moved[some], at, run.settings.threads)[0]


def _violation(rising: np.ndarray, falling: np.ndarray) -> float:
    if math.isnan(violation := rising.max() - falling.min()):
        raise FloatingPointError
    return violation


def _improve(run: Run, rows: Rows, tol: float) -> None:
    n = len(rows.beta)
    if (size := rows_in_memory(n, run.gram, run.settings)) == n:
        _solve_in_memory(run, rows, tol, 0.0)
        return
    chosen, rounds = np.empty(0, np.intp), 0
    while run.status is None:
        rising, falling = rows.extremes()
        if (violation := _violation(rising, falling)) <= tol:
            break
        is_restless = (rising >= falling.min()) | (falling <= rising.max())
        if run.settings.shrinking and np.count_nonzero(is_restless) < SHRUNK_SHARE * n:
            part = rows.take(at := is_restless.nonzero()[0])
            _improve(run, part, max(tol, INNER_SHARE * violation))
        elif (
            n <= run.settings.most_rows
            and rounds * size > ROUNDS_WORTH_A_WHOLE * n
            and not run.is_stiff
        ):
            _solve_in_memory(run, rows, tol, 0.0)
            break
        else:
            at = chosen = _working_set(rows, rising, falling, chosen, size, rounds := rounds + 1)
            _solve_in_memory(run, part := rows.take(at), tol, INNER_SHARE)
        is_other = np.ones(n, np.bool_)
        is_other[at] = False
        others, change = is_other.nonzero()[0], part.beta - rows.beta[at]
        rows.pull[others] -= _change_in_scores(run, part.numbers, change, rows.numbers[others])
        rows.beta[at], rows.pull[at] = part.beta, part.pull


def _working_set(
    rows: Rows, rising: np.ndarray, falling: np.ndarray, last: np.ndarray, size: int, turn: int
) -> np.ndarray:
    """The worst rows, a spread of the other violators, and those of `last` that are still free.

    The worst are much alike, and alone could not offset each other's effect on the rest.
    Kept rows come last, so that the longest-serving are the first to go.
    """
    kept = last[rows.take(last).is_free][: int(KEPT_SHARE * size)]
    level = rows.pull[kept].mean() if len(kept) else (rising.max() + falling.min()) / 2
    rising[kept], falling[kept] = -np.inf, np.inf
    violators = ((rising > level) | (falling < level)).nonzero()[0]
    stride = len(violators) // int(SPREAD_SHARE * (size - len(kept))) + 1
    spread = violators[turn % stride :: stride]
    rising[spread], falling[spread] = -np.inf, np.inf
    half = (size - len(kept) - len(spread)) // 2
    highest = rising.argpartition(-half)[-half:]
    highest = highest[rising[highest] > -np.inf]
    falling[highest] = np.inf
    lowest = falling.argpartition(half)[:half]
    return np.concatenate([highest, lowest[falling[lowest] < np.inf], spread, kept])


def _solve_in_memory(run: Run, rows: Rows, tol: float, share: float) -> None:
    """Until the violation is `tol`; or one round, for `share` of what it was."""
    n, K = len(rows.beta), run.gram.block(rows.numbers, run.settings.threads)
    vectors = aligned(5, padded(n))
    vectors[:, :n] = K.diagonal(), *rows[1:]
    run.largest_value = max(run.largest_value, abs(vectors[0]).max())
    ws = smo.WorkingSet(K, *vectors)
    target = max(tol, share * smo.take_steps(ws, tol, 0)[1]) if share else tol
    while run.status is None:
        violation = _by_pairs(run, ws, target)
        if violation > target and run.status is None:
            run.is_stiff = _by_basis(run, ws, tol)
            run.patience = min(run.patience * (1 if run.is_stiff else 2), MOST_PATIENCE)
        beta, pull = ws.beta[:n], ws.pull[:n]
        gain = float((beta - rows.beta) @ (pull + rows.pull)) / 2
        rows.beta[:], rows.pull[:] = beta, pull
        _end_round(run, gain)
        if violation <= target or share:
            break


def _by_pairs(run: Run, ws: smo.WorkingSet, tol: float) -> float:
    """Return the violation that is left."""
    n = len(ws.beta)
    stop = run.steps + n * (1 if run.is_stiff else PAIR_STEPS_PER_ROW * run.patience)
    while True:
        allowed = int(min(min(stop, run.settings.max_steps) - run.steps, CALL_WORK // n))
        steps, violation = smo.take_steps(ws, tol, allowed)
        run.steps += steps
        if violation > tol and run.steps >= run.settings.max_steps:
            run.status = Status.MAX_ITER
        if run.status or run.steps >= stop or not violation > tol:
            return violation


def _by_basis(run: Run, ws: smo.WorkingSet, tol: float) -> bool:
    """Whether it finished. Each failure doubles both methods' patience, so the better wins."""
    n, size = len(ws.beta), 0
    basis, work = active_set.Basis.empty(n), BASIS_WORK_PER_VALUE * run.patience * n * n
    while work > 0 and run.steps < run.settings.max_steps:
        cost = n * (size + BASIS_CALL_STEPS)
        allowed = int(min(BASIS_CALL_STEPS, run.settings.max_steps - run.steps))
        steps, size = active_set.take_steps(ws, basis, size, tol, allowed)
        run.steps, work = run.steps + steps, work - steps * cost
        if steps < allowed:
            return True
    return False


def _end_round(run: Run, gain: float) -> None:
    if not math.isfinite(gain):
        raise FloatingPointError
    run.objective -= gain
    run.trail.append((gain, time.perf_counter()))
    run.idle_rounds = run.idle_rounds + 1 if gain <= IDLE_GAIN * abs(run.objective) else 0
    if run.should_stop(gain):
        run.status = Status.STOPPED
    elif run.idle_rounds >= IDLE_ROUNDS:
        run.status = Status.STALLED
