"""Fits on repeated draws of the sine, and their errors.

An overfitted polynomial's error varies by powers of ten from draw to draw, so errors are averaged
and compared as logarithms.
"""

from typing import Any, NamedTuple

import numpy as np

from clearfit import PolynomialRegression
from clearfit.datasets import Dataset, noisy_sine
from clearfit.labs.evidence import Estimate, Verdict, compare
from clearfit.labs.polyfit.settings import Settings
from clearfit.labs.session import Lab

CUBIC = 3  # The least degree that can rise, fall and rise again, as the sine does.
TEST_ROWS = 500
LEAST_ERROR = 1e-16  # A curve through every row has none, and no logarithm.
NEGLIGIBLE = np.log(1.02)


class SineDraw(NamedTuple):
    train: Dataset
    test: Dataset

    def fit(self, degree: int, penalty: float = 0.0) -> PolynomialRegression:
        return PolynomialRegression(degree, penalty).fit(self.train.X, self.train.y)

    def errors(self, model: Any) -> list[float]:
        """The root mean squared error on the training rows, then on the test rows."""
        return [np.sqrt(np.mean((model.predict(each.X) - each.y) ** 2)) for each in self]


class Errors(NamedTuple):
    """Natural logarithms, with one row for each draw."""

    train: np.ndarray
    test: np.ndarray


class Ratio(NamedTuple):
    factor: float
    verdict: Verdict


def sine_draws(lab: Lab[Settings], rows: int) -> list[SineDraw]:
    """The same draws whenever `rows` is the same, so that the experiments can be compared."""
    random = lab.random(f"{rows} rows")

    def sample(size: int) -> Dataset:
        return noisy_sine(size, noise=lab.settings.noise, random_state=random)

    return [SineDraw(sample(rows), sample(TEST_ROWS)) for _ in range(lab.settings.draws)]


def log_errors(draws: list[SineDraw], degree: int, penalty: float = 0.0) -> Errors:
    errors = [each.errors(each.fit(degree, penalty)) for each in draws]
    return Errors(*np.log(np.maximum(errors, LEAST_ERROR)).T)


def typical(logs: np.ndarray) -> Estimate:
    """The geometric mean, and its interval."""
    mean = Estimate.of(logs)
    return Estimate(*np.exp([mean.mean, mean.low, mean.high]).tolist())


def ratio(first: np.ndarray, second: np.ndarray) -> Ratio:
    comparison = compare(first, second, NEGLIGIBLE)
    return Ratio(float(np.exp(comparison.difference.mean)), comparison.verdict)
