"""Platt's sigmoid p = 1 / (1 + e^−(a·score + b)), by Newton's method on the cross-entropy.

This is logistic regression on one column. It has a kernel of its own because there is one for each
pair of classes, and on small data an estimator's overhead would cost more than the SVM itself.
"""

import math

import numpy as np

from clearfit._runtime.jit import kernel, step

RIDGE = 1e-6  # On a, in units of one row's loss. It settles the slope of scores that are all alike.
GAP = 1e-10  # For each row: the fall in the loss that is left before the last step.
MAX_STEPS, HALVINGS = 100, 40


def sigmoid(
    scores: np.ndarray, is_first: np.ndarray, copies: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    """A and B, such that P(first class) = 1 / (1 + e^(A·score + B)).

    A score stands for `copies` rows, and counts in the loss by its `weight`.
    """
    # The targets stop short of 0 and 1, so that separated scores still give a finite slope.
    n_second, n_first = np.bincount(is_first, copies, 2).tolist()
    targets = np.where(is_first, 1 - 1 / (n_first + 2), 1 / (n_second + 2))
    shares = weight / weight.sum()
    centre, mean = float(shares @ scores), float(shares @ targets)
    if not math.isfinite(centre):
        raise FloatingPointError
    prior = math.log(mean / (1 - mean))
    a, b = _newton(scores - centre, targets, shares, RIDGE / len(scores), prior)
    return (-a, a * centre - b) if a > 0 else (0.0, -prior)  # Else the scores tell nothing.


@kernel
def _newton(
    x: np.ndarray, targets: np.ndarray, shares: np.ndarray, ridge: float, b: float
) -> tuple[float, float]:
    a = 0.0
    loss, step_a, step_b, fall = _newton_step(x, targets, shares, ridge, a, b)
    for _ in range(MAX_STEPS):
        if fall <= GAP:
            return a + step_a, b + step_b
        for _ in range(HALVINGS):
            there = _newton_step(x, targets, shares, ridge, a + step_a, b + step_b)
            if there[0] < loss and there[3] < np.inf:
                break
            step_a, step_b = step_a / 2, step_b / 2
        else:
            break
        a, b = a + step_a, b + step_b
        loss, step_a, step_b, fall = there
    return a, b


@step
def _newton_step(
    x: np.ndarray, targets: np.ndarray, shares: np.ndarray, ridge: float, a: float, b: float
) -> tuple[float, float, float, float]:
    """The loss, the step −H⁻¹g in a and in b, and the fall that it promises."""
    loss, g_a, g_b, h_aa, h_ab, h_bb = ridge * a * a / 2, ridge * a, 0.0, ridge, 0.0, 0.0
    for i in range(len(x)):
        z = a * x[i] + b
        e = math.exp(-abs(z))
        slope = shares[i] * ((1.0 if z > 0 else e) / (1 + e) - targets[i])
        bend = shares[i] * e / (1 + e) ** 2
        loss += shares[i] * (max(z, 0.0) + math.log1p(e) - targets[i] * z)
        g_a, g_b = g_a + slope * x[i], g_b + slope
        h_aa, h_ab, h_bb = h_aa + bend * x[i] * x[i], h_ab + bend * x[i], h_bb + bend
    step_a = (g_b * h_ab / h_bb - g_a) / max(h_aa - h_ab * h_ab / h_bb, ridge)
    step_b = -(g_b + h_ab * step_a) / h_bb
    return loss, step_a, step_b, -(g_a * step_a + g_b * step_b) / 2
