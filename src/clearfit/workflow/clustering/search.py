"""How many clusters there are, by BIC, and their fit to the whole table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from clearfit.blocks.parts import Parts
from clearfit.errors import UserError, counted
from clearfit.workflow.clustering.methods import ByKMeans, ByMixture, Solution, best_of
from clearfit.workflow.clustering.space import Space, filled_in, sample_of

METHODS: dict[str, type[ByMixture | ByKMeans]] = {"mixture": ByMixture, "kmeans": ByKMeans}
MOST_CLUSTERS = 12
SEARCHED_ROWS = 5000
_PATIENCE = 3  # This many worse values of k in a row end the search.
_ROWS_FOR_EACH = 5
MOST_FILLED_IN = 20_000  # Each such row is compared with thousands of others.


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
    space: Space,
    model: str,
    k: int | None,
    progress: Callable[[str], None],
    whole: Parts | None = None,
) -> tuple[Solution, Search]:
    """The search runs even if `k` is given, to show what BIC makes of it.

    If the space holds only a sample, `whole` has all rows, in its units and without gaps.
    """
    method, rows = METHODS[model](space), space.rows[space.is_known]
    if space.gapped > MOST_FILLED_IN:
        rows = sample_of(rows, MOST_FILLED_IN)
    rows = filled_in(rows)
    sample = sample_of(rows, SEARCHED_ROWS)
    search = _search(method, sample, progress)
    if k is None:
        start = search.best
    else:
        start = search.tried[k - 1] if k <= len(search.tried) else method.solve(sample, k)
    if whole is None:
        progress(f"Fitting {counted(start.k, 'cluster')} to {counted(len(rows), 'row')}")
    refined = replace(method.refine(rows, start, whole), is_refined=True)
    return (start if refined.collapsed and not start.collapsed else refined), search


def check_k(name: str, space: Space, k: int) -> None:
    rows = sample_of(space.rows[space.is_known], SEARCHED_ROWS)
    if k > 1 and k > (distinct := pl.DataFrame(rows, orient="row").n_unique()):
        raise UserError(
            f"--k {k} is more than the {counted(distinct, 'different row')} found in "
            f"{name}. Lower it, or leave it out."
        )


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
