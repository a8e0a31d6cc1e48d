"""Logistic regression for a label, and least squares for a quantity."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from clearfit.errors import UserError, counted, listed, quoted
from clearfit.linear.least_squares.estimators import LinearRegression, Ridge
from clearfit.linear.logistic import LogisticRegression
from clearfit.linear.separation import SeparationWarning, separation_message
from clearfit.tables import Column
from clearfit.workflow.families.base import Exhibit, Facts, Family, Fitted
from clearfit.workflow.families.effects import effects_table
from clearfit.workflow.families.penalties import make_penalty
from clearfit.workflow.families.strength import GRID, choose_strength
from clearfit.workflow.options import SEED, FitOptions

if TYPE_CHECKING:
    from clearfit.workflow.fitting import FitResult
    from clearfit.workflow.model import TableModel


class _Regression(Family):
    settings = ("penalty", "C", "l1_ratio", "solver", "degree")
    sets_task = has_coefficients = True

    def __init__(self, options: FitOptions, regression: bool) -> None:
        super().__init__(options, regression)
        self.penalty = make_penalty(options, regression)

    def check_target(self, where: str, target: Column) -> None:
        if self.penalty.name == "firth" and len(target.levels) > 2:
            raise UserError(
                f"{where} has {len(target.levels)} classes, {listed(target.levels)}, and "
                "--penalty firth is for two. Use --penalty l2."
            )

    def fit(self, model: "TableModel", design: Any, y: np.ndarray) -> Fitted:
        tuning = choose_strength(self.penalty, design, y, self.regression)
        return Fitted(self._estimator(tuning.value if tuning else None).fit(design, y), tuning)

    def explain(self, warning: Warning | str, model: "TableModel") -> str:
        if isinstance(warning, SeparationWarning):
            terms = model.terms
            found = separation_message([quoted(terms[column]) for column in warning.columns])
            penalties = "l2 or firth" if len(model.labels) == 2 else "l2"
            return f"{found} Use --penalty {penalties}, or --drop a column that leaks the target."
        if isinstance(warning, ConvergenceWarning):
            remedy = "a stronger penalty" if model.estimator.solver == "auto" else "--solver auto"
            return f"The solver stopped short of the optimum. Try {remedy}."
        return str(warning)

    def doubts(self, result: "FitResult") -> list[str]:
        terms = len(result.model.terms)
        if (rank := getattr(result.model.estimator, "rank_", terms)) == terms:
            return []
        return [
            f"Only {rank:,} of the {terms:,} terms are independent, so other coefficients fit "
            "equally well. --drop a column that repeats others, or use --penalty l2."
        ]

    def summary(self, result: "FitResult") -> dict[str, Any]:
        penalty, tuning = self.penalty, result.tuning
        return {
            "penalty": penalty.name,
            "l1_ratio": penalty.l1_ratio if tuning else None,
            "C": tuning.value if tuning else None,
            "alpha": 1 / tuning.value if tuning and self.regression else None,
            "solver": penalty.solver,
            "zero_terms": self._zero_terms(result.model),
        }

    def facts(self, result: "FitResult") -> Facts:
        terms = counted(len(result.model.terms), "term")
        parts = [f"{self.name} regression", self.penalty.title]
        if self.options.degree > 1:
            parts.append(f"degree {self.options.degree} ({terms})")
        if self.penalty.solver != "auto":
            parts.append(f"solver {self.penalty.solver}")
        yield "Model", ", ".join(parts)
        if tuning := result.tuning:
            alpha = f" (alpha = 1/C = {1 / tuning.value:.4g})" if self.regression else ""
            loss = "squared error" if self.regression else "log loss"
            origin = tuning.origin(loss, "--C", GRID.tolist())
            yield "Strength", f"C = {tuning.value:g}{alpha}, {origin}"
        if (zeros := self._zero_terms(result.model)) is not None:
            yield "Zeros", f"{zeros:,} of {terms}"

    def findings(self, result: "FitResult") -> list[Exhibit]:
        return [effects_table(result, "log odds")]

    def _estimator(self, C: float | None) -> Any:
        """C is None if the penalty has no strength."""
        penalty = self.penalty
        common: dict[str, Any] = {"solver": penalty.solver, "random_state": SEED}
        if self.regression:
            return LinearRegression(**common) if C is None else Ridge(1 / C, **common)
        if C is None:
            return LogisticRegression("firth" if penalty.name == "firth" else None, **common)
        return LogisticRegression(penalty.name, C=C, l1_ratio=penalty.l1_ratio, **common)

    def _zero_terms(self, model: "TableModel") -> int | None:
        """How many terms an L1 penalty took out of every score. None without such a penalty."""
        if not self.penalty.l1_ratio:
            return None
        _, *slopes = model.coefficients().values()
        return sum(not values.any() for values in slopes)


class Logistic(_Regression):
    name, aliases, estimators = "logistic", ("logit",), (LogisticRegression,)


class Linear(_Regression):
    name, tasks, estimators = "linear", ("regression",), (LinearRegression, Ridge)
