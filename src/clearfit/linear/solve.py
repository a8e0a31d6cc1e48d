"""From an objective to its minimum: the start, the method and the curvature behind it."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from clearfit.linear import curvature
from clearfit.linear.objective import LinearObjective
from clearfit.optim import LBFGS, Method, Newton, NewtonCG, Point, backtracking, descend, wolfe
from clearfit.optim.driver import ROUNDING_GAP, Callback, Result
from clearfit.optim.preconditioner import Approximation, Preconditioner
from clearfit.optim.problem import curvature_change

SOLVERS = ("auto", "newton", "lbfgs", "newton-cg")

# Costs are in passes over all rows.
NEWTON_COST = 3.0  # Up to here, a fresh exact Hessian at every step is the quickest method.
AFFORDABLE_COST = 60.0  # About what a diagonal preconditioner would waste on raw data.
AFFORDABLE_WORK = 2e8  # Some ten milliseconds, which nobody misses.
MAX_MATRIX_SIDE = 6000  # 290 MB.

SAMPLE_COST = 0.5
LEAST_ROWS_PER_UNKNOWN = 12  # A sample's Hessian is then within a factor of two in every direction.
START_ROWS_PER_UNKNOWN = 40
LEAST_SAMPLE = 4000
FAITHFUL = 3.0  # A sample is dropped if it misjudges a column's curvature by more than this factor.
START_ITERATIONS = 8


class Plan:
    """Chooses the curvature that an objective can afford, and keeps the sample it comes from."""

    def __init__(self, objective: LinearObjective, class_weights: np.ndarray) -> None:
        self.objective = objective
        self._pass = curvature.pass_work(objective)
        self.kind = next((kind for kind in ("exact", "pooled") if self._affords(kind)), "diagonal")
        self._sample: LinearObjective | None = None
        self._class_weights = class_weights

    def prefers_newton(self) -> bool:
        n_rows = self.objective.blocks.n_rows
        return (
            self.kind == "exact"
            and self._sample_rows("exact") == n_rows
            and self._cost("exact", n_rows) <= NEWTON_COST
        )

    def draw_sample(self) -> None:
        objective, weights = self.objective, self._class_weights
        if self.kind != "diagonal":
            rows = self._sample_rows(self.kind)
            if rows < objective.blocks.n_rows:
                # Halfway to equal classes: a rare one tells more per row, but is not everything.
                shares = np.sqrt(weights) / np.sqrt(weights).sum()
                self._sample = objective.on(objective.blocks.sample(rows * shares / weights))

    def sample_optimum(self, x: np.ndarray) -> np.ndarray | None:
        """Where the sample's objective is least, to within its sampling error."""
        sample = self._sample
        if sample is None or self.kind != "exact":
            return None
        if sample.blocks.n_rows < START_ROWS_PER_UNKNOWN * sample.size:
            return None
        point, enough = sample(x), 0.5 * sample.size / sample.blocks.n_rows
        newton = _newton(sample)
        for _ in range(START_ITERATIONS if is_finite(point) else 0):
            step, gap = newton(point)
            if gap <= enough * point.value:
                return point.x + step
            point = backtracking(sample, point, step) or point
        return point.x

    def approximate(self, point: Point) -> Approximation:
        objective = self.objective
        if self.kind == "diagonal":
            return Approximation(curvature.diagonal_inverse(objective, point), 1.0)
        if self._sample is not None:
            if curvature_change(self._sample(point.x).curvature, point.curvature) > FAITHFUL:
                self._sample = None
        invert = curvature.exact_inverse if self.kind == "exact" else curvature.pooled_inverse
        cost = self._cost(self.kind, (self._sample or objective).blocks.n_rows)
        return Approximation(invert(objective, point, self._sample), cost)

    def _affords(self, kind: str) -> bool:
        width, n_scores = self.objective.shape
        if (width if kind == "pooled" else width * n_scores) > MAX_MATRIX_SIDE:
            return False
        cost = self._cost(kind, self._sample_rows(kind))
        return cost <= AFFORDABLE_COST or cost * self._pass <= AFFORDABLE_WORK

    def _cost(self, kind: str, rows: float) -> float:
        return curvature.hessian_work(self.objective, kind == "pooled", rows) / self._pass

    def _sample_rows(self, kind: str) -> int:
        """All rows, if a sample would be more than a quarter of them."""
        n_rows = self.objective.blocks.n_rows
        unknowns = self.objective.size if kind == "exact" else self.objective.shape[0]
        rows = n_rows * min(SAMPLE_COST / self._cost(kind, n_rows), 1 / 16)
        rows = max(rows, LEAST_ROWS_PER_UNKNOWN * unknowns, LEAST_SAMPLE)
        return int(rows) if rows <= n_rows / 4 else n_rows


def methods(plan: Plan, solver: str, tol: float, precondition: bool) -> list[Method]:
    objective = plan.objective
    shared = Preconditioner(plan.approximate)
    newton_cg = NewtonCG(objective.hessian_product, shared)
    own = shared if precondition else None
    if solver == "newton":
        first = Method(_newton(objective), backtracking, tol)
    elif solver == "newton-cg":
        first = Method(NewtonCG(objective.hessian_product, own), backtracking, tol)
    else:
        trusted = precondition and plan.kind == "exact"
        first = Method(LBFGS(own), wolfe, tol, None if trusted else newton_cg)
    if objective.l2 or not tol or not precondition:
        return [first]
    last = _newton(objective) if plan.kind == "exact" or solver == "newton" else newton_cg
    return [first, Method(last, backtracking, min(tol, ROUNDING_GAP))]


def _newton(objective: LinearObjective) -> Newton:
    return Newton(lambda point: curvature.exact_inverse(objective, point))


def is_finite(point: Point) -> bool:
    return math.isfinite(point.value + point.curvature.sum())


class Settings(NamedTuple):
    solver: str
    tol: float
    max_iter: int
    precondition: bool


class Start(NamedTuple):
    """The best model that ignores X, its value, and the user's own start if there is one."""

    null: np.ndarray
    null_value: float
    warm: np.ndarray | None


def minimise(
    objective: LinearObjective,
    class_weights: np.ndarray,
    start: Start,
    settings: Settings,
    callback: Callback | None,
    started: float,
) -> Result:
    """Raises FloatingPointError if the data give NaN or infinity."""
    plan, solver = Plan(objective, class_weights), settings.solver
    if solver == "auto":
        solver = "lbfgs" if plan.kind == "exact" else "newton-cg"
        solver = "newton" if plan.prefers_newton() else solver
    if settings.precondition and settings.max_iter:
        plan.draw_sample()
        point = _first_point(plan, start)
    else:
        point = objective(np.zeros(objective.size) if start.warm is None else start.warm)
    if not is_finite(point):
        raise FloatingPointError
    chain = methods(plan, solver, settings.tol, settings.precondition)
    return descend(objective, point, chain, settings.max_iter, callback, started)


def _first_point(plan: Plan, start: Start) -> Point:
    """A start from other rows, a sample's or an earlier fit's, is kept only if it beats the null."""
    guess = plan.sample_optimum(start.null) if start.warm is None else start.warm
    if guess is not None and (point := plan.objective(guess)).value <= start.null_value:
        return point
    return plan.objective(start.null)
