"""Repeated draws of classified rows, each with its own test rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

from clearfit.datasets import Dataset
from clearfit.labs.session import Lab

TEST_ROWS = 1000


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


def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """As `model.score`, whose checks take longer than these small fits."""
    return float(np.mean(model.predict(X) == y))
