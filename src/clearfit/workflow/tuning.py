"""Choose a penalty's strength, or a smoothing, by cross-validation within the training rows.

The search walks from a strong penalty to a weak one, a stretch at a time. Weak penalties cost the
most to fit, so it stops once the held-out loss has turned upward or levelled off.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from clearfit.linear.least_squares.cross_validation import choose_alpha
from clearfit.linear.logistic_cv import LogisticRegressionCV
from clearfit.workflow import naive_bayes
from clearfit.workflow.options import Recipe
from clearfit.workflow.splits import Split, make_splits

# For standardised columns: from next to no model to next to no penalty.
GRID = np.array([float(f"{digit}e{power}") for power in range(-4, 5) for digit in (1, 3)][:-1])
_FIRST_STRETCH, _STRETCH = 7, 2  # Up to C = 0.1, and then a factor of ten at a time.
_CLEAR_CHANGE, _NO_CHANGE = 1e-2, 1e-4  # As shares of the loss.
_TOLERANCE = 1e-5  # Of each fit. Ranking the losses needs few digits.
_DEFAULT_C = 1.0
# The more data, the fewer folds it takes to see where the loss is least.
_FOLDS, _FOLDS_IF_LARGE, _LARGE_CELLS = 5, 3, 1_000_000
_ROWS_FOR_ONE_SPLIT = 100_000


@dataclass(frozen=True)
class Tuning:
    """A setting, and where it came from."""

    value: float  # C, or naive Bayes's var_smoothing.
    method: Literal["given", "cross-validation", "too few rows"]
    folds: int | None = None  # 1 if a single fold was held out.
    tried: tuple[float, ...] = ()


def choose_strength(recipe: Recipe, design: Any, y: np.ndarray) -> Tuning | None:
    """The C to fit these rows with, if the penalty has one."""
    if not recipe.has_strength:
        return None
    if recipe.C is not None:
        return Tuning(recipe.C, "given")
    if not (splits := _inner_splits(design, y, recipe.regression)):
        return Tuning(_DEFAULT_C, "too few rows")
    if recipe.regression:
        losses = search(partial(_squared_errors, design, y, splits))
    else:
        losses = search(partial(_log_losses, design, y, splits, recipe.l1_ratio))
    tried = tuple(GRID[: len(losses)].tolist())
    return Tuning(tried[losses.argmin()], "cross-validation", len(splits), tried)


def choose_smoothing(design: Any, y: np.ndarray) -> Tuning:
    """The var_smoothing to fit naive Bayes to these rows with."""
    if not (splits := _inner_splits(design, y, regression=False)):
        return Tuning(naive_bayes.DEFAULT_SMOOTHING, "too few rows")
    tried, scores = naive_bayes.SMOOTHINGS, naive_bayes.brier_scores(design, y, splits)
    return Tuning(tried[scores.argmin()], "cross-validation", len(splits), tried)


def search(losses_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The losses along `GRID`, as far as it is worth following."""
    losses = losses_at(GRID[:_FIRST_STRETCH])
    while len(losses) < len(GRID) and not _is_settled(losses):
        losses = np.append(losses, losses_at(GRID[len(losses) :][:_STRETCH]))
    return losses


def _is_settled(losses: np.ndarray) -> bool:
    is_rising = losses[-1] > (1 + _CLEAR_CHANGE) * losses.min()
    # An L1 path also starts level, while every coefficient is still zero.
    has_fallen = losses[-1] < (1 - _CLEAR_CHANGE) * losses[0]
    is_level = losses[-_STRETCH:].min() > (1 - _NO_CHANGE) * losses[:-_STRETCH].min()
    return bool(is_rising or (has_fallen and is_level))


def _inner_splits(design: Any, y: np.ndarray, regression: bool) -> list[Split]:
    if len(y) >= _ROWS_FOR_ONE_SPLIT and not regression:  # Ridge gets all folds from one pass.
        splits = make_splits(y, _FOLDS, regression)
        return splits[:1] if len(splits) == _FOLDS else splits
    is_large = len(y) * design.shape[1] >= _LARGE_CELLS
    return make_splits(y, _FOLDS_IF_LARGE if is_large else _FOLDS, regression)


def _log_losses(
    design: Any, y: np.ndarray, splits: list[Split], l1_ratio: float, Cs: np.ndarray
) -> np.ndarray:
    path = LogisticRegressionCV(
        Cs=Cs,
        l1_ratios=[l1_ratio],
        cv=splits,
        tol=_TOLERANCE,
        refit=False,
        use_legacy_attributes=False,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Such a fit is scored as it stands.
        return -np.mean(path.fit(design, y).scores_, axis=(0, 1))


def _squared_errors(design: Any, y: np.ndarray, splits: list[Split], Cs: np.ndarray) -> np.ndarray:
    fold_of = np.empty(len(y), np.intp)
    for fold, (_, held) in enumerate(splits):
        fold_of[held] = fold
    return choose_alpha(design, y, fold_of, 1 / Cs).mse
