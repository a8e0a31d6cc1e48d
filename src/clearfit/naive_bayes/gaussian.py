"""Gaussian naive Bayes: P(class | x) ∝ prior · Π_j N(x_j; mean_j, variance_j) for that class.

A fit is one pass for each class's means and variances. Moments merge exactly, so `partial_fit`
gives the same model however the rows are divided.
"""

from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from clearfit._estimator import settings as rules
from clearfit._estimator.fitting import fit_method, running
from clearfit._estimator.inputs import check_weights, check_X
from clearfit._estimator.labels import Labels, check_chunk_labels, check_labels
from clearfit._estimator.scattered import in_parts, lazy
from clearfit._gaussians import densities
from clearfit._gaussians.densities import Gaussians
from clearfit._gaussians.groups import Moments, moments_by_label
from clearfit.blocks import blocks_of

LEAST_SMOOTHING = 1e-30  # Keeps a class's constant column finite when `var_smoothing` is 0.

_RULES = {"var_smoothing": rules.TOLERANCE, "n_jobs": rules.JOBS}


class GaussianNB(ClassifierMixin, BaseEstimator):
    """Gaussian naive Bayes. Its predictions do not depend on the columns' units.

    Parameters
    ----------
    priors : array of shape (K,) or None
        By default the classes' shares of the weight.
    var_smoothing : float
        Each column's variance over all rows, times this, is added to its variance in each class.
    n_jobs : int or None
        The number of threads; by default all that are allowed.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : arrays of shape (K,)
    theta_, var_ : the means and smoothed variances, (K, d)
    epsilon_ : the smoothing of each column, (d,)
    n_features_in_, feature_names_in_
    """

    def __init__(
        self, *, priors: Any = None, var_smoothing: float = 1e-9, n_jobs: int | None = None
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing
        self.n_jobs = n_jobs

    @fit_method
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to dense X (n, d) and labels y. A weight of k counts as k copies."""
        X, y, sample_weight = in_parts(self, X, y, sample_weight)
        X = check_X(self, X, fitting=True, sparse=False)
        return self._learn(X, check_labels(self, y, len(X)), sample_weight, None)

    @fit_method
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. The first call must name all the `classes`."""
        earlier = None
        if hasattr(self, "theta_"):
            earlier = Moments(
                self.class_count_, self.theta_, np.maximum(self.var_ - self.epsilon_, 0)
            )
        X = check_X(self, X, fitting=earlier is None, sparse=False)
        return self._learn(X, check_chunk_labels(self, y, len(X), classes), sample_weight, earlier)

    @lazy
    def predict(self, X: Any) -> np.ndarray:
        """The most probable class. A tie goes to the first."""
        best = self._for_each_row(X, densities.BEST)
        return self.classes_.take(best.astype(np.intp))

    @lazy
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._for_each_row(X, densities.POSTERIOR)

    @lazy
    def predict_log_proba(self, X: Any) -> np.ndarray:
        return log_softmax(self.predict_joint_log_proba(X), axis=1)

    @lazy
    def predict_joint_log_proba(self, X: Any) -> np.ndarray:
        """ln P(x, class), without the columns that were constant in training."""
        joint = self._for_each_row(X, densities.JOINT)
        joint[:, (self.class_prior_ == 0) | (self.class_count_ == 0)] = -np.inf
        return joint

    def _learn(self, X: Any, labels: Labels, sample_weight: Any, earlier: Moments | None) -> Self:
        rules.check_settings(self, _RULES)
        weight, priors = check_weights(sample_weight, len(X)), self._priors(len(labels.classes))
        with running(self, X) as threads:
            moments = moments_by_label(
                blocks_of(X, labels.codes, weight, threads), len(labels.classes)
            )
        moments = moments if earlier is None else earlier.merged(moments)
        self.classes_, self.class_count_ = labels.classes, moments.weights
        self.class_prior_ = moments.weights / moments.weights.sum() if priors is None else priors
        self.epsilon_: np.ndarray = (
            max(self.var_smoothing, LEAST_SMOOTHING) * moments.overall_variances()
        )
        self.theta_: np.ndarray = np.where(moments.weights[:, None] > 0, moments.means, 0.0)
        self.var_: np.ndarray = moments.variances + self.epsilon_
        return self

    def _priors(self, n_classes: int) -> np.ndarray | None:
        if self.priors is None:
            return None
        priors = np.array(self.priors, float)
        if priors.shape != (n_classes,):
            raise ValueError(f"Number of priors must match number of classes, {n_classes}.")
        if (priors < 0).any():
            raise ValueError("Priors must be non-negative.")
        if not abs(priors.sum() - 1) < 1e-5:
            raise ValueError(f"The sum of the priors should be 1, not {priors.sum():g}.")
        return priors

    def _for_each_row(self, X: Any, job: int) -> np.ndarray:
        if not hasattr(self, "theta_"):
            check_is_fitted(self)
        X = check_X(self, X, fitting=False, sparse=False)
        # A column that never varied tells nothing, and a class with no rows cannot be predicted.
        whiteners = np.where(self.var_ > 0, self.var_, np.inf) ** -0.5
        priors = self.class_prior_ * (self.class_count_ > 0)
        return densities.for_each_row(self, X, Gaussians.of(priors, self.theta_, whiteners), job)
