"""Each row's cluster, judged by the numbers that it has and by no filled-in value."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from sklearn.metrics import pairwise_distances_argmin

from clearfit.mixture.em import Mixture
from clearfit.workflow.clustering.methods import density, marginal
from clearfit.workflow.clustering.space import Space

NO_CLUSTER = 0


@dataclass(frozen=True)
class Membership:
    labels: np.ndarray  # From 1, the largest cluster. NO_CLUSTER for a row without any number.
    probabilities: np.ndarray | None  # (rows, k), for a mixture. NaN for such a row.
    sizes: np.ndarray
    log_likelihood: float  # The total, in the file's units.


def assign(space: Space, mixture: Mixture, *, nearest: bool) -> Membership:
    """To the likeliest cluster, or to the one with the nearest centre."""
    count, k = len(space.rows), len(mixture.weights)
    found, probabilities = np.full(count, -1), np.full((count, k), np.nan)
    likelihood = -space.log_volume(space.rows)
    for rows, columns in _patterns(space.rows):
        cells, seen = space.rows[np.ix_(rows, columns)], marginal(mixture, columns)
        model = density(seen)
        likelihood += float(model.score_samples(cells).sum())
        if nearest:
            found[rows] = pairwise_distances_argmin(cells, seen.means)
        else:
            probabilities[rows] = model.predict_proba(cells)
            found[rows] = probabilities[rows].argmax(axis=1)
    sizes = np.bincount(found[found >= 0], minlength=k)
    order = np.lexsort((mixture.means[:, 0], -sizes))
    labels = np.where(found < 0, NO_CLUSTER, np.argsort(order)[found] + 1)
    return Membership(
        labels, None if nearest else probabilities[:, order], sizes[order], likelihood
    )


def _patterns(cells: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Rows that have the same columns filled, and those columns."""
    filled = ~np.isnan(cells)
    frame = pl.DataFrame(np.packbits(filled, axis=1), orient="row")
    groups = frame.with_row_index().group_by(frame.columns, maintain_order=True).agg("index")
    for members in groups["index"]:
        rows = members.to_numpy()
        if len(columns := np.flatnonzero(filled[rows[0]])):
            yield rows, columns
