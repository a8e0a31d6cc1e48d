"""The data and the fits that several of the experiments share."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from clearfit import LogisticRegression
from clearfit.datasets import Dataset
from clearfit.labs.session import Lab
from clearfit.report.document import Inline, Section

HOURS = np.arange(1.0, 9.0)
PASSED = (HOURS >= 6).astype(int)
TEST_ROWS = 1000


class Finding(NamedTuple):
    section: Section
    conclusion: Inline


class Draw(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def draws_of(
    lab: Lab[Any], purpose: str, generate: Callable[..., Dataset], rows: int
) -> tuple[list[Draw], float]:
    """Draws that share no row and each hold every class, and the Bayes accuracy."""
    count = lab.settings.draws
    pool = generate(count * (rows + TEST_ROWS), random_state=lab.random(purpose))
    X, y = pool.X[: count * rows], pool.y[: count * rows]
    tests = np.split(np.arange(count * rows, len(pool.y)), count)
    pairs = zip(StratifiedKFold(count).split(X, y), tests, strict=True)
    draws = [Draw(X[own], y[own], pool.X[test], pool.y[test]) for (_, own), test in pairs]
    assert pool.bayes_accuracy is not None
    return draws, pool.bayes_accuracy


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


def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """As `model.score`, whose checks take longer than these small fits."""
    return float(np.mean(model.predict(X) == y))


def rises(loss: np.ndarray) -> int:
    """The number of steps that raised the loss by more than rounding."""
    return int(np.sum(np.diff(loss) > 1e-12))
