"""The whole of clustering a table, and the doubts that go with the result."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from clearfit._text import Message, count_of, list_of
from clearfit.errors import UserError, counted
from clearfit.tables import ReadOptions, Table, distinct_names
from clearfit.workflow.clustering.columns import Chosen, choose_columns
from clearfit.workflow.clustering.membership import NO_CLUSTER, Membership, assign
from clearfit.workflow.clustering.methods import Solution
from clearfit.workflow.clustering.options import ClusterOptions
from clearfit.workflow.clustering.profiles import Profile, Trait, profiles_of, traits_of
from clearfit.workflow.clustering.search import SEARCHED_ROWS, Search, search_and_fit
from clearfit.workflow.clustering.space import Space, sample_of
from clearfit.workflow.clustering.wording import say

SURE = 0.8  # A row whose likeliest cluster has less probability lies between clusters.
_MANY_UNSURE = 0.2
_TINY_SHARE, _TINY_ROWS = 0.01, 5
_SKEWED = 2.0  # An exponential distribution's skewness.


@dataclass(frozen=True)
class Clustering:
    table: Table
    options: ClusterOptions
    chosen: Chosen
    space: Space
    search: Search
    solution: Solution
    members: Membership
    profiles: list[Profile]
    traits: list[list[Trait]]  # For each cluster.

    @property
    def k(self) -> int:
        return self.solution.k

    @property
    def rows(self) -> int:
        """How many have a cluster."""
        return int(self.members.sizes.sum())

    @property
    def headline(self) -> Message:
        key = "given" if self.options.k else "one" if self.k == 1 else "found"
        clusters, rows = count_of(self.k, "cluster"), count_of(self.rows, "row")
        return say(f"headline.{key}", clusters=clusters, rows=rows)

    @property
    def doubts(self) -> list[str]:
        """About the clusters."""
        return [*self._of_the_search(), *self._of_the_fit()]

    @property
    def warnings(self) -> list[str]:
        """About the columns and their cells."""
        return [*self.chosen.warnings, *self._of_the_cells()]

    def labelled(self) -> dict[str, pl.Series]:
        """The columns of labels.csv."""
        own = {"cluster": pl.Series(self.members.labels).replace(NO_CLUSTER, None)}
        if self.members.probabilities is not None:
            for number, column in enumerate(self.members.probabilities.T, 1):
                own[f"p_{number}"] = pl.Series(column, nan_to_null=True)
        names = distinct_names([*own, *self.chosen.kept])[len(own) :]
        cells = (self.table.columns[name] for name in self.chosen.kept)
        return dict(zip(names, cells, strict=True)) | own

    def _of_the_search(self) -> Iterator[str]:
        if self.search.is_at_limit:
            yield say("doubts.limit", k=self.search.best.k)
        elif self.search.best.k != self.k:
            yield say("doubts.other_k", clusters=count_of(self.search.best.k, "cluster"))
        if self.k > 1 and (skewed := self._skewed()):
            yield say("doubts.skewed", names=list_of(skewed))

    def _skewed(self) -> list[str]:
        """`rows` have mean 0, and a smooth column's have variance 1."""
        is_skewed = (
            abs(np.nanmean(self.space.rows**3, axis=0)) > _SKEWED
        ) & ~self.space.is_discrete
        return [self.space.names[at] for at in np.flatnonzero(is_skewed)]

    def _of_the_fit(self) -> Iterator[str]:
        if self.solution.collapsed:
            yield say("doubts.collapsed")
        if not self.solution.converged:
            yield say("doubts.unconverged")
        sizes = self.members.sizes
        if self.k > 1 and len(
            tiny := np.flatnonzero(sizes < max(_TINY_SHARE * self.rows, _TINY_ROWS))
        ):
            yield say("doubts.tiny", numbers=", ".join(map(str, tiny + 1)))
        if (probabilities := self.members.probabilities) is not None:
            unsure = (probabilities.max(axis=1) < SURE).sum() / self.rows
            if unsure >= _MANY_UNSURE:
                yield say("doubts.overlap", share=unsure, sure=SURE)

    def _of_the_cells(self) -> Iterator[str]:
        space = self.space
        if discrete := [space.names[at] for at in np.flatnonzero(space.is_discrete)]:
            yield say("notes.discrete", names=list_of(discrete))
        if gapped := int(np.isnan(space.rows[space.is_known]).any(axis=1).sum()):
            yield say("notes.missing", rows=count_of(gapped, "row"))
        if blank := len(space.rows) - self.rows:
            yield say("notes.blank", rows=count_of(blank, "row"))


def cluster_table(
    table: Table, options: ClusterOptions, reading: ReadOptions, progress: Callable[[str], None]
) -> Clustering:
    chosen = choose_columns(table, options, reading)
    space = Space.of({name: chosen.values[name] for name in chosen.forming})
    _check_k(table, space, options.k or 1)
    solution, search = search_and_fit(space, options.method, options.k, progress)
    members = assign(space, solution.mixture, nearest=options.method == "kmeans")
    profiles = profiles_of(chosen, members.labels, solution.k)
    traits = [traits_of(profiles, cluster) for cluster in range(1, solution.k + 1)]
    return Clustering(table, options, chosen, space, search, solution, members, profiles, traits)


def _check_k(table: Table, space: Space, k: int) -> None:
    rows = sample_of(space.rows[space.is_known], SEARCHED_ROWS)
    if k > 1 and k > (distinct := pl.DataFrame(rows, orient="row").n_unique()):
        raise UserError(
            f"--k {k} is more than the {counted(distinct, 'different row')} found in "
            f"{table.name}. Lower it, or leave it out."
        )
