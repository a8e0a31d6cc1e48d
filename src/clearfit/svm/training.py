"""From checked rows to an SVC's fitted attributes."""

import time
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit._estimator.fitting import Report
from clearfit.blocks import MemoryBlocks
from clearfit.blocks.centring import dense_if_full, shifted, typical_row
from clearfit.blocks.distinct import distinct_rows
from clearfit.blocks.memory import HANDOFF_WORK
from clearfit.optim import History, Status
from clearfit.svm import dual, pairs
from clearfit.svm.gram import LINEAR, RBF, VALUE_WORK, Given, Gram, Kernel, Linear, gram_of

# If the columns' means vary this many times more than their values, the kernel would be flat.
SWAMPED = 100


class Data(NamedTuple):
    X: Any
    codes: np.ndarray
    weight: np.ndarray  # The sample weights.
    factors: np.ndarray  # C times each class's weight.


class Fit(NamedTuple):
    attributes: dict[str, Any]
    status: Status


def scale_gamma(X: Any, weight: np.ndarray, kind: int) -> float:
    """1 / (d · the variance of all of X's values), each row counted by its weight."""
    if not weight.all():
        X, weight = X[weight > 0], weight[weight > 0]
    shares = weight / weight.sum()
    centre = (
        typical_row(MemoryBlocks(X)) if sparse.issparse(X) else X[shares.argmax()].astype(float)
    )
    offsets = squares = 0.0
    for start in range(
        0, len(shares), rows := max(HANDOFF_WORK * len(shares) // max(X.size, 1), 1)
    ):
        part, some = X[start : start + rows], shares[start : start + rows]
        part = shifted(part, centre) if sparse.issparse(X) else part - centre
        offsets, squares = offsets + some @ part, squares + some @ (part * part)
    within = float(np.maximum(squares - offsets * offsets, 0).sum())
    between = float((centre + offsets).var()) * X.shape[1]
    if not np.isfinite(within + between):
        raise FloatingPointError
    is_swamped = kind == RBF and between > SWAMPED * within > 0
    return 1 / ((within if is_swamped else within + between) or 1.0)


def train(
    model: Any, data: Data, function: Kernel | None, threads: int, report: Report | None
) -> Fit:
    """`function` is None for a kernel of the user's."""
    started, n_classes = time.perf_counter(), len(data.factors)
    used = np.flatnonzero(data.weight * data.factors[data.codes])
    X = data.X if len(used) == len(data.codes) or model.kernel == "precomputed" else data.X[used]
    points = (
        np.arange(len(used)) if function is None else distinct_rows(X, threads).group_of_each_row()
    )
    variables = pairs.Variables.merge(points, data.codes[used], data.weight[used], n_classes)
    bounds = variables.weight * data.factors.repeat(np.diff(variables.starts))
    gram, centre = _gram(model, X, used, function)
    most_rows = dual.most_rows(model.cache_size)
    settings = dual.Settings(
        float(model.tol),
        np.inf if model.max_iter < 0 else model.max_iter,
        most_rows,
        model.shrinking,
        threads,
    )
    with _Listener(report) as listener:
        solver = pairs.Solver(gram, settings, listener.should_stop)

        def solve_pair(first: int, second: int) -> tuple[dual.Solution, tuple[float, float]]:
            at, y = variables.of_pair(first, second)
            problem = (solver, variables.rows[at], y * bounds[at])
            return solver.solve(*problem[1:]), _sigmoid(
                model, problem, variables.weight[at], data.weight[used]
            )

        side_by_side = 1 if report else _side_by_side(variables, gram, settings)
        solutions, sigmoids = zip(
            *pairs.for_each_pair(solve_pair, n_classes, side_by_side), strict=True
        )
    coef = pairs.dual_coefficients(variables, solutions)
    attributes = _support(data, used, variables, coef)
    sign = -1 if n_classes == 2 else 1  # With two classes, a positive score means the second.
    intercept = np.array([each.intercept for each in solutions])
    if isinstance(gram, Linear):
        spans = map(slice, variables.starts, variables.starts[1:])
        weights = pairs.by_pair(
            np.array([coef[:, at] @ gram.left[variables.rows[at]] for at in spans])
        )
        attributes["_coef"], intercept = sign * weights, intercept - weights @ centre
    statuses = [each.status for each in solutions if each.status is not Status.CONVERGED]
    A, B = np.array(sigmoids).T if model.probability else np.empty((2, 0))
    attributes |= {
        "dual_coef_": sign * attributes["dual_coef_"],
        "intercept_": sign * intercept,
        "n_iter_": np.array([each.steps for each in solutions]),
        "history_": _history(solutions, started),
        "converged_": not statuses,
        "fit_status_": int(bool(statuses)),
        "probA_": A,
        "probB_": B,
        "_present": np.diff(variables.starts) > 0,
    }
    return Fit(attributes, statuses[0] if statuses else Status.CONVERGED)


def _gram(model: Any, X: Any, used: np.ndarray, function: Kernel | None) -> tuple[Gram, np.ndarray]:
    """Also the centre that a linear kernel measures from, which changes only the intercept."""
    centre = np.zeros(X.shape[1])
    if model.kernel == "precomputed":
        return Given(lambda j, i: X[np.ix_(used[j], used[i])]), centre
    if function is None:
        return Given(lambda j, i: model.kernel(X[j], X[i])), centre
    X = dense_if_full(X, model.cache_size * 2**20 / 2)
    if function.kind == LINEAR:
        centre = typical_row(MemoryBlocks(X))
        X = shifted(X, centre) if sparse.issparse(X) else X - centre
    return gram_of(function, X, X), centre


def _sigmoid(
    model: Any, problem: Any, weight: np.ndarray, of_rows: np.ndarray
) -> tuple[float, float]:
    if not model.probability:
        return 0.0, 0.0
    from clearfit.svm.calibration import fit_sigmoid

    solver, rows, bounds = problem
    quiet = solver._replace(should_stop=lambda _: solver.should_stop(0.0))
    return fit_sigmoid(quiet, rows, bounds, weight / min(of_rows.mean(), 1.0))


def _side_by_side(variables: pairs.Variables, gram: Gram, settings: dual.Settings) -> int:
    """How many pairs to solve at once: as many as are worth a thread and fit in the memory."""
    n = int(np.sort(np.diff(variables.starts))[-2:].sum())
    size = dual.rows_in_memory(n, gram, settings)
    if n * n * (gram.width + VALUE_WORK) < 8 * HANDOFF_WORK:
        return 1
    return min(settings.threads, max((settings.most_rows // size) ** 2, 1))


def _support(
    data: Data, used: np.ndarray, variables: pairs.Variables, coef: np.ndarray
) -> dict[str, Any]:
    """A variable's β is divided among its rows by their weights."""
    at = np.flatnonzero(coef.any(axis=0)[variables.of_row])
    at = at[data.codes[used[at]].argsort(kind="stable")]
    support, owner = used[at], variables.of_row[at]
    return {
        "support_": support.astype(np.int32),
        "n_support_": np.bincount(data.codes[support], minlength=len(data.factors)).astype(
            np.int32
        ),
        "dual_coef_": coef.take(owner, axis=1) * (data.weight[support] / variables.weight[owner]),
    }


def _history(solutions: Any, started: float) -> History:
    """The dual objectives, summed over the pairs as if they were solved in turn."""
    gains, clocks = np.array([(0.0, started), *(each for one in solutions for each in one.trail)]).T
    return History(0.0 - gains.cumsum(), np.maximum.accumulate(clocks) - started)


class _Listener:
    """Passes progress on, and stops the other threads' pairs once the fit has ended in an error."""

    def __init__(self, report: Report | None) -> None:
        self._report, self._objective, self._is_over = report, 0.0, False

    def __enter__(self) -> "_Listener":
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True

    def should_stop(self, gain: float) -> bool:
        if self._report and not self._is_over:
            self._objective -= gain
            self._is_over = self._report(self._objective, lambda: None)
        return self._is_over
