"""Scores over repeated draws: their mean, and its 95% interval from Student's t."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from clearfit.errors import UserError
from clearfit.plot.inputs import numbers


class Mean(NamedTuple):
    value: np.ndarray
    reach: np.ndarray | None  # Half the interval's width; None for a single draw.


def mean_of(scores: Any, count: int) -> Mean:
    """`scores` is (count,) or (draws, count). A place with a non-finite draw is left blank."""
    draws = np.atleast_2d(numbers(scores, "The scores"))
    if draws.ndim != 2 or draws.shape[1] != count or draws.size == 0:
        raise UserError(
            f"The scores must have the shape ({count},) or (draws, {count}), not {draws.shape}."
        )
    draws, n = np.where(abs(draws) < 1e100, draws, np.nan), len(draws)
    if n == 1:
        return Mean(draws[0], None)
    return Mean(draws.mean(axis=0), stdtrit(n - 1, 0.975) * draws.std(axis=0, ddof=1) / np.sqrt(n))
