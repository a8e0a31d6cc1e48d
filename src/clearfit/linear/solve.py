"""From an objective to its minimum: the start, the method and the curvature behind it."""

from typing import NamedTuple

import numpy as np

from clearfit.linear.objective import LinearObjective
from clearfit.linear.plan import Plan, newton_direction
from clearfit.optim import LBFGS, Method, NewtonCG, Point, descend, wolfe
from clearfit.optim.driver import ROUNDING_GAP, Callback, Result
from clearfit.optim.preconditioner import Preconditioner

SOLVERS = ("auto", "newton", "lbfgs", "newton-cg")
LEAST_CURVATURE = 1e-280


def methods(plan: Plan, solver: str, tol: float, precondition: bool) -> list[Method]:
    objective = plan.objective
    shared = Preconditioner(plan.approximate)
    newton_cg = NewtonCG(objective.hessian_product, shared)
    own = shared if precondition else None
    if solver == "newton":
        first = Method(newton_direction(objective), wolfe, tol)
    elif solver == "newton-cg":
        first = Method(NewtonCG(objective.hessian_product, own, tol), wolfe, tol)
    else:
        first = Method(LBFGS(own), wolfe, tol, confirm=newton_cg)
    if objective.l2 or not tol or not precondition:
        return [first]
    last = newton_direction(objective) if plan.affords_exact or solver == "newton" else newton_cg
    return [first, Method(last, wolfe, min(tol, ROUNDING_GAP))]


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
    plan = Plan(objective)
    solver = plan.best_solver() if settings.solver == "auto" else settings.solver
    if settings.precondition and settings.max_iter:
        plan.draw_sample(class_weights)
        point = _first_point(plan, start)
    else:
        point = objective(np.zeros(objective.size) if start.warm is None else start.warm)
    if not point.is_finite():
        raise FloatingPointError
    assert point.curvature is not None
    if not objective.l2 and point.gradient[point.curvature < LEAST_CURVATURE].any():
        raise ValueError("X has a column so small that its squares vanish. Rescale that column.")
    chain = methods(plan, solver, settings.tol, settings.precondition)
    return descend(objective, point, chain, settings.max_iter, callback, started)


def _first_point(plan: Plan, start: Start) -> Point:
    """A start from a sample or an earlier fit is kept only if it beats the null model."""
    guess = plan.sample_optimum(start.null) if start.warm is None else start.warm
    if guess is not None and (point := plan.objective(guess)).value <= start.null_value:
        return point
    return plan.objective(start.null)
