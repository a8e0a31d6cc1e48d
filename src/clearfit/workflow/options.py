"""What a user may choose about a fit, and the estimator that follows from it."""

import math
from dataclasses import dataclass
from typing import Any

from clearfit.errors import UserError, quoted
from clearfit.linear.logistic import LogisticRegression

_LOGISTIC_NAMES = ("logistic", "logisticregression", "logit")
_PENALTIES = ("l2", "none")


@dataclass(frozen=True)
class FitOptions:
    """Columns are given by name or by a number from 1."""

    target: str | None = None
    positive: str | None = None
    task: str | None = None  # "classification" or "regression"
    model: str = "logistic"
    penalty: str = "l2"
    C: float | None = None
    solver: str = "auto"
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()


def make_estimator(options: FitOptions) -> Any:
    """The unfitted estimator that the options describe."""
    if "".join(filter(str.isalpha, options.model.lower())) not in _LOGISTIC_NAMES:
        raise UserError(f"--model {quoted(options.model)} is not available. Use logistic.")
    penalty = options.penalty.lower()
    if penalty not in _PENALTIES:
        raise UserError(f"--penalty {quoted(penalty)} is not available. Use l2 or none.")
    if options.C is not None and not options.C > 0:
        raise UserError(f"--C must be above 0, not {options.C:g}.")
    if penalty == "none" and options.C not in (None, math.inf):
        raise UserError("--C sets the strength of a penalty. Leave it out with --penalty none.")
    if penalty == "none" or math.inf == options.C:
        return LogisticRegression(penalty=None, solver=options.solver.lower())
    return LogisticRegression(penalty="l2", C=options.C or 1.0, solver=options.solver.lower())
