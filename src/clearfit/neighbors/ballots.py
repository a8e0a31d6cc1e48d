"""What each training row, and each point of equal rows, adds to a vote.

A row votes 1 for its class of each output, or y for each quantity.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from clearfit._runtime.jit import step
from clearfit.blocks.distinct import Distinct


class Ballots(NamedTuple):
    """Sparse rows. A part that is empty is implied, as reading it would miss the cache."""

    starts: np.ndarray  # Implied: `size` entries each.
    columns: np.ndarray  # Implied: the entries in order.
    values: np.ndarray  # Implied: ones.
    size: int
    width: int

    @classmethod
    def of_rows(cls, y: np.ndarray, n_classes: tuple[int, ...]) -> "Ballots":
        starts, outputs = np.empty(0, np.int64), y.shape[1]
        if not n_classes:
            return cls(starts, np.empty(0, np.int32), y.flatten(), outputs, outputs)
        first_class = np.cumsum([0, *n_classes[:-1]], dtype=np.int32)
        return cls(starts, (y + first_class).ravel(), np.empty(0), outputs, sum(n_classes))

    def by_point(self, groups: Distinct) -> "Ballots":
        columns, values = (
            each.reshape(-1, self.size).take(groups.members, axis=0).ravel() if len(each) else each
            for each in (self.columns, self.values)
        )
        if not groups.has_repeats:
            return self._replace(columns=columns, values=values)
        n = len(groups.members)
        columns = columns if len(columns) else np.tile(np.arange(self.size), n)
        values = values if len(values) else np.ones(len(columns))
        shape = (len(groups.starts) - 1, self.width)
        summed = sparse.csr_array((values, columns, groups.starts * self.size), shape)
        summed.sum_duplicates()
        starts, columns = summed.indptr.astype(np.int64), summed.indices.astype(np.int32)
        return self._replace(starts=starts, columns=columns, values=summed.data)


@step
def add_ballot(ballots: Ballots, at: int, weight: float, votes: np.ndarray) -> None:
    start, stop = at * ballots.size, (at + 1) * ballots.size
    if len(ballots.starts):
        start, stop = ballots.starts[at], ballots.starts[at + 1]
    for entry in range(start, stop):
        column = ballots.columns[np.uint64(entry)] if len(ballots.columns) else entry - start
        value = ballots.values[np.uint64(entry)] if len(ballots.values) else 1.0
        votes[np.uint64(column)] += weight * value
