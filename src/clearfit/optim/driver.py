"""The loop that every method runs: x ← x + t·d, until the gap is small.

A direction d that solves Hd = −g, even roughly, predicts the gap to the optimum:

    f(x) − min f ≈ −½ gᵀd

The driver stops when that is at most tol·|f|. Unlike the size of the gradient, the gap is the
same in any units. It rests on a quadratic model, so it counts only if the curvature held steady
over the last step; otherwise one far outlier, whose curvature hides all other rows until it has
faded, would stop a fit early.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from clearfit.optim.problem import Direction, Objective, Point, Proposal, StepRule
from clearfit.optim.result import Result, Status
from clearfit.optim.trail import ROUNDING_GAP, Trail

Callback = Callable[[Point], bool | None]  # Sees each new point; returns True to stop.


class Method(NamedTuple):
    direction: Direction
    step_rule: StepRule
    tol: float = 1e-8
    # A dearer estimate of the gap, asked for when the direction is not sure of its own.
    confirm: Direction | None = None
    # False if the step rule may raise f, or leave it be, while far from the optimum.
    monotone: bool = True


def descend(
    objective: Objective,
    start: Point,
    methods: Sequence[Method],
    max_iter: int = 1000,
    callback: Callback | None = None,
    started: float | None = None,
    *,
    floor: float = 0.0,
    record_path: bool = False,
) -> Result:
    """Run each method until it converges, the next from where the last ended.

    The first method's tolerance is the one that must be met. Later ones go as far towards theirs
    as rounding allows. Where the minimum may be zero, give a `floor` for the |f| in the rule. The
    history's seconds count from `started`, a `time.perf_counter` value.
    """
    trail = Trail(start, started, record_path)
    status = Status.CONVERGED
    for method in methods:
        status = _iterate(objective, method, trail, _GapGauge(method, floor), max_iter, callback)
        if status is Status.STALLED and trail.gap <= max(methods[0].tol, ROUNDING_GAP):
            status = Status.CONVERGED
        if status not in (Status.CONVERGED, Status.STALLED):
            break
    return Result(trail.point, trail.previous, status, trail.history())


class _GapGauge:
    """Scales a direction's estimates of the gap by how far they fell short when last checked."""

    def __init__(self, method: Method, floor: float) -> None:
        self._method, self._floor, self._shortfall = method, floor, 1.0

    def relative(self, point: Point, proposal: Proposal, last_word: bool = False) -> float:
        confirm, gap = self._method.confirm, proposal.gap
        size = max(abs(point.value), self._floor) or 1.0
        if confirm is None or proposal.sure:
            return gap / size
        if gap * self._shortfall > self._method.tol * size and not last_word:
            return gap * self._shortfall / size
        confirmed = confirm(point).gap
        if gap > 0:
            self._shortfall = max(confirmed / gap, 1.0)
        return confirmed / size


def _iterate(
    objective: Objective,
    method: Method,
    trail: Trail,
    gauge: _GapGauge,
    max_iter: int,
    callback: Callback | None,
) -> Status:
    trail.idle = 0
    while True:
        proposal = method.direction(trail.point)
        trail.gap = gauge.relative(trail.point, proposal)
        close = trail.gap <= method.tol and method.tol > 0
        spent = trail.n_iter >= max_iter
        if close and (spent or not method.direction.takes_last_step) and trail.trusts_gap():
            return Status.CONVERGED
        if spent:
            return Status.MAX_ITER
        point = method.step_rule(objective, trail.point, proposal.step)
        if point is None or (method.monotone and method.tol > 0 and trail.is_idle()):
            trail.gap = gauge.relative(trail.point, proposal, last_word=True)
            return Status.STALLED
        if not (math.isfinite(point.value) and (method.monotone or point.is_finite())):
            return Status.DIVERGED
        trail.extend(point)
        if trail.is_exploding():
            return Status.DIVERGED
        if callback is not None and callback(point):
            return Status.STOPPED
        if close and method.direction.takes_last_step and trail.trusts_gap():
            return Status.CONVERGED
