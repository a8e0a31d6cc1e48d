"""Seeded folds, for judging a model and, within its training rows, for tuning it."""

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from clearfit.workflow.options import SEED

Split = tuple[np.ndarray, np.ndarray]  # Training rows, then held-out rows.

OUTER_FOLDS = 5
_FEWEST_ROWS = 3  # Two to draw a line through, and one to hold out.


def make_splits(y: np.ndarray, most: int, regression: bool) -> list[Split]:
    """Up to `most` folds, or none if the rows are too few."""
    if not regression:
        return _stratified(y, most)
    if len(y) < _FEWEST_ROWS:
        return []
    return list(KFold(min(most, len(y)), shuffle=True, random_state=SEED).split(y))


def _stratified(y: np.ndarray, most: int) -> list[Split]:
    """As many folds as the rarest class can fill. A class of one row is never held out."""
    counts = np.bincount(y)
    if (counts > 1).sum() < 2:
        return []
    lone_rows, rows = np.flatnonzero(counts[y] == 1), np.flatnonzero(counts[y] > 1)
    folds = min(most, int(counts[counts > 1].min()))
    splitter = StratifiedKFold(folds, shuffle=True, random_state=SEED)
    return [
        (np.concatenate([rows[seen], lone_rows]), rows[held])
        for seen, held in splitter.split(rows, y[rows])
    ]
