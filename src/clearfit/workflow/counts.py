"""A table of counts, whose weights tally the cases with each set of predictors and each outcome.

Holding out a whole row would take every "yes" of a kind away and leave its "no" to learn from. So
its rows are opened out into their copies, and folds deal those out as they would the cases. Any
other weighted row stays whole, since its copies in training would give its outcome away.
"""

import numpy as np

from clearfit.workflow.encoding import Values, row_keys, take
from clearfit.workflow.rows import Rows

_MOST_PIECES = 200_000  # Past this many cases, a piece stands for several.


def opened_out(values: Values, rows: Rows) -> tuple[Values, Rows] | None:
    """The cases that a table of counts stands for. None for any other table."""
    if not _is_table_of_counts(values, rows):
        return None
    counts = rows.copies.astype(np.int64)
    pieces = (
        np.minimum(counts, max(_MOST_PIECES // len(rows), 1))
        if rows.total > _MOST_PIECES
        else counts
    )
    source = np.repeat(np.arange(len(rows)), pieces)
    place = np.arange(len(source)) - (pieces.cumsum() - pieces)[source]
    each, spare = np.divmod(counts[source], pieces[source])
    return take(values, source), Rows(rows.y[source], (each + (place < spare)).astype(float))


def _is_table_of_counts(values: Values, rows: Rows) -> bool:
    """Whole weights, no row twice, and most cases beside another outcome of the same predictors."""
    weight = rows.weight
    if weight is None or rows.method != "folds" or (weight % 1).any() or weight.max() == 1:
        return False
    keys = row_keys(values)
    if len(np.unique(row_keys({"predictors": keys, "target": rows.y}))) < len(rows):
        return False
    _, kind_of, outcomes = np.unique(keys, return_inverse=True, return_counts=True)
    return bool(weight[outcomes[kind_of] > 1].sum() >= rows.total / 2)
