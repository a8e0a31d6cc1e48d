"""Logistic regression, binary and softmax."""

import math
import time
import warnings
from typing import Any, Self

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning

from clearfit._estimator import settings as rules
from clearfit._estimator.class_weights import WeightedLabels, weigh
from clearfit._estimator.fitting import CallbackSupportMixin, Report, fit_method, reporting
from clearfit._estimator.inputs import check_labels, check_weights, check_X, refuse_not_finite
from clearfit._runtime.pool import cores
from clearfit.blocks import MemoryBlocks
from clearfit.linear import separation
from clearfit.linear.losses import LOGISTIC, SOFTMAX
from clearfit.linear.objective import LinearObjective, typical_row
from clearfit.linear.prediction import BEST_CLASS, PROBABILITIES, SCORES, linear_output
from clearfit.linear.solve import SOLVERS, Settings, Start, minimise
from clearfit.optim import Point, Result, Status

_OTHER_SOLVER_NAMES = {
    "newton-cholesky": "newton",
    "liblinear": "auto",
    "sag": "auto",
    "saga": "auto",
}

_RULES = {
    "penalty": rules.one_of("l2", None),
    "C": rules.POSITIVE,
    "l1_ratio": rules.Rule("0, as only the L2 penalty is supported", lambda v: v is None or v == 0),
    "dual": rules.Rule("False; the primal problem has the same solution", lambda v: not v),
    "tol": rules.TOLERANCE,
    "fit_intercept": rules.FLAG,
    "intercept_scaling": rules.number("1, as the intercept is never penalised", lambda v: v == 1),
    "class_weight": rules.CLASS_WEIGHT,
    "random_state": rules.SEED,
    "solver": rules.one_of(*SOLVERS, *_OTHER_SOLVER_NAMES),
    "max_iter": rules.COUNT,
    "verbose": rules.COUNT,
    "warm_start": rules.FLAG,
    "n_jobs": rules.JOBS,
    "precondition": rules.FLAG,
}


