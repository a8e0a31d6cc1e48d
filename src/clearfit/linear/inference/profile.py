"""Penalised likelihood-ratio tests and profile intervals for a Firth fit.

Near separation the likelihood is far from quadratic, and Wald's tests mislead. Instead, hold one
coefficient at b, fit the others again under the whole model's penalty, and measure the loss:

    χ²(b) = 2N·(min F given b − min F)

χ²(0) tests the coefficient. Its interval ends where √χ² reaches the normal quantile. √χ² is nearly
linear in b, so Newton's method finds that place in a few fits.
"""

import math
from dataclasses import replace

import numpy as np
from scipy.linalg import null_space
from scipy.special import ndtri

from clearfit.blocks import Blocks
from clearfit.linear.firth import FirthObjective
from clearfit.linear.inference.design import Design, Span
from clearfit.linear.inference.sums import PROFILE_LEVELS, FitSums
from clearfit.linear.losses import LOGISTIC
from clearfit.linear.objective import LinearObjective
from clearfit.optim import Method, Point, Status, descend, wolfe

MAX_WORK = 4e10  # Multiplications: some tens of seconds.
NULL_PASSES = 8  # A Firth fit's other sums cost this many times those of a plain fit.
PASSES_PER_TERM = 150
PASS_OVERHEAD = 2e5
GAP = 1e-11  # Of each fit, before its last Newton step.
ROOT_ERROR = 1e-4  # In √χ², before the last Newton step, which squares it.
MAX_FITS = 40


def work(n_rows: int, width: int) -> float:
    """The cost of all the profiles, in multiplications."""
    return width * PASSES_PER_TERM * (PASS_OVERHEAD + n_rows * (width + 12) ** 2)


class Profile:
    def __init__(
        self, blocks: Blocks, design: Design, span: Span, count: float, x: np.ndarray
    ) -> None:
        likelihood = LinearObjective(
            blocks, LOGISTIC, 1, count, 0.0, design.centre, design.fit_intercept
        )
        self._firth, self._count = FirthObjective(likelihood, span.basis), count
        self._best = self._firth(np.ascontiguousarray(x))
        self._covariance = self._firth.scoring(self._best, span.basis)  # Times N.
        self._readers = design.uncentred(np.eye(len(x)))  # Row j reads coefficient j off x.

    def distance(self) -> float:
        """From the optimum, in squared standard errors."""
        return self._count * self._best.gradient @ self._covariance(self._best.gradient)

    def added_to(self, sums: FitSums, each_term: bool) -> FitSums:
        sums = replace(sums, firth_ratio=self._ratio(self._without_slopes()))
        if not each_term:
            return sums
        assert sums.identified is not None
        width = len(self._readers)
        ratios, limits = np.full(width, np.nan), np.full((len(PROFILE_LEVELS), 2, width), np.nan)
        for j in np.flatnonzero(sums.identified):
            ratios[j], limits[:, :, j] = self._term(self._readers[j])
        return replace(sums, profile_ratios=ratios, profile_limits=limits)

    def _without_slopes(self) -> Point:
        x, intercept = np.zeros(len(self._readers)), np.eye(len(self._readers))[:, -1:]
        return self._refit(x, intercept[:, : int(self._firth.likelihood.fit_intercept)])

    def _term(self, reader: np.ndarray) -> tuple[float, np.ndarray]:
        """χ²(0), and the limits (levels, 2)."""
        basis = self._firth.basis
        others = basis @ null_space((reader @ basis)[None])
        path = self._covariance(reader)
        error = math.sqrt(reader @ path / self._count)
        path /= reader @ path  # Raises this coefficient by 1, and the others as Wald expects.
        estimate = reader @ self._best.x
        ratio = self._ratio(self._refit(self._best.x - estimate * path, others))
        sides = [sign * self._reaches(sign * error * path, others) for sign in (-1, 1)]
        return ratio, estimate + error * np.transpose(sides)

    def _reaches(self, path: np.ndarray, others: np.ndarray) -> np.ndarray:
        """For each level, the t at which the best point beside x + t·path meets its quantile."""
        reaches = np.full(len(PROFILE_LEVELS), np.nan)
        point, t, root, slope = self._best, 0.0, 0.0, 1.0
        for index, quantile in enumerate(ndtri((1 + np.array(PROFILE_LEVELS)) / 2)):
            low, high = t, math.inf
            for _ in range(MAX_FITS):
                aim = t + (quantile - root) / slope if slope > 0 else math.inf
                if abs(root - quantile) < ROOT_ERROR and slope > 0:
                    reaches[index] = aim
                    break
                if not low < aim < min(high, 2 * low + 2):
                    aim = min((low + high) / 2, 2 * low + 2)
                # The others go on as they have moved so far.
                heading = (point.x - self._best.x) / t if t else path
                point, t = self._refit(self._best.x + aim * heading, others), aim
                root = math.sqrt(self._ratio(point))
                slope = self._count * (point.gradient @ path) / root
                low, high = (t, high) if root < quantile else (low, t)
        return reaches

    def _refit(self, x: np.ndarray, directions: np.ndarray) -> Point:
        """The minimum of F from x along `directions`. Its value is NaN if none was found."""
        point = self._firth(x)
        if not (directions.size and point.is_finite()):
            return point
        result = descend(self._firth, point, [Method(self._firth.newton(directions), wolfe, GAP)])
        converged = result.status is Status.CONVERGED
        return result.point if converged else result.point._replace(value=math.nan)

    def _ratio(self, point: Point) -> float:
        return float(np.maximum(2 * self._count * (point.value - self._best.value), 0))
