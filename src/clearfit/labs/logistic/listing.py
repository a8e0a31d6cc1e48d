"""Logistic regression by gradient descent and by Newton's method."""

import numpy as np


def sigmoid(z: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -z))  # 1 / (1 + exp(-z)), without overflow


def fit(
    X: np.ndarray, y: np.ndarray, steps: int, rate: float, lam: float = 0, newton: bool = False
) -> np.ndarray:
    """Return theta: the weights, then the intercept."""
    n, d = X.shape
    A = np.column_stack([X, np.ones(n)])
    penalty = lam * np.diag([1] * d + [0])  # the intercept is free
    theta = np.zeros(d + 1)
    for _ in range(steps):
        p = sigmoid(A @ theta)
        step = (A.T @ (p - y) + penalty @ theta) / n  # the gradient
        if newton:
            hessian = (A.T * (p * (1 - p)) @ A + penalty) / n
            step = np.linalg.solve(hessian, step)
        theta -= rate * step
    return theta


if __name__ == "__main__":
    hours = np.arange(1.0, 9.0)
    X, y = hours[:, None], 1.0 * (hours >= 6)
    w, b = fit(X, y, steps=500, rate=0.5)
    print(f"descent: boundary {-b / w:.3f}, P(7) = {sigmoid(7 * w + b):.3f}")
    w, b = fit(X, y, steps=10, rate=1, lam=1, newton=True)
    print(f"Newton with L2: boundary {-b / w:.3f}, w = {w:.3f}")
