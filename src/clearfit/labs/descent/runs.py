"""Textbook descent on the mean squared error, and the curvature that governs it.

With θ = (w, b) and A = [X 1], the loss is ‖Aθ − y‖² / n and its Hessian is 2AᵀA / n.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

from clearfit import LinearRegression
from clearfit.optim import DivergenceError, History


class Run(NamedTuple):
    loss: np.ndarray  # At the start, then after each step or epoch.
    path: np.ndarray  # θ at the same moments.
    is_cut_short: bool  # The loss grew so fast that the run was stopped.

    @property
    def steps(self) -> int:
        return len(self.loss) - 1


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray

    def loss(self, theta: np.ndarray) -> float:
        return float(np.mean((self.X @ theta[:-1] + theta[-1] - self.y) ** 2))

    def least_squares(self) -> np.ndarray:
        model = LinearRegression().fit(self.X, self.y)
        return np.append(model.coef_, model.intercept_)

    def curvatures(self) -> np.ndarray:
        """The Hessian's eigenvalues, least first."""
        A = np.column_stack([self.X, np.ones(len(self.y))])
        return np.linalg.eigvalsh(2 * A.T @ A / len(A))

    def stable_limit(self) -> float:
        return float(2 / self.curvatures()[-1])

    def condition(self) -> float:
        curvatures = self.curvatures()
        return float(curvatures[-1] / curvatures[0])

    def standardised(self) -> "Problem":
        return Problem(StandardScaler().fit_transform(self.X), self.y)

    def in_own_units(self, theta: np.ndarray) -> np.ndarray:
        """A θ of the standardised problem, for the columns as they are."""
        w = theta[:-1] / self.X.std(axis=0)
        return np.append(w, theta[-1] - w @ self.X.mean(axis=0))

    def descend(self, rate: float, steps: int, **options: Any) -> Run:
        """From zero, at a fixed rate. `options` are those of `LinearRegression`."""
        options = {"solver": "gd", "tol": 0, "precondition": False, "record_path": True, **options}
        model = LinearRegression(learning_rate=rate, max_iter=steps, **options)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # The report says how far it got.
            try:
                return _run(model.fit(self.X, self.y).history_, is_cut_short=False)
            except DivergenceError as error:
                return _run(error.history, is_cut_short=True)


def _run(history: History, is_cut_short: bool) -> Run:
    assert history.path is not None
    return Run(history.loss, history.path, is_cut_short)


def on_line(x: np.ndarray, w: float, b: float) -> Problem:
    return Problem(x[:, None], w * x + b)
