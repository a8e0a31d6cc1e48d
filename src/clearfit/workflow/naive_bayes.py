"""Gaussian naive Bayes on a design of standardised numbers and 0/1 terms.

A 0/1 term may be constant within a class, and a rare one has almost no variance at all, so a share
of its own variance is too little to smooth it. Here `var_smoothing` is added as it is to every
variance. For a standardised number, that is the same thing.
"""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np
from scipy import sparse

from clearfit.errors import UserError, counted
from clearfit.naive_bayes.gaussian import GaussianNB
from clearfit.workflow.splits import Split

# From most to least, so that a tie goes to the safer one.
SMOOTHINGS = (10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3, 3e-4, 1e-4)
DEFAULT_SMOOTHING = 0.1
MAX_CELLS = 100_000_000  # Every cell costs work, zero or not.
_CHUNK_CELLS = 2_000_000


def check_size(rows: int, terms: int) -> None:
    """Refuse a design that is too large, before it is built."""
    if rows * terms > MAX_CELLS:
        raise UserError(
            f"{counted(rows, 'row')} of {counted(terms, 'term')} are past naive Bayes's limit of "
            f"{MAX_CELLS:,} cells. --drop a category with many levels, or use --model logistic."
        )


def fit(design: Any, y: np.ndarray, smoothing: float) -> GaussianNB:
    """Fit to classes numbered from 0."""
    estimator, classes = GaussianNB(var_smoothing=0.0), np.arange(y.max() + 1)
    for rows, chunk in _dense_chunks(design):
        estimator.partial_fit(chunk, y[rows], classes)
    return _smoothed(estimator, smoothing)


def probabilities(estimator: GaussianNB, design: Any) -> np.ndarray:
    """(rows, classes)."""
    return np.concatenate([estimator.predict_proba(chunk) for _, chunk in _dense_chunks(design)])


def brier_scores(design: Any, y: np.ndarray, splits: list[Split]) -> np.ndarray:
    """The summed squared error of the held-out probabilities, at each of `SMOOTHINGS`.

    Not log loss, which a few overconfident mistakes would decide.
    """
    scores = np.zeros(len(SMOOTHINGS))
    for seen, held in splits:
        estimator = fit(design[seen], y[seen], 0.0)
        for rows, chunk in _dense_chunks(design[held]):
            actual = y[held[rows], None] == estimator.classes_
            for at, smoothing in enumerate(SMOOTHINGS):
                errors = _smoothed(estimator, smoothing).predict_proba(chunk) - actual
                scores[at] += (errors * errors).sum()
    return scores


def _smoothed(estimator: GaussianNB, smoothing: float) -> GaussianNB:
    result = copy(estimator).set_params(var_smoothing=smoothing)
    result.epsilon_ = np.full_like(estimator.epsilon_, smoothing)
    result.var_ = estimator.var_ - estimator.epsilon_ + smoothing
    return result


def _dense_chunks(design: Any) -> Iterator[tuple[slice, np.ndarray]]:
    size = max(1, _CHUNK_CELLS // design.shape[1])
    for start in range(0, design.shape[0], size):
        rows = slice(start, start + size)
        yield rows, design[rows].toarray() if sparse.issparse(design) else design[rows]
