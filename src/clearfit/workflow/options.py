"""What a user may choose about a fit, and the estimator that follows from it."""

import math
from dataclasses import dataclass
from typing import Any

from clearfit.errors import UserError, quoted
from clearfit.linear.least_squares.estimators import LinearRegression, Ridge
from clearfit.linear.logistic import LogisticRegression
from clearfit.linear.logistic_model import PEERS_SOLVERS
from clearfit.linear.solve import SOLVERS

SEED = 0
_MODELS = {
    **dict.fromkeys(("logistic", "logisticregression", "logit"), "logistic"),
    **dict.fromkeys(("linear", "linearregression"), "linear"),
    **dict.fromkeys(("naivebayes", "gaussiannb", "nb"), "naive-bayes"),
}
_PENALTIES = ("l2", "l1", "elasticnet", "none", "firth")
_ELASTIC_NET_RATIO = 0.5
_SMALLEST_C = 1e-100  # Its inverse must survive being squared.


@dataclass(frozen=True)
class FitOptions:
    """Columns are given by name or by a number from 1."""

    target: str | None = None
    positive: str | None = None
    task: str | None = None  # "classification" or "regression"
    model: str | None = None
    penalty: str | None = None
    C: float | None = None
    l1_ratio: float | None = None
    solver: str | None = None
    degree: int = 1
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()


@dataclass(frozen=True)
class Recipe:
    """The options that shape the estimator, checked and completed."""

    regression: bool
    penalty: str
    C: float | None  # None if it is to be cross-validated, or if the penalty has no strength.
    l1_ratio: float
    solver: str
    degree: int
    naive_bayes: bool = False

    @property
    def model(self) -> str:
        return "naive-bayes" if self.naive_bayes else "linear" if self.regression else "logistic"

    @property
    def has_strength(self) -> bool:
        return self.penalty not in ("none", "firth")

    def estimator(self, C: float | None) -> Any:
        """An unfitted linear estimator. C is None if the penalty has no strength."""
        common: dict[str, Any] = {"solver": self.solver, "random_state": SEED}
        if self.regression:
            return LinearRegression(**common) if C is None else Ridge(1 / C, **common)
        if C is None:
            return LogisticRegression("firth" if self.penalty == "firth" else None, **common)
        return LogisticRegression(self.penalty, C=C, l1_ratio=self.l1_ratio, **common)


def asked_model(options: FitOptions) -> str | None:
    """The standard name of the model that was asked for, if one was."""
    if options.model is None:
        return None
    if model := _MODELS.get("".join(filter(str.isalpha, options.model.lower()))):
        return model
    known = _choices(tuple(dict.fromkeys(_MODELS.values())))
    raise UserError(f"--model {quoted(options.model)} is not available. Use {known}.")


def make_recipe(options: FitOptions, regression: bool) -> Recipe:
    """Check the options against each other and against the task."""
    if asked_model(options) == "naive-bayes":
        return _naive_bayes_recipe(options)
    penalty = _penalty(options)
    if regression and penalty not in ("l2", "none"):
        raise UserError(
            f"--penalty {penalty} is for labels, and the target is a quantity. "
            "Use l2 or none, or give --task classification."
        )
    C, solver = _strength(options.C, penalty), _solver((options.solver or "auto").lower(), penalty)
    if math.inf == C:
        return Recipe(regression, "none", None, 0.0, solver, options.degree)
    ratio = _ELASTIC_NET_RATIO if penalty == "elasticnet" else float(penalty == "l1")
    ratio = ratio if options.l1_ratio is None else options.l1_ratio
    return Recipe(regression, penalty, C, ratio, solver, options.degree)


def _naive_bayes_recipe(options: FitOptions) -> Recipe:
    linear_only = {
        "--penalty": options.penalty,
        "--C": options.C,
        "--l1-ratio": options.l1_ratio,
        "--solver": options.solver,
        "--degree": None if options.degree == 1 else options.degree,
    }
    for flag, value in linear_only.items():
        if value is not None:
            raise UserError(
                f"{flag} does not apply to naive Bayes. Leave it out, or use --model logistic."
            )
    return Recipe(False, "none", None, 0.0, "auto", 1, naive_bayes=True)


def _penalty(options: FitOptions) -> str:
    implied = "l2" if options.l1_ratio is None else "elasticnet"
    penalty = (options.penalty or implied).lower().replace("-", "")
    if penalty not in _PENALTIES:
        raise UserError(f"--penalty {quoted(penalty)} is unknown. Use {_choices(_PENALTIES)}.")
    if options.l1_ratio is not None and penalty != "elasticnet":
        raise UserError(f"--l1-ratio is for --penalty elasticnet. Leave it out with {penalty}.")
    if options.l1_ratio is not None and not 0 <= options.l1_ratio <= 1:
        raise UserError(f"--l1-ratio must be from 0 to 1, not {options.l1_ratio:g}.")
    return penalty


def _strength(C: float | None, penalty: str) -> float | None:
    if C is not None and not C >= _SMALLEST_C:
        raise UserError(f"--C must be above 0 ({_SMALLEST_C:g} at least), not {C:g}.")
    if C is not None and (penalty == "firth" or (penalty == "none" and math.isfinite(C))):
        raise UserError(f"--penalty {penalty} has no strength for --C to set. Leave --C out.")
    return C


def _solver(name: str, penalty: str) -> str:
    name = "auto" if name in PEERS_SOLVERS else name
    if name not in SOLVERS:
        raise UserError(f"--solver {quoted(name)} is unknown. Use {_choices(SOLVERS)}.")
    if penalty not in ("l2", "none") and name not in ("auto", "newton"):
        raise UserError(f"--penalty {penalty} needs --solver auto or newton, not {name}.")
    return name


def _choices(names: tuple[str, ...]) -> str:
    return f"{', '.join(names[:-1])} or {names[-1]}"
