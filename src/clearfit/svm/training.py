"""From checked rows to an SVC's fitted attributes."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit._estimator.fitting import Report
from clearfit._runtime.pool import stop_if_abandoned
from clearfit.blocks.centring import dense_if_full, shifted
from clearfit.blocks.distinct import distinct_rows
from clearfit.blocks.memory import HANDOFF_WORK
from clearfit.optim import History, Status
from clearfit.svm import calibration, dual, pairs, scales, small
from clearfit.svm.centres import Centres, origin_for
from clearfit.svm.gram import VALUE_WORK, Given, Gram, tile_rows_for
from clearfit.svm.kernels import KINDS, LINEAR, Kernel


class Data(NamedTuple):
    X: Any
    codes: np.ndarray
    weight: np.ndarray  # The sample weights.
    factors: np.ndarray  # C times each class's weight.


class Problem(NamedTuple):
    """The Gram matrix has a row for each variable."""

    variables: pairs.Variables
    bounds: np.ndarray
    copies: np.ndarray | None  # The rows that each variable stands for, if calibrating.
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
    started = time.perf_counter()
    is_built_in = model.kernel in tuple(KINDS)
    used = np.flatnonzero(data.weight * data.factors[data.codes])
    points = np.arange(len(data.codes))
    if is_built_in:
        points = distinct_rows(data.X, threads).group_of_each_row()
    variables = pairs.Variables.merge(used, points, data.codes, data.weight, len(data.factors))
    problem = _problem(model, data, variables, threads)
    answer, own = (_with_built_in if is_built_in else _with_given)(model, data.X, problem, report)
    coef = pairs.dual_coefficients(variables, answer.solutions)
    attributes = _support(data, used, variables, coef) | _outcome(model, answer, started) | own
    attributes["_present"] = np.diff(variables.starts) > 0
    if len(data.factors) == 2:  # Then a positive score means the second class.
        for name in {"dual_coef_", "intercept_", "_coef"} & attributes.keys():
            attributes[name] = -attributes[name]
    return attributes, answer.status


def _outcome(model: Any, answer: Answer, started: float) -> dict[str, Any]:
    A, B = np.array(answer.sigmoids).T if model.probability else np.empty((2, 0))
    return {
        "intercept_": np.array([each.intercept for each in answer.solutions]),
        "n_iter_": np.array([each.steps for each in answer.solutions]),
        "history_": _history(answer.solutions, started),
        "converged_": answer.status is Status.CONVERGED,
        "fit_status_": int(answer.status is not Status.CONVERGED),
        "probA_": A,
        "probB_": B,
    }


def _problem(model: Any, data: Data, variables: pairs.Variables, threads: int) -> Problem:
    max_steps = np.inf if model.max_iter < 0 else model.max_iter
    most_rows = dual.most_rows(model.cache_size)
    settings = dual.Settings(float(model.tol), max_steps, most_rows, model.shrinking, threads)
    bounds, copies = variables.weight * data.factors.repeat(np.diff(variables.starts)), None
    if model.probability:
        copies = variables.weight / min(variables.weight.sum() / len(variables.of_row), 1.0)
    return Problem(variables, bounds, copies, settings)


def _with_given(
    model: Any, X: Any, problem: Problem, report: Report | None
) -> tuple[Answer, dict[str, Any]]:
    def values(j: np.ndarray, i: np.ndarray) -> Any:
        a, b = problem.variables.rows[j], problem.variables.rows[i]
        return model.kernel(X[a], X[b]) if callable(model.kernel) else X[np.ix_(a, b)]

    return _solve(problem, Given(values, tile_rows_for(model.cache_size)), report), {"gamma_": 0.0}


def _with_built_in(
    model: Any, X: Any, problem: Problem, report: Report | None
) -> tuple[Answer, dict[str, Any]]:
    variables, tile_rows = problem.variables, tile_rows_for(model.cache_size)
    X = dense_if_full(X[variables.rows].astype(np.float64, copy=False), model.cache_size * 2**19)
    gamma = scales.gamma_for(model, X, variables.weight)
    function = Kernel(KINDS[model.kernel], gamma, float(model.coef0), int(model.degree))
    if (origin := origin_for(function, X)).any():
        X = shifted(X, origin) if sparse.issparse(X) else np.subtract(X, origin, out=X)
    answer = _solve(problem, Centres(function, X, tile_rows).gram(), report)
    if function.kind != LINEAR:
        return answer, {"gamma_": gamma}
    if answer.status is Status.STALLED:
        smaller = sparse.diags_array(scales.column_factors(X, problem.bounds), format="csr")
        X = X @ smaller
        answer = _solve(problem, Centres(function, X, tile_rows).gram(), report)
        X = X @ smaller  # Once more, for weights in the user's units.
    weights = pairs.pair_matrix(variables, answer.solutions) @ X
    intercept = np.array([each.intercept for each in answer.solutions]) - weights @ origin
    weights = sparse.csr_matrix(weights) if sparse.issparse(weights) else weights
    return answer, {"gamma_": gamma, "_coef": weights, "intercept_": intercept}


def _solve(problem: Problem, gram: Gram, report: Report | None) -> Answer:
    (variables, bounds, copies, settings), listener = problem, _Listener(report)
    solver = pairs.Solver(gram, settings, listener.should_stop)
    for_folds = solver._replace(should_stop=lambda _: listener.should_stop(0.0))
    solved = {} if report else small.solve_pairs(gram, variables.starts, bounds, settings)

    def solve_pair(first: int, second: int) -> tuple[dual.Solution, tuple[float, float]]:
        if (solution := solved.get((first, second))) and copies is None:
            return solution, (0.0, 0.0)
        at, y = variables.of_pair(first, second)
        solution = solution or solver.solve(at, y * bounds[at])
        if copies is None:
            return solution, (0.0, 0.0)
        return solution, calibration.fit_sigmoid(for_folds, at, y * bounds[at], copies[at])

    threads = 1 if report or solved else _side_by_side(variables, gram, settings)
    answers = pairs.for_each_pair(solve_pair, len(variables.starts) - 1, threads)
    return Answer(*zip(*answers, strict=True))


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
    """Reports the objective summed over all pairs, and remembers a request to stop."""

    def __init__(self, report: Report | None) -> None:
        self._report, self._objective, self.is_over = report, 0.0, False

    def should_stop(self, gain: float) -> bool:
        stop_if_abandoned()
        if self._report and not self.is_over:
            self._objective -= gain
            self.is_over = self._report(self._objective, lambda: None)
        return self.is_over
