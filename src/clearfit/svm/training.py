"""From checked rows to an SVC's fitted attributes."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit._estimator.fitting import Report
from clearfit.blocks.centring import dense_if_full, shifted
from clearfit.blocks.distinct import distinct_rows
from clearfit.blocks.memory import HANDOFF_WORK
from clearfit.optim import History, Status
from clearfit.svm import dual, pairs, scales
from clearfit.svm.gram import (
    KINDS,
    LINEAR,
    VALUE_WORK,
    Given,
    Gram,
    Kernel,
    centre_for,
    gram_of,
    tile_rows_for,
)


class Data(NamedTuple):
    X: Any
    codes: np.ndarray
    weight: np.ndarray  # The sample weights.
    factors: np.ndarray  # C times each class's weight.


class Problem(NamedTuple):
    """The Gram matrix has a row for each variable."""

    variables: pairs.Variables
    bounds: np.ndarray
    copies: (
        np.ndarray | None
    )  # How many rows each variable stands for, if probabilities are wanted.
    settings: dual.Settings


class Answer(NamedTuple):
    solutions: Sequence[dual.Solution]
    sigmoids: Sequence[tuple[float, float]]

    @property
    def status(self) -> Status:
        unfinished = (each.status for each in self.solutions if each.status is not Status.CONVERGED)
        return next(unfinished, Status.CONVERGED)


def train(
    model: Any, data: Data, threads: int, report: Report | None
) -> tuple[dict[str, Any], Status]:
    started, is_built_in = (
        time.perf_counter(),
        isinstance(model.kernel, str) and model.kernel in KINDS,
    )
    used = np.flatnonzero(data.weight * data.factors[data.codes])
    points = (
        distinct_rows(data.X, threads).group_of_each_row()
        if is_built_in
        else np.arange(len(data.codes))
    )
    variables = pairs.Variables.merge(used, points, data.codes, data.weight, len(data.factors))
    problem, gamma = _problem(model, data, variables, threads), 0.0
    tile_rows, linear = tile_rows_for(model.cache_size), dict[str, np.ndarray]()
    if is_built_in:
        X = dense_if_full(
            data.X[variables.rows].astype(np.float64, copy=False), model.cache_size * 2**19
        )
        gamma = scales.gamma_for(model, X, variables.weight)
        function = Kernel(KINDS[model.kernel], gamma, float(model.coef0), int(model.degree))
        centre = centre_for(function, X)
        X = shifted(X, centre) if sparse.issparse(X) else np.subtract(X, centre, out=X)
        answer = _solve(problem, gram_of(function, X, X, tile_rows), report)
        if function.kind == LINEAR:
            answer, linear = _linear(problem, answer, function, X, centre, tile_rows, report)
    else:
        answer = _solve(problem, _given(model.kernel, data.X, variables.rows, tile_rows), report)
    attributes = _support(
        data, used, variables, pairs.dual_coefficients(variables, answer.solutions)
    )
    attributes |= {"intercept_": np.array([each.intercept for each in answer.solutions])} | linear
    if len(data.factors) == 2:  # Then a positive score means the second class.
        attributes |= {name: -attributes[name] for name in ("dual_coef_", "intercept_", *linear)}
    A, B = np.array(answer.sigmoids).T if model.probability else np.empty((2, 0))
    return attributes | {
        "gamma_": gamma,
        "n_iter_": np.array([each.steps for each in answer.solutions]),
        "history_": _history(answer.solutions, started),
        "converged_": answer.status is Status.CONVERGED,
        "fit_status_": int(answer.status is not Status.CONVERGED),
        "probA_": A,
        "probB_": B,
        "_present": np.diff(variables.starts) > 0,
    }, answer.status


def _problem(model: Any, data: Data, variables: pairs.Variables, threads: int) -> Problem:
    max_steps = np.inf if model.max_iter < 0 else model.max_iter
    most_rows = dual.most_rows(model.cache_size)
    settings = dual.Settings(float(model.tol), max_steps, most_rows, model.shrinking, threads)
    bounds, copies = variables.weight * data.factors.repeat(np.diff(variables.starts)), None
    if model.probability:
        copies = variables.weight / min(variables.weight.sum() / len(variables.of_row), 1.0)
    return Problem(variables, bounds, copies, settings)


def _given(kernel: Any, X: Any, rows: np.ndarray, tile_rows: int) -> Gram:
    if callable(kernel):
        return Given(lambda j, i: kernel(X[rows[j]], X[rows[i]]), tile_rows)
    return Given(lambda j, i: X[np.ix_(rows[j], rows[i])], tile_rows)


def _solve(problem: Problem, gram: Gram, report: Report | None) -> Answer:
    variables, listener = problem.variables, _Listener(report)
    solver = pairs.Solver(gram, problem.settings, listener.should_stop)

    def solve_pair(first: int, second: int) -> tuple[dual.Solution, tuple[float, float]]:
        at, y = variables.of_pair(first, second)
        solution = solver.solve(at, y * problem.bounds[at])
        if problem.copies is None:
            return solution, (0.0, 0.0)
        from clearfit.svm.calibration import fit_sigmoid

        for_folds = solver._replace(should_stop=lambda _: listener.should_stop(0.0))
        return solution, fit_sigmoid(for_folds, at, y * problem.bounds[at], problem.copies[at])

    try:
        threads = 1 if report else _side_by_side(variables, gram, problem.settings)
        answers = pairs.for_each_pair(solve_pair, len(variables.starts) - 1, threads)
        return Answer(*zip(*answers, strict=True))
    finally:
        listener.is_over = True  # After Ctrl-C or an error, the other threads' pairs stop too.


def _linear(
    problem: Problem,
    answer: Answer,
    function: Kernel,
    X: Any,
    centre: np.ndarray,
    tile_rows: int,
    report: Report | None,
) -> tuple[Answer, dict[str, np.ndarray]]:
    """The weights in the user's units. If a huge column stalled the fit, it is first shrunk."""
    factors, starts = np.ones(len(centre)), problem.variables.starts
    if answer.status is Status.STALLED:
        factors = scales.shrinking_factors(X, problem.bounds)
        X = X @ sparse.diags_array(factors).tocsr() if sparse.issparse(X) else X * factors
        answer = _solve(problem, gram_of(function, X, X, tile_rows), report)
    coef = pairs.dual_coefficients(problem.variables, answer.solutions)
    by_class = [coef[:, at] @ X[at] for at in map(slice, starts, starts[1:])]
    weights = pairs.by_pair(np.array(by_class)) * factors
    intercept = np.array([each.intercept for each in answer.solutions]) - weights @ centre
    return answer, {"_coef": weights, "intercept_": intercept}


