"""The Bayes accuracy E[max_k P(k | x)], which no classifier beats on average."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import ndtr, ndtri, softmax

from clearfit.datasets.modes import Mode

_POINTS_LOG2, _BITS = 16, 30
_NODES = 64
_TAIL = 10  # Standard deviations, past which the normal tail is below rounding.


def of_modes(modes: Sequence[Mode]) -> float:
    """Exact for two Gaussians with one covariance, and otherwise by quasi-Monte Carlo."""
    if len(modes) == 2 and np.array_equal(modes[0].factor, modes[1].factor):
        return _of_shared_covariance(*modes)
    z = _even_normal_points(len(modes[0].mean))
    return float(sum(mode.share * _confidence(modes, mode.rows(z)).mean() for mode in modes))


def of_noisy_total(reach: float, noise: float) -> float:
    """For the sign of t + noise, with t triangular on ±reach.

    The error is 2∫ (reach − t)/reach² · Φ(−t/noise) dt from 0, by Gauss–Legendre quadrature.
    """
    if noise == 0:
        return 1.0
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    end = min(reach, _TAIL * noise)
    t = end * (nodes + 1) / 2
    return float(1 - end * weights @ ((reach - t) / reach**2 * ndtr(-t / noise)))


def _of_shared_covariance(a: Mode, b: Mode) -> float:
    """p·Φ(Δ/2 + ln(p/q)/Δ) + q·Φ(Δ/2 − ln(p/q)/Δ), at Mahalanobis distance Δ."""
    distance = math.hypot(*solve_triangular(a.factor, b.mean - a.mean, lower=True))
    if distance == 0:
        return float(max(a.share, b.share))
    shift = math.log(a.share / b.share) / distance
    return float(a.share * ndtr(distance / 2 + shift) + b.share * ndtr(distance / 2 - shift))


def _even_normal_points(d: int) -> np.ndarray:
    from scipy.stats import qmc  # Slow to import.

    corners = qmc.Sobol(d, bits=_BITS, seed=0).random_base2(_POINTS_LOG2)
    return ndtri(corners + 0.5 ** (_BITS + 1))  # A cell's centre is never 0.


def _confidence(modes: Sequence[Mode], X: np.ndarray) -> np.ndarray:
    """max_k P(k | x). It is continuous, so its mean settles sooner than a count of hits."""
    responsibilities = softmax([_log_joint(mode, X) for mode in modes], axis=0)
    labels = np.array([mode.label for mode in modes])
    return np.max([responsibilities[labels == k].sum(axis=0) for k in np.unique(labels)], axis=0)


def _log_joint(mode: Mode, X: np.ndarray) -> np.ndarray:
    """ln(share · density), less a constant that all modes have in common."""
    z = solve_triangular(mode.factor, (X - mode.mean).T, lower=True)
    return np.log(mode.share) - np.log(mode.factor.diagonal()).sum() - (z * z).sum(axis=0) / 2
