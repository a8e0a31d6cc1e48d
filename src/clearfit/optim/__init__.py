"""Optimisers. They know objectives, not data.

A method is a direction and a step rule. One driver, `descend`, owns stopping, the history and
callbacks, and reports failure as a `Status`.
"""

from clearfit.optim.driver import History, Method, Result, Status, descend
from clearfit.optim.lbfgs import LBFGS
from clearfit.optim.line_search import wolfe
from clearfit.optim.newton import Newton, NewtonCG
from clearfit.optim.problem import Point, Proposal

__all__ = [
    "LBFGS",
    "History",
    "Method",
    "Newton",
    "NewtonCG",
    "Point",
    "Proposal",
    "Result",
    "Status",
    "descend",
    "wolfe",
]
