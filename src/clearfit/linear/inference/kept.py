"""The rows of a fit, kept until a summary needs them.

Small data are copied. Large data are only referred to, beside a few of their rows, which show
whether they were rescaled, shuffled or overwritten since. An edit that misses those rows is found
later if it moves the optimum.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

COPIED_BYTES = 1 << 20
WITNESS_ROWS = 64


class Terms(NamedTuple):
    """The terms that `coef_` multiplies, where they are not the columns of X."""

    names: Sequence[str]
    expand: Callable[[np.ndarray], np.ndarray]  # Dense float64 (m, d) to (m, p), with no constant.


class KeptRows:
    """X, y, weights and offsets. The last two may be None."""

    def __init__(self, *arrays: Any) -> None:
        small = sum(map(_bytes_of, arrays)) <= COPIED_BYTES
        self.arrays = [a.copy() if small and a is not None else a for a in arrays]
        self._witnesses = None if small else self._glance()

    def have_changed(self) -> bool:
        return self._witnesses is not None and self._witnesses != self._glance()

    def _glance(self) -> list[tuple[tuple[int, ...], bytes]]:
        return [(a.shape, _some_rows(a).tobytes()) for a in self.arrays if a is not None]


@dataclass(frozen=True)
class PendingFit:
    """A fit whose sums are still to be computed. It must never be pickled or saved."""

    family: str
    rows: KeptRows
    theta: np.ndarray  # (p + 1, scores): coefficients over intercepts, in the user's units.
    fit_intercept: bool
    firth: bool
    terms: Terms | None
    n_jobs: int | None


def _bytes_of(array: Any) -> int:
    if array is None:
        return 0
    if isinstance(array, np.ndarray):
        return array.nbytes
    return array.data.nbytes + array.indices.nbytes + array.indptr.nbytes


def _some_rows(array: Any) -> np.ndarray:
    rows = array[:: array.shape[0] // WITNESS_ROWS + 1]
    return rows if isinstance(rows, np.ndarray) else rows.toarray()
