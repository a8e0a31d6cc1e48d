"""Repeated draws of classified rows, each with its own test rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from clearfit.datasets import Dataset
from clearfit.labs.session import Lab

TEST_ROWS = 1000


class Draw(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def draws_of(
    lab: Lab[Any],
    purpose: str,
    generate: Callable[..., Dataset],
    rows: int,
    test_rows: int = TEST_ROWS,
    *,
    is_stratified: bool = True,
) -> tuple[list[Draw], float]:
    """Draws that share no row, and the Bayes accuracy.

    They are cut from one long sample, so that the Bayes accuracy is integrated once.
    Stratified, even tiny draws hold every class, but their class shares no longer vary by chance.
    """
    count = lab.settings.draws
    pool = generate(count * (rows + test_rows), random_state=lab.random(purpose))
    X, y = pool.X[: count * rows], pool.y[: count * rows]
    tests = np.split(np.arange(count * rows, len(pool.y)), count)
    folds = StratifiedKFold(count) if is_stratified else KFold(count)
    pairs = zip(folds.split(X, y), tests, strict=True)
    draws = [Draw(X[own], y[own], pool.X[test], pool.y[test]) for (_, own), test in pairs]
    assert pool.bayes_accuracy is not None
    return draws, pool.bayes_accuracy


def accuracy(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    """As `model.score`, whose checks take longer than these small fits."""
    return float(np.mean(model.predict(X) == y))


def held_out_accuracies(models: Sequence[Any], draws: Sequence[Draw]) -> np.ndarray:
    """Of each fitted model, on the test rows of its own draw."""
    return np.array([accuracy(m, d.X_test, d.y_test) for m, d in zip(models, draws, strict=True)])
