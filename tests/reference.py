"""Independent truth for logistic regression: plain NumPy, sharing no code with the library."""

import numpy as np
from scipy import sparse
from scipy.special import logsumexp, softmax
from sklearn.callback import FitCallback


def draw(seed, rows=300, columns=5, classes=2):
    """Correlated columns and noisy labels in which every class occurs."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((rows, columns))
    X[:, 1:] += 0.7 * X[:, :-1].copy()
    scores = X @ rng.standard_normal((columns, classes)) / np.sqrt(columns)
    y = (scores + rng.gumbel(size=(rows, classes))).argmax(axis=1)
    y[:classes] = np.arange(classes)
    return X, y


def all_scores(X, coef, intercept):
    scores = X @ coef.T + intercept
    return np.column_stack([np.zeros(len(scores)), scores]) if len(coef) == 1 else scores


def summed_objective(X, y, coef, intercept, C=1.0, weight=None):
    scores = all_scores(X, coef, intercept)
    losses = logsumexp(scores - scores[np.arange(len(y)), y][:, None], axis=1)
    return (losses if weight is None else losses * weight).sum() + (coef**2).sum() / (2 * C)


def textbook_newton(X, y, C=1.0, weight=None, fit_intercept=True):
    """(coef, intercept) at the optimum, for well-scaled data."""
    X = X.toarray() if sparse.issparse(X) else X
    A = np.column_stack([X, np.full(len(X), float(fit_intercept))])
    weight = np.ones(len(y)) if weight is None else weight
    n_classes, width = y.max() + 1, A.shape[1]
    free = [1] if n_classes == 2 else list(range(n_classes))
    ridge = np.tile(np.append(np.full(width - 1, 1 / C), 0), len(free))
    theta = np.zeros((len(free), width))

    def value(theta):
        return summed_objective(X, y, theta[:, :-1], theta[:, -1], C, weight)

    for _ in range(100):
        p = softmax(all_scores(X, theta[:, :-1], theta[:, -1]), axis=1)
        residual = (p - np.eye(n_classes)[y])[:, free] * weight[:, None]
        gradient = (residual.T @ A).ravel() + ridge * theta.ravel()
        hessian = np.block(
            [[A.T * (weight * p[:, k] * ((k == m) - p[:, m])) @ A for m in free] for k in free]
        )
        step = np.linalg.lstsq(hessian + np.diag(ridge), gradient, 1e-13)[0].reshape(theta.shape)
        while value(theta - step) > value(theta) * (1 + 1e-12):
            step /= 2
        theta -= step
        if abs(step).max() < 1e-11:
            break
    return theta[:, :-1], theta[:, -1]


def gap(model, X, y, optimum, C=1.0, weight=None):
    """The model's relative distance from the objective at `optimum`."""
    reached = summed_objective(X, y, model.coef_, model.intercept_, C, weight)
    return reached / summed_objective(X, y, *optimum, C, weight) - 1


class ModelKeeper(FitCallback):
    """A scikit-learn callback that keeps each iteration's model, and stops after `limit`."""

    def __init__(self, limit=None):
        self.models, self._limit = [], limit

    def setup(self, estimator, context): ...
    def teardown(self, estimator, context): ...
    def on_fit_task_begin(self, estimator, context): ...

    def on_fit_task_end(self, estimator, context, *, fitted_estimator=None):
        self.models.append(fitted_estimator)
        return len(self.models) == self._limit
