"""Each contender as `make(tol, rows) -> estimator`, for L2 logistic regression at C = 1.

Libraries are imported inside the functions, so that a process loads only the one that it times.
"""

import os
from functools import partial

MANY = 100_000  # Iterations: only the tolerance stops a rival.


def clearfit(tol, rows):
    from clearfit import LogisticRegression

    return LogisticRegression()


def scikit_learn(solver, tol, rows):
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(solver=solver, tol=tol, max_iter=MANY)


def intelex(tol, rows):
    from sklearnex.linear_model import LogisticRegression

    return LogisticRegression(tol=tol, max_iter=MANY)


def glum(tol, rows):
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(
        family="binomial", alpha=1 / rows, l1_ratio=0, gradient_tol=tol, max_iter=MANY
    )


def cyanure(solver, tol, rows):
    from cyanure.estimators import Classifier

    return Classifier(
        loss="logistic",
        penalty="l2",
        lambda_1=1 / rows,
        fit_intercept=True,
        solver=solver,
        tol=tol,
        max_iter=MANY,
        n_threads=os.cpu_count(),
        verbose=False,
    )


def snapml(tol, rows):
    from snapml import LogisticRegression

    return LogisticRegression(
        regularizer=1.0, fit_intercept=True, tol=tol, max_iter=MANY, n_jobs=os.cpu_count()
    )


CONTENDERS = {
    "clearfit": clearfit,
    "scikit-learn newton-cholesky": partial(scikit_learn, "newton-cholesky"),
    "scikit-learn newton-cg": partial(scikit_learn, "newton-cg"),
    "scikit-learn lbfgs": partial(scikit_learn, "lbfgs"),
    "intelex": intelex,
    "glum": glum,
    "cyanure auto": partial(cyanure, "auto"),
    "cyanure qning-miso": partial(cyanure, "qning-miso"),
    "cyanure qning-ista": partial(cyanure, "qning-ista"),
    "cyanure catalyst-miso": partial(cyanure, "catalyst-miso"),
    "snapml": snapml,
}