class LogisticRegression(CallbackSupportMixin, ClassifierMixin, BaseEstimator):
    """Logistic regression: the minimum of mean cross-entropy + ‖w‖² / (2·C·N).

    N is the summed weight of the rows, and the intercept is not penalised. More than two classes
    give softmax regression. Columns need no scaling.

    Parameters
    ----------
    penalty : "l2" or None
    C : float
        The inverse of the penalty's strength. `np.inf` means no penalty.
    tol : float
        Stop when the estimated gap to the optimum is at most this share of the objective.
        Unpenalised fits then go on to rounding. With 0, only `max_iter` or rounding stops a fit.
    fit_intercept : bool
    class_weight : None, "balanced" or dict
        Multiplies `sample_weight`.
    solver : "auto", "newton", "lbfgs" or "newton-cg"
        All reach the same optimum. "newton-cholesky" means "newton"; "liblinear", "sag" and
        "saga" mean "auto".
    max_iter : int
    verbose : int
        Above 0, print each iteration's loss to standard error.
    warm_start : bool
        Start from the last fit's coefficients.
    n_jobs : int or None
        The number of threads; by default all that are allowed. The result does not depend on it.
    precondition : bool
        False gives the textbook iteration: from zero, on the columns as they are.
    l1_ratio, dual, intercept_scaling, random_state
        As in scikit-learn. The first three take only their defaults, and no solver is random.

    Attributes
    ----------
    classes_ : array of shape (K,)
    coef_ : array of shape (1, d) for two classes, otherwise (K, d)
    intercept_ : array of shape (1,) or (K,)
    converged_ : bool
        False also when the classes are separated, so that there is no optimum.
    n_iter_ : array of shape (1,)
    history_ : clearfit.optim.History
    n_features_in_, feature_names_in_
    """

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-8,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict | str | None = None,
        random_state: Any = None,
        solver: str = "auto",
        max_iter: int = 1000,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        precondition: bool = True,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.precondition = precondition

    @fit_method
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (n, d), dense or sparse, and labels y. A weight of k counts as k copies."""
        started = time.perf_counter()
        rules.check_settings(self, _RULES)
        X = check_X(self, X, fitting=True)
        n_rows = X.shape[0]
        labels = weigh(
            check_labels(self, y, n_rows), check_weights(sample_weight, n_rows), self.class_weight
        )
        with reporting(self, X, y, sample_weight) as report:
            with cores(self.n_jobs) as threads, np.errstate(all="ignore"):
                objective = self._objective(X, labels, threads)
                try:
                    result, separating = self._solve(objective, labels, report, started)
                except FloatingPointError:
                    result = None
            if result is None:
                refuse_not_finite(self, X)
            self.__dict__.update(_model(objective, labels, result.point))
            self.n_iter_ = np.array([result.n_iter], np.int32)
            self.history_ = result.history
            self.converged_ = result.status is Status.CONVERGED and not separating
        self._warn(result, separating)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of the second class (n,), or one score for each class (n, K)."""
        scores = linear_output(self, X, SCORES)
        return scores.ravel() if scores.shape[1] == 1 else scores

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class in `classes_`, (n, K)."""
        return linear_output(self, X, PROBABILITIES)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        z = self.decision_function(X)
        return log_expit(np.column_stack([-z, z])) if z.ndim == 1 else log_softmax(z, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class. A tie goes to the first."""
        best = linear_output(self, X, BEST_CLASS)
        return self.classes_.take(best.ravel().astype(np.intp))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _objective(self, X: Any, labels: WeightedLabels, threads: int) -> LinearObjective:
        loss, n_scores = (
            (LOGISTIC, 1) if len(labels.classes) == 2 else (SOFTMAX, len(labels.classes))
        )
        blocks = MemoryBlocks(X, labels.codes, labels.weight, threads, n_scores)
        centred = self.fit_intercept and self.precondition
        return LinearObjective(
            blocks,
            loss,
            n_scores,
            total_weight=float(labels.totals.sum()),
            l2=0.0 if self.penalty is None else 1 / float(self.C),
            centre=typical_row(blocks) if centred else np.zeros(X.shape[1]),
            fit_intercept=bool(self.fit_intercept),
        )

    def _solve(
        self,
        objective: LinearObjective,
        labels: WeightedLabels,
        report: Report | None,
        started: float,
    ) -> tuple[Result, list[int]]:
        """The result, and the columns that separate the classes if any do."""
        detector = separation.Detector(objective, labels.weight)

        def after_step(point: Point) -> bool:
            if report is not None and report(point.value, lambda: _model(objective, labels, point)):
                return True
            return self.tol > 0 and detector.is_settled(point)

        solver = _OTHER_SOLVER_NAMES.get(self.solver, self.solver)
        settings = Settings(solver, self.tol, self.max_iter, self.precondition)
        start = self._start(objective, labels)
        result = minimise(objective, labels.totals, start, settings, after_step, started)
        return result, detector.columns(result)

    def _start(self, objective: LinearObjective, labels: WeightedLabels) -> Start:
        null, null_value = np.zeros(objective.shape), math.log(len(labels.classes))
        if self.fit_intercept:
            shares = labels.totals / objective.total_weight
            logs = np.log(shares)
            null[-1] = logs if objective.n_scores > 1 else logs[1] - logs[0]
            null_value = -shares.dot(logs)
        if not (self.warm_start and hasattr(self, "coef_")):
            return Start(null.ravel(), null_value, None)
        if np.shape(self.coef_) != null[:-1].T.shape:
            raise ValueError(
                f"warm_start needs the classes and columns of the last fit: coef_ has shape "
                f"{np.shape(self.coef_)}, and these data need {null[:-1].T.shape}."
            )
        return Start(null.ravel(), null_value, objective.parameters(self.coef_, self.intercept_))

    def _warn(self, result: Result, separating: list[int]) -> None:
        if separating:
            names = getattr(self, "feature_names_in_", None)
            warnings.warn(separation.separation_warning(separating, names), stacklevel=5)
        elif result.status in (Status.MAX_ITER, Status.STALLED) and self.tol > 0:
            remedy = "Raise max_iter." if result.status is Status.MAX_ITER else "Raise tol."
            message = (
                f"The fit did not converge in {result.n_iter} iterations: {result.status.value}."
            )
            warnings.warn(f"{message} {remedy}", ConvergenceWarning, stacklevel=5)


def _model(objective: LinearObjective, labels: WeightedLabels, point: Point) -> dict[str, Any]:
    coef, intercept = objective.coefficients(point.x)
    return {"classes_": labels.classes, "coef_": coef, "intercept_": intercept}
