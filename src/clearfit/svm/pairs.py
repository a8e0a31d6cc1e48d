"""One two-class problem for each pair of classes, and their answers in LIBSVM's layout.

Equal rows of one class are merged into one variable with their summed bound. The variables' order
comes from a hash of their values, so the order of the rows changes nothing at all.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from clearfit._runtime.pool import map_reduce
from clearfit.optim import Status
from clearfit.svm import dual
from clearfit.svm.gram import Gram

T = TypeVar("T")


class Variables(NamedTuple):
    """Sorted by class."""

    rows: np.ndarray  # A row of X that has the variable's values.
    weight: np.ndarray  # The summed weight of its copies.
    starts: np.ndarray  # Of each class.
    of_row: np.ndarray  # For each used row.

    @classmethod
    def merge(
        cls, used: np.ndarray, points: np.ndarray, codes: np.ndarray, weight: np.ndarray, count: int
    ) -> "Variables":
        """Of the `used` rows and `count` classes. `points` gives equal rows one number."""
        keys = (codes * len(codes) + points)[used]
        distinct, first, of_row = np.unique(keys, return_index=True, return_inverse=True)
        starts = distinct.searchsorted(np.arange(count + 1) * len(codes))
        return cls(used[first], np.bincount(of_row, weight[used]), starts, of_row)

    def of_pair(self, first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
        """Their numbers, and y: +1 for the first class."""
        a, b = (np.arange(*self.starts[k : k + 2]) for k in (first, second))
        return np.concatenate([a, b]), np.array([1.0, -1.0]).repeat([len(a), len(b)])


class Solver(NamedTuple):
    gram: Gram
    settings: dual.Settings
    should_stop: Callable[[float], bool]  # Told the fall in the objective after each round.

    def solve(self, rows: np.ndarray, bounds: np.ndarray) -> dual.Solution:
        """A class with no rows loses."""
        if not len(rows) or bounds[0] * bounds[-1] > 0:
            winner = -1.0 if len(rows) and bounds[0] < 0 else 1.0
            return dual.Solution(np.zeros(len(rows)), winner, Status.CONVERGED, 0, [])
        return dual.solve(dual.Run(*self), rows, bounds)


def class_pairs(n_classes: int) -> list[tuple[int, int]]:
    return list(combinations(range(n_classes), 2))


def for_each_pair(task: Callable[[int, int], T], n_classes: int, threads: int) -> list[T]:
    return map_reduce(lambda pair: [task(*pair)], class_pairs(n_classes), list.__iadd__, threads)


def dual_coefficients(variables: Variables, solutions: Sequence[dual.Solution]) -> np.ndarray:
    """(K − 1, variables): a variable's β against each other class in turn."""
    starts = variables.starts.tolist()
    coef = np.zeros((len(starts) - 2, starts[-1]))
    for (i, j), solution in zip(class_pairs(len(starts) - 1), solutions, strict=True):
        size = starts[i + 1] - starts[i]
        coef[j - 1, starts[i] : starts[i + 1]] = solution.beta[:size]
        coef[i, starts[j] : starts[j + 1]] = solution.beta[size:]
    return coef


def pair_matrix(variables: Variables, solutions: Sequence[dual.Solution]) -> Any:
    """β as a sparse (pairs, variables) matrix."""
    at = [variables.of_pair(*pair)[0] for pair in class_pairs(len(variables.starts) - 1)]
    beta, starts = np.concatenate([each.beta for each in solutions]), np.cumsum([0, *map(len, at)])
    matrix = sparse.csr_array((beta, np.concatenate(at), starts), (len(at), len(variables.rows)))
    matrix.eliminate_zeros()
    return matrix


def by_pair(by_class: np.ndarray) -> np.ndarray:
    """Sums over each class's support vectors, (K, K − 1, ...), as sums for each pair."""
    first, second = pair_indices(len(by_class))
    return by_class[first, second - 1] + by_class[second, first]


@cache
def pair_indices(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(n_classes, 1)
    return first, second


def votes(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """(K, rows) from scores (pairs, rows). A pair's first class wins at zero."""
    return _for_each_class((scores >= 0) - 0.5, n_classes) + (n_classes - 1) / 2


def ranks(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """The votes, each moved by less than a third by the summed scores, as in scikit-learn."""
    summed = _for_each_class(scores, n_classes)
    return votes(scores, n_classes) + summed / (3 * (abs(summed) + 1))


def _for_each_class(values: np.ndarray, n_classes: int) -> np.ndarray:
    """Each pair adds its value to its first class and takes it from its second."""
    summed, start = np.zeros((n_classes, values.shape[1])), 0
    for first in range(n_classes - 1):
        own = values[start : start + n_classes - 1 - first]
        summed[first] += own.sum(axis=0)
        summed[first + 1 :] -= own
        start += len(own)
    return summed
