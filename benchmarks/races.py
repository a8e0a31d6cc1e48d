"""The races: their data, their targets, and the rivals that come close enough to run each time."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks import data

CHOLESKY, CG, LBFGS = (f"scikit-learn {s}" for s in ("newton-cholesky", "newton-cg", "lbfgs"))


class Race(NamedTuple):
    draw: Callable
    target: float
    rivals: tuple[str, ...]
    call: str = "fit"  # Or "predict-one-row".


RACES = {
    "logistic-tall": Race(partial(data.gaussian, rows=700_000, columns=50), 10, (CHOLESKY, LBFGS)),
    "logistic-raw-units": Race(partial(data.raw_units, rows=400_000, columns=30), 10, (CHOLESKY,)),
    "logistic-skin": Race(data.skin, 10, (CHOLESKY,)),
    "logistic-adult": Race(data.adult, 3, (CHOLESKY,)),
    "logistic-wide": Race(partial(data.gaussian, rows=30_000, columns=600), 3, (CG, LBFGS)),
    "logistic-small": Race(partial(data.gaussian, rows=500, columns=2), 1, ("cyanure auto",)),
    "logistic-clicks": Race(
        partial(data.clicks, rows=500_000, columns=96_000, fields=24), 6, ("cyanure auto", CG)
    ),
    "softmax-mnist": Race(data.mnist, 3, (CG,)),
    "predict-one-row": Race(
        partial(data.gaussian, rows=1000, columns=20), 5, (LBFGS,), "predict-one-row"
    ),
}
