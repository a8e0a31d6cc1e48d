"""How many clusters there are, by BIC, and their fit to the whole table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clearfit.errors import counted
from clearfit.workflow.clustering.methods import ByKMeans, ByMixture, Solution, best_of
from clearfit.workflow.clustering.space import Space, filled_in, sample_of

METHODS: dict[str, type[ByMixture | ByKMeans]] = {"mixture": ByMixture, "kmeans": ByKMeans}
MOST_CLUSTERS = 12
SEARCHED_ROWS = 5000
_PATIENCE = 3  # This many worse values of k in a row end the search.
_ROWS_FOR_EACH = 5
_MOST_FILLED_IN = 20_000  # Each such row is compared with thousands of others.


@dataclass(frozen=True)
class Search:
    tried: list[Solution]  # For k = 1, 2, ...
    rows: int

    @property
    def best(self) -> Solution:
        return best_of(self.tried)

    @property
    def is_at_limit(self) -> bool:
        return self.best.k == MOST_CLUSTERS


def search_and_fit(
    space: Space, model: str, k: int | None, progress: Callable[[str], None]
) -> tuple[Solution, Search]:
    """The search runs even if `k` is given, to show what BIC makes of it."""
    method, rows = METHODS[model](space), space.rows[space.is_known]
    if np.isnan(rows).any(axis=1).sum() > _MOST_FILLED_IN:
        rows = sample_of(rows, _MOST_FILLED_IN)
    rows = filled_in(rows)
    sample = sample_of(rows, SEARCHED_ROWS)
    search = _search(method, sample, progress)
    if k is None:
        start = search.best
    else:
        start = search.tried[k - 1] if k <= len(search.tried) else method.solve(sample, k)
    progress(f"Fitting {counted(start.k, 'cluster')} to {counted(len(rows), 'row')}")
    refined = method.refine(rows, start)
    return (start if refined.collapsed and not start.collapsed else refined), search


def _search(
    method: ByMixture | ByKMeans, rows: np.ndarray, progress: Callable[[str], None]
) -> Search:
    distinct = len(np.unique(rows, axis=0))
    limit = max(1, min(MOST_CLUSTERS, len(rows) // _ROWS_FOR_EACH, distinct))
    tried: list[Solution] = []
    for k in range(1, limit + 1):
        progress(f"Trying {counted(k, 'cluster')}")
        tried.append(method.solve(rows, k))
        if k - best_of(tried).k >= _PATIENCE:
            break
    return Search(tried, len(rows))