def _side_by_side(variables: pairs.Variables, gram: Gram, settings: dual.Settings) -> int:
    """How many pairs to solve at once: as many as are worth a thread and fit in the memory."""
    n = int(np.sort(np.diff(variables.starts))[-2:].sum())
    if n * n * (gram.width + VALUE_WORK) < 8 * HANDOFF_WORK:
        return 1
    return min(settings.threads, max(settings.most_rows**2 // n**2, 1))


def _support(
    data: Data, used: np.ndarray, variables: pairs.Variables, coef: np.ndarray
) -> dict[str, Any]:
    """A variable's β is divided among its rows by their weights."""
    at = np.flatnonzero(np.take(coef.any(axis=0), variables.of_row))
    at = at[data.codes[used[at]].argsort(kind="stable")]
    support, owner = used[at], variables.of_row[at]
    counts = np.bincount(data.codes[support], minlength=len(data.factors))
    return {
        "support_": support.astype(np.int32),
        "n_support_": counts.astype(np.int32),
        "dual_coef_": coef.take(owner, axis=1) * (data.weight[support] / variables.weight[owner]),
    }


def _history(solutions: Sequence[dual.Solution], started: float) -> History:
    """The dual objectives, summed over the pairs as if they were solved in turn."""
    gains, clocks = np.array([(0.0, started), *(each for one in solutions for each in one.trail)]).T
    return History(0.0 - gains.cumsum(), np.maximum.accumulate(clocks) - started)


class _Listener:
    def __init__(self, report: Report | None) -> None:
        self._report, self._objective, self.is_over = report, 0.0, False

    def should_stop(self, gain: float) -> bool:
        if self._report and not self.is_over:
            self._objective -= gain
            self.is_over = self._report(self._objective, lambda: None)
        return self.is_over
