"""Optimisers. They know objectives, not data.

`minimize` runs one on a function of your own, and `check_gradient` tests a derivation. Underneath,
a method is a direction and a step rule. One driver, `descend`, owns stopping, the history and
callbacks, and reports failure as a `Status`.
"""

from clearfit.optim.bfgs import BFGS
from clearfit.optim.driver import Method, descend
from clearfit.optim.first_order import ConjugateGradient, GradientDescent
from clearfit.optim.functions import check_gradient, minimize
from clearfit.optim.lbfgs import LBFGS
from clearfit.optim.line_search import backtracking, full_step, wolfe
from clearfit.optim.newton import Newton, NewtonCG
from clearfit.optim.problem import Point, Proposal
from clearfit.optim.result import DivergenceError, History, Result, Status

__all__ = [
    "BFGS",
    "LBFGS",
    "ConjugateGradient",
    "DivergenceError",
    "GradientDescent",
    "History",
    "Method",
    "Newton",
    "NewtonCG",
    "Point",
    "Proposal",
    "Result",
    "Status",
    "backtracking",
    "check_gradient",
    "descend",
    "full_step",
    "minimize",
    "wolfe",
]
