"""Seeded synthetic data, each set with the best score that its distribution allows."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from clearfit.datasets import bayes
from clearfit.datasets.modes import Mode, checked_shares, factors, numbers
from clearfit.errors import UserError

PASSING_TOTAL, _LOWEST_MARK, _HIGHEST_MARK = 140, 40, 100  # Half of all candidates pass.


@dataclass(frozen=True, eq=False)
class Dataset:
    """Independent rows, and the limit of any model on new ones."""

    X: np.ndarray
    y: np.ndarray
    bayes_accuracy: float | None = None  # For classes.
    noise_floor: float | None = None  # For a quantity: the least mean squared error.


def two_gaussians(
    n_samples: int = 500,
    *,
    means: Any = ((-2, -2), (2, 2)),
    covariances: Any = 3.0,
    shares: Any = None,
    random_state: Any = None,
) -> Dataset:
    """Classes 0 and 1, with means (2, d) and one variance, one matrix, or a matrix each."""
    centres = numbers(means, "means")
    if centres.ndim != 2 or len(centres) != 2:
        raise UserError(f"means must have one row for each of two classes, not {means}.")
    return multimodal_classes(
        n_samples,
        means=centres[:, None],
        covariances=covariances,
        shares=shares,
        random_state=random_state,
    )


def multimodal_classes(
    n_samples: int = 500,
    *,
    means: Any = (((0, 0),), ((-5, 0), (5, 0))),
    covariances: Any = 1.0,
    weights: Any = None,
    shares: Any = None,
    random_state: Any = None,
) -> Dataset:
    """Classes 0, 1, ..., each a mixture of Gaussians.

    `means[k]` is (modes, d) and `weights[k]` divides class k among those modes. `covariances` is
    one variance, one matrix, or a matrix for every mode in the order of `means`.
    """
    random = _start(n_samples, random_state)
    modes = list(_modes(_class_means(means), covariances, weights, shares))
    drawn = random.choice(len(modes), n_samples, p=[mode.share for mode in modes])
    X = random.standard_normal((n_samples, len(modes[0].mean)))
    for at, mode in enumerate(modes):
        X[drawn == at] = mode.rows(X[drawn == at])
    return Dataset(X, np.array([mode.label for mode in modes])[drawn], bayes.of_modes(modes))


def noisy_sine(n_samples: int = 30, *, noise: float = 0.2, random_state: Any = None) -> Dataset:
    """y = sin(2πx) plus normal noise of this standard deviation, with x uniform from 0 to 1."""
    random = _start(n_samples, random_state, noise)
    x = random.uniform(size=n_samples)
    y = np.sin(2 * np.pi * x) + noise * random.standard_normal(n_samples)
    return Dataset(x[:, None], y, noise_floor=float(noise) ** 2)


def exam_marks(n_samples: int = 100, *, noise: float = 0.0, random_state: Any = None) -> Dataset:
    """Two marks, uniform from 40 to 100. y is 1 if their total plus normal noise is above 140."""
    random = _start(n_samples, random_state, noise)
    X = random.uniform(_LOWEST_MARK, _HIGHEST_MARK, (n_samples, 2))
    passed = X.sum(axis=1) + noise * random.standard_normal(n_samples) > PASSING_TOTAL
    return Dataset(X, passed.astype(int), bayes.of_noisy_total(_HIGHEST_MARK - _LOWEST_MARK, noise))


def _start(n_samples: Any, random_state: Any, noise: Any = 0.0) -> Any:
    """Check the common arguments, and return the source of random numbers."""
    if not (isinstance(n_samples, Integral) and int(n_samples) >= 1):
        raise UserError(f"n_samples must be a whole number from 1, not {n_samples!r}.")
    if not (isinstance(noise, Real) and 0 <= float(noise) < math.inf):
        raise UserError(f"noise is a standard deviation, finite and from 0, not {noise!r}.")
    is_generator = isinstance(random_state, np.random.Generator)
    return random_state if is_generator else check_random_state(random_state)


def _class_means(means: Any) -> list[np.ndarray]:
    classes = [numbers(each, "means") for each in means] if np.iterable(means) else []
    if len(classes) < 2 or any(
        each.ndim != 2 or not each.size or each.shape[1] != classes[0].shape[1] for each in classes
    ):
        raise UserError("means must hold two or more classes, each a list of points of one length.")
    return classes


def _modes(
    means: Sequence[np.ndarray], covariances: Any, weights: Any, shares: Any
) -> Iterator[Mode]:
    weights = [None] * len(means) if weights is None else weights
    lists = list(weights) if np.iterable(weights) else []
    if len(lists) != len(means):
        raise UserError(f"weights must hold one list for each of the {len(means)} classes.")
    spreads = iter(factors(covariances, sum(map(len, means)), means[0].shape[1]))
    for label, share in enumerate(checked_shares(shares, len(means), "shares")):
        within = checked_shares(lists[label], len(means[label]), f"weights[{label}]")
        for mean, weight in zip(means[label], within, strict=True):
            yield Mode(label, share * weight, mean, next(spreads))
