"""Unpenalised logistic regression on one warm Dask cluster: clearfit against dask-ml's Newton.

    python -m benchmarks.dask_newton [--rows 5000000]

The data are persisted on the workers. Each contender runs at the loosest tolerance at which its
objective is within 1e-6 of the optimum. The target is 3 times the rival's speed.
"""

import argparse
import os
from functools import partial

import dask.array as da
import numpy as np
from dask_ml.linear_model import LogisticRegression as Rival
from distributed import Client, LocalCluster, wait

from benchmarks.measure import median_seconds
from clearfit import LogisticRegression

COLUMNS, QUALITY, TARGET = 30, 1e-6, 3
# dask-ml's tolerance bounds the last step's length, so a useful one may be near 1.
TOLERANCES = [10 ** (-exponent / 2) for exponent in range(25)]
CONTENDERS = {
    "clearfit": lambda tol: LogisticRegression(penalty=None, tol=tol),
    "dask-ml": lambda tol: Rival(solver="newton", tol=tol),  # This solver has no penalty.
    "dask-ml, unscaled": lambda tol: Rival(
        solver="newton", tol=tol, solver_kwargs={"normalize": False}
    ),
}


def draw(rows, chunk_rows, seed):
    """Correlated normal columns, and labels from a logistic model of them."""
    rng, lazy = np.random.default_rng(seed), da.random.default_rng(seed)
    mixing = np.eye(COLUMNS) + rng.normal(size=(COLUMNS, COLUMNS)) / COLUMNS**0.5 / 2
    X = lazy.standard_normal((rows, COLUMNS), chunks=(chunk_rows, -1))
    X = X.map_blocks(np.matmul, mixing, dtype=float).persist()
    scores = X @ rng.normal(size=COLUMNS) / 3 - 0.5
    y = (lazy.random(rows, chunks=chunk_rows) < 1 / (1 + da.exp(-scores))).astype(float).persist()
    wait([X, y])
    return X, y


def objective(model, X, y):
    scores = X @ np.ravel(model.coef_) + np.ravel(model.intercept_)[0]
    return float((da.logaddexp(0, scores) - y * scores).mean().compute())


def race(make, X, y, optimum):
    """Seconds, tolerance and gap at the loosest tolerance that reaches the quality."""
    for tol in TOLERANCES:
        if (gap := objective(make(tol).fit(X, y), X, y) / optimum - 1) <= QUALITY:
            if gap < -1e-10:
                raise AssertionError(f"A fit is below the supposed optimum by {-gap:.1e}.")
            return median_seconds(partial(make(tol).fit, X, y)), tol, gap
    raise AssertionError("No tolerance reaches the quality.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--chunk-rows", type=int, default=250_000)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=args.workers, **local) as cluster, Client(cluster):
        X, y = draw(args.rows, args.chunk_rows, args.seed)
        optimum = objective(CONTENDERS["clearfit"](1e-13).fit(X, y), X, y)
        print(f"{args.rows:,} x {COLUMNS} in {X.npartitions} chunks on {args.workers} workers")
        seconds = {}
        for name, make in CONTENDERS.items():
            seconds[name], tol, gap = race(make, X, y, optimum)
            print(f"{name:<18}{seconds[name]:7.2f} s   tol {tol:.0e}   gap {gap:.1e}", flush=True)
    ours = seconds.pop("clearfit")
    print(f"{min(seconds.values()) / ours:.1f} times the quicker rival; the target is {TARGET}.")


if __name__ == "__main__":
    main()
