"""The data and the fits that several of the experiments share."""

from typing import Any

import numpy as np

from clearfit import LogisticRegression

HOURS = np.arange(1.0, 9.0)
PASSED = (HOURS >= 6).astype(int)
NEGLIGIBLE = 0.002  # Of accuracy.


def textbook(
    solver: str, steps: int, rate: float | None = None, **changes: Any
) -> LogisticRegression:
    """The iteration of the method section: from zero, on the columns as they are, unpenalised."""
    model = LogisticRegression(
        C=np.inf, solver=solver, learning_rate=rate, max_iter=steps, tol=0, precondition=False
    )
    return model.set_params(record_path=True, **changes)


def safe_rate(X: np.ndarray, strength: float = 0.0) -> float:
    """1/L, where L bounds the objective's curvature: a rate at which every step goes down."""
    columns = np.column_stack([X, np.ones(len(X))])
    return float(len(X) / (np.linalg.norm(columns, 2) ** 2 / 4 + strength))


def path_of(model: LogisticRegression) -> np.ndarray:
    """The weights and then the intercept, at the start and after each step."""
    assert model.history_.path is not None
    return model.history_.path


def boundary_of(model: LogisticRegression) -> float:
    """Where a model of one feature gives the probability 1/2."""
    return float(-model.intercept_[0] / model.coef_[0, 0])


def output_of(model: Any, x: np.ndarray) -> np.ndarray:
    """Of a model of one feature: the probability of class 1, or the height of a line."""
    X = x[:, None]
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def rises(loss: np.ndarray) -> int:
    """The number of steps that raised the loss by more than rounding."""
    return int(np.sum(np.diff(loss) > 1e-12))
