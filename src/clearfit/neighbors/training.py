"""What a neighbours model keeps: its rows, their targets, and an index built when first needed."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit._runtime.jit import frozen
from clearfit.blocks.block import Csr
from clearfit.neighbors.index import Index, Space, build_index


class Prepared(NamedTuple):
    index: Index
    ballots: tuple[Csr, Csr]


@dataclass(eq=False)
class TrainingRows:
    X: Any  # The user's own array where it needed no conversion, as in scikit-learn.
    y: np.ndarray  # (n, outputs): a quantity, or the index of a class.
    n_classes: tuple[int, ...]  # For each output; none for quantities.
    space: Space

    def __post_init__(self) -> None:
        self._prepared: Prepared | None = None

    def __reduce__(self) -> Any:
        return TrainingRows, (self.X, self.y, self.n_classes, self.space)

    def prepared(self, threads: int) -> Prepared:
        if self._prepared is None:
            index = build_index(self.X, self.space, threads)
            self._prepared = Prepared(index, self._ballots(index))
        return self._prepared

    def _ballots(self, index: Index) -> tuple[Csr, Csr]:
        """A row votes 1 for its class of each output, or y for each quantity."""
        (n, outputs), (members, starts) = self.y.shape, index.groups
        shape = (n, sum(self.n_classes) or outputs)
        if self.n_classes:
            first_class = np.cumsum([0, *self.n_classes[:-1]], dtype=np.uint32)
            columns, values = self.y.astype(np.uint32) + first_class, np.ones(self.y.shape)
        else:
            columns, values = np.tile(np.arange(outputs, dtype=np.uint32), (n, 1)), self.y
        by_row = _csr(np.arange(n + 1) * outputs, columns, values, shape)
        if self.n_classes:
            columns = columns.take(members, axis=0)
        else:
            values = values.take(members, axis=0)
        shape = (index.n_points, shape[1])
        if index.n_points == n:
            return by_row, _csr(by_row.starts, columns, values, shape)
        summed = sparse.csr_array((values.flatten(), columns.ravel(), starts * outputs), shape)
        summed.sum_duplicates()
        return by_row, Csr.from_scipy(summed)


def _csr(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, shape: tuple[int, int]
) -> Csr:
    return Csr(
        frozen(starts.view(np.uint64)), frozen(columns.ravel()), frozen(values.ravel()), shape
    )
