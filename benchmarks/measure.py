"""What runs in a contender's own process."""

import pickle
import statistics
import sys
import time
import warnings
from typing import NamedTuple

import numpy as np
import psutil
from scipy.special import logsumexp

from benchmarks.contenders import CONTENDERS
from benchmarks.races import RACES

QUALITY = 1e-6  # The relative gap to the optimum that counts as solved.
TOLERANCES = [10 ** (-exponent / 2) for exponent in range(2, 25)]
LEAST_RUNS, LEAST_SECONDS = 5, 1.5


class Problem(NamedTuple):
    shape: tuple[int, int]
    input_bytes: int
    optimum: float


class Timing(NamedTuple):
    seconds: float
    gap: float
    tol: float
    extra_bytes: int


def objective(model, X, y):
    """The neutral judge: summed cross-entropy + ½‖w‖², in plain NumPy."""
    codes = np.unique(y, return_inverse=True)[1]
    coef = np.asarray(model.coef_, np.float64)
    coef = coef.reshape(-1, X.shape[1]) if coef.shape[-1] in (1, X.shape[1]) else coef.T
    scores = X @ coef.T + np.ravel(model.intercept_)
    if scores.shape[1] == 1:
        scores = np.column_stack([np.zeros(len(y)), scores])
    return (logsumexp(scores, axis=1) - scores[np.arange(len(y)), codes]).sum() + (
        coef**2
    ).sum() / 2


def prepare(race, seed, path):
    """Draw the data, save them for the contenders, and find the optimum."""
    from clearfit import LogisticRegression

    X, y = RACES[race].draw(np.random.default_rng(seed))
    with path.open("wb") as file:
        pickle.dump((X, y), file, protocol=5)
    parts = [X] if isinstance(X, np.ndarray) else [X.data, X.indices, X.indptr]
    optimum = objective(LogisticRegression(tol=1e-13).fit(X, y), X, y)
    return Problem(X.shape, sum(part.nbytes for part in parts), optimum)


def run(race, contender, path, optimum):
    """Time the contender at the loosest tolerance that reaches the quality; None if none does."""
    warnings.simplefilter("ignore")
    with path.open("rb") as file:
        X, y = pickle.load(file)
    X = X.copy()  # In memory that NumPy allocated, as a user's array is.
    if contender == "glum":
        y = (y == y.max()).astype(float)

    def fit(tol, rows=slice(None)):
        part = (X, y) if rows == slice(None) else (X[rows], y[rows])
        return CONTENDERS[contender](tol, len(part[1])).fit(*part)

    fit(TOLERANCES[0], slice(None, None, max(len(y) // 500, 1)))  # Loads the library.
    extra_bytes = None
    for tol in TOLERANCES:
        before = psutil.Process().memory_info().rss
        model = fit(tol)
        extra_bytes = max(_peak_bytes() - before, 0) if extra_bytes is None else extra_bytes
        gap = objective(model, X, y) / optimum - 1
        if gap < -1e-10:
            raise AssertionError(f"{contender} is below the supposed optimum by {-gap:.1e}")
        if gap <= QUALITY:
            if RACES[race].call == "fit":
                seconds = _median_seconds(lambda tol=tol: fit(tol))
            else:
                seconds = _median_seconds(lambda model=model, row=X[:1]: model.predict_proba(row))
            return Timing(seconds, gap, tol, extra_bytes)
    return None


def _median_seconds(call):
    call()
    times, started = [], time.perf_counter()
    while len(times) < LEAST_RUNS or time.perf_counter() - started < LEAST_SECONDS:
        before = time.perf_counter()
        call()
        times.append(time.perf_counter() - before)
    return statistics.median(times)


def _peak_bytes():
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
