"""The loop that every deterministic method runs: x ← x + t·d, until the gap is small.

A direction d that solves Hd = −g, even roughly, predicts the gap to the optimum:

    f(x) − min f ≈ −½ gᵀd

The driver stops when that is at most tol·|f|. Unlike the size of the gradient, the gap is the
same in any units. It rests on a quadratic model, so it counts only if the curvature held steady
over the last step; otherwise one far outlier, whose curvature hides all other rows until it has
faded, would stop a fit early.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from clearfit.optim.problem import Direction, Objective, Point, Proposal, StepRule, curvature_change

# A relative gap that a sum of many rounded terms can barely show.
ROUNDING_GAP = 1e-13
STEADY_CURVATURE = 1.05  # The factor by which it may have changed, in any coordinate.
IDLE_STEPS = 4  # So many steps without a new lowest value show that only rounding is left.


class Status(Enum):
    CONVERGED = "the estimated gap to the optimum is within the tolerance"
    MAX_ITER = "the limit on iterations was reached"
    STALLED = "no step lowers the objective any further"
    STOPPED = "a callback asked to stop"


@dataclass(frozen=True, eq=False)
class History:
    """One entry for the start, then one for each iteration."""

    loss: np.ndarray
    seconds: np.ndarray
    grad_norm: np.ndarray


class Method(NamedTuple):
    direction: Direction
    step_rule: StepRule
    tol: float = 1e-8
    # A dearer estimate of the gap, asked for when the direction is not sure of its own.
    confirm: Direction | None = None


class Result(NamedTuple):
    point: Point
    previous: Point
    status: Status
    history: History

    @property
    def n_iter(self) -> int:
        return len(self.history.loss) - 1


Callback = Callable[[Point], bool | None]  # Sees each new point; returns True to stop.


def descend(
    objective: Objective,
    start: Point,
    methods: Sequence[Method],
    max_iter: int = 1000,
    callback: Callback | None = None,
    started: float | None = None,
) -> Result:
    """Run each method until it converges, the next from where the last ended.

    The first method's tolerance is the one that must be met. Later ones go as far towards theirs
    as rounding allows. The history's seconds count from `started`, a `time.perf_counter` value.
    """
    trail = _Trail(start, started)
    status = Status.CONVERGED
    for method in methods:
        status = _iterate(objective, method, trail, max_iter, callback)
        if status is Status.STALLED and trail.gap <= max(methods[0].tol, ROUNDING_GAP):
            status = Status.CONVERGED
        if status not in (Status.CONVERGED, Status.STALLED):
            break
    return Result(trail.point, trail.previous, status, History(*np.array(trail.entries).T.copy()))


class _Trail:
    """The last two points, and the history of all."""

    def __init__(self, start: Point, started: float | None) -> None:
        self._started = time.perf_counter() if started is None else started
        self.entries: list[tuple[float, float, float]] = []
        self.point = start
        self.gap = self._lowest = math.inf  # The gap is the latest estimate, relative to |f|.
        self.idle = 0
        self.extend(start)

    def extend(self, point: Point) -> None:
        self.previous, self.point = self.point, point
        self.idle = 0 if point.value < self._lowest else self.idle + 1
        self._lowest = min(self._lowest, point.value)
        grad_norm = math.sqrt(point.gradient.dot(point.gradient))
        self.entries.append((point.value, time.perf_counter() - self._started, grad_norm))

    def trusts_gap(self) -> bool:
        """Whether the quadratic model behind an estimate of the gap held over the last step."""
        if self.previous is self.point:
            return False
        return (
            self.gap <= ROUNDING_GAP
            or curvature_change(self.previous.curvature, self.point.curvature) <= STEADY_CURVATURE
        )


def _iterate(
    objective: Objective, method: Method, trail: _Trail, max_iter: int, callback: Callback | None
) -> Status:
    gauge, trail.idle = _GapGauge(method), 0
    while True:
        proposal = method.direction(trail.point)
        trail.gap = gauge.relative(trail.point, proposal)
        close = trail.gap <= method.tol and method.tol > 0
        spent = len(trail.entries) > max_iter
        if close and (spent or not method.direction.takes_last_step) and trail.trusts_gap():
            return Status.CONVERGED
        if spent:
            return Status.MAX_ITER
        point = method.step_rule(objective, trail.point, proposal.step)
        if point is None or (trail.idle >= IDLE_STEPS and method.tol > 0):
            return Status.STALLED
        trail.extend(point)
        if callback is not None and callback(point):
            return Status.STOPPED
        if close and trail.trusts_gap():
            return Status.CONVERGED


class _GapGauge:
    """Scales a direction's estimates of the gap by how far they fell short when last checked."""

    def __init__(self, method: Method) -> None:
        self._method, self._shortfall = method, 1.0

    def relative(self, point: Point, proposal: Proposal) -> float:
        confirm, gap, size = self._method.confirm, proposal.gap, abs(point.value) or 1.0
        if confirm is None or proposal.sure:
            return gap / size
        if gap * self._shortfall > self._method.tol * size:
            return gap * self._shortfall / size
        confirmed = confirm(point).gap
        if gap > 0:
            self._shortfall = max(2 * confirmed / gap, 1.0)
        return confirmed / size
