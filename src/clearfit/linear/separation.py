"""Recognising that an unpenalised logistic fit has no optimum.

If some combination of columns is on the right side for some rows and the wrong side for none, the
loss falls for ever as its coefficients grow. This is separation.

Complete: it is right for every row. A row on the wrong side would cost at least its weight times
ln 2, so a smaller total loss is the proof.

Quasi-complete: it is zero for the other rows, as when a category has only one outcome. The loss
then flattens like e^−t, so each Newton step leaves 1/e of the curvature along it. Near a true
optimum the last step leaves all of it.
"""

import math
from collections.abc import Sequence

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from clearfit.linear.objective import LinearObjective
from clearfit.optim import Point, Result

# Under complete separation, stop once every row's own class has about this much less than 1.
DOUBT = 1e-3
FLAT = 1e-11  # A step that gains more than this share of the loss is too early to judge.
SLOPE_LEFT = 0.1  # A Newton step near a true optimum leaves almost none of its slope.
CURVATURE_LEFT = 0.7
NAMED_SHARE = 0.25  # Of the largest column's part in the separating direction.
MOST_NAMED = 8


class SeparationWarning(ConvergenceWarning):
    """The classes are separated. `columns` holds the indices of the main columns, largest first."""

    def __init__(self, message: str, columns: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.columns = tuple(columns)


def separation_message(names: Sequence[str]) -> str:
    by = f"column {names[0]}" if len(names) == 1 else f"columns, chiefly {', '.join(names)},"
    return (
        f"Separation: {'' if len(names) == 1 else 'a combination of '}{by} predicts the class of "
        "some or all rows without error, so the unpenalised fit has no optimum. Those coefficients "
        "would grow without end, and their size means nothing."
    )


def separation_warning(columns: Sequence[int], names: Sequence[str] | None) -> SeparationWarning:
    named = [str(j) if names is None else repr(names[j]) for j in columns]
    remedies = (
        "Use a penalty (a finite C), drop a column that gives the answer away, "
        "or merge categories that have only one outcome."
    )
    return SeparationWarning(f"{separation_message(named)} {remedies}", columns)


def least_loss_with_an_error(objective: LinearObjective, weight: np.ndarray | None) -> float:
    """Zero for a penalised objective, which always has an optimum."""
    if objective.l2:
        return 0.0
    lightest = 1.0 if weight is None else weight.min(where=weight > 0, initial=np.inf)
    return math.log(2) * lightest / objective.total_weight


def separating_columns(objective: LinearObjective, result: Result, least_loss: float) -> list[int]:
    """The columns behind a separation, or none if the fit has an optimum."""
    if objective.l2:
        return []
    if result.point.value < least_loss:
        direction = result.point.x
    elif _is_running_off(objective, result.previous, result.point):
        direction = result.point.x - result.previous.x
    else:
        return []
    at_zero = objective(np.zeros(objective.size)).curvature
    assert at_zero is not None
    spread = np.sqrt(at_zero.reshape(objective.shape)[:-1, 0])
    parts = np.abs(objective.coefficients(direction)[0]).max(axis=0) * spread
    largest = np.argsort(-parts, kind="stable")[:MOST_NAMED]
    return largest[parts[largest] >= NAMED_SHARE * parts.max()].tolist()


def _is_running_off(objective: LinearObjective, before: Point, after: Point) -> bool:
    step = after.x - before.x
    slope = before.gradient.dot(step)
    if not (-FLAT * before.value < slope < 0 and after.gradient.dot(step) < SLOPE_LEFT * slope):
        return False
    was, now = (step.dot(objective.hessian_product(point)(step)) for point in (before, after))
    return now < CURVATURE_LEFT * was
