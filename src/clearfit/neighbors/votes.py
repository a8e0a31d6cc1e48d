"""From the nearest points to k neighbours and their votes.

The k places go to the rows in order of distance. Rows at one distance form a level, and share the
weight of the places that the level covers. So rows tied at the k-th distance share the remaining
votes, and the order of the training rows cannot matter. A search must therefore return whole
levels: a query whose last level may go on is searched again, for more points.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit.blocks.block import Csr
from clearfit.blocks.distinct import Distinct
from clearfit.neighbors.index import Index
from clearfit.neighbors.metrics import Nearest

GROWTH = 16  # Of the points that are asked for. The second search is cheap: it knows the distance.
HELD_POINTS = 1 << 20  # By all the queries of one search together.
NOBODY = -1


class Asked(NamedTuple):
    queries: Any
    own_rows: np.ndarray  # A training row that each query must leave out, or NOBODY,
    own_points: np.ndarray  # and that row's point.


class Found(NamedTuple):
    """Whole levels for some of the queries."""

    which: np.ndarray
    nearest: Nearest
    place_keys: np.ndarray  # (queries, k)


def search(index: Index, asked: Asked, k: int) -> Iterator[Found]:
    count, starts = len(asked.own_rows), index.groups.starts
    which, ceilings = np.arange(count), np.full(count, np.inf)
    m = k + 1 + (asked.own_rows[0] != NOBODY)
    while len(which):
        m, unsettled = min(m, index.n_points), []
        for first in range(0, len(which), size := max(HELD_POINTS // m, 1)):
            some = which[first : first + size]
            queries = asked.queries if len(some) == count else asked.queries[some]
            nearest, keys = index.nearest(queries, ceilings[some], m), np.empty((len(some), k))
            _fill_places(nearest, starts, asked.own_points[some], keys)
            if not keys[:, -1].max() < np.inf:
                raise FloatingPointError
            is_whole = (keys[:, -1] < nearest.keys[:, -1]) | (m == index.n_points)
            if not is_whole.all():
                unsettled.append(some[~is_whole])
                ceilings[some] = np.nextafter(keys[:, -1], np.inf)
                some, keys = some[is_whole], keys[is_whole]
                nearest = Nearest(nearest.keys[is_whole], nearest.points[is_whole])
            if len(some):
                yield Found(some, nearest, keys)
        which, m = np.concatenate(unsettled or [which[:0]]), m * GROWTH


def neighbours(index: Index, asked: Asked, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and rows, (queries, k). Among tied rows the first come first."""
    keys, rows = np.empty((len(asked.own_rows), k)), np.empty((len(asked.own_rows), k), np.intp)
    for found in search(index, asked, k):
        keys[found.which] = found.place_keys
        _choose_rows(
            found,
            index.groups,
            asked.own_rows,
            np.empty(found.nearest.keys.shape[1], np.int64),
            rows,
        )
    return index.distances(keys), rows


def averages(
    index: Index,
    asked: Asked,
    k: int,
    weigh: Callable[[np.ndarray], np.ndarray] | None,
    ballots: tuple[Csr, Csr],
) -> np.ndarray:
    """The neighbours' weighted mean ballot. `ballots` are each row's, and each point's summed."""
    means, level = (
        np.zeros((len(asked.own_rows), ballots[0].shape[1])),
        np.empty(ballots[0].shape[1]),
    )
    for found in search(index, asked, k):
        keys = found.place_keys
        weights = np.ones(keys.shape) if weigh is None else weigh(index.distances(keys))
        own = (asked.own_rows, asked.own_points)
        _vote(found, weights, index.groups.starts, *own, *ballots, level, means)
    return means


@step
def _row_count(starts: np.ndarray, point: int, own_point: int) -> int:
    return starts[np.uint64(point + 1)] - starts[np.uint64(point)] - (point == own_point)


@step
def _level_end(keys: np.ndarray, first: int) -> int:
    stop = first + 1
    while stop < len(keys) and keys[stop] == keys[first]:
        stop += 1
    return stop


@kernel
def _fill_places(
    nearest: Nearest, starts: np.ndarray, own_points: np.ndarray, place_keys: np.ndarray
) -> None:
    k = place_keys.shape[1]
    for q in range(len(place_keys)):
        place, place_keys[q, k - 1] = 0, np.inf
        for i in range(nearest.keys.shape[1]):
            for _ in range(min(_row_count(starts, nearest.points[q, i], own_points[q]), k - place)):
                place_keys[q, place] = nearest.keys[q, i]
                place += 1
            if place == k:
                break


@kernel
def _choose_rows(
    found: Found, groups: Distinct, own_rows: np.ndarray, cursors: np.ndarray, rows: np.ndarray
) -> None:
    """Within a level, merge the points' ascending rows."""
    for q in range(len(found.which)):
        query, points, place, first = found.which[q], found.nearest.points[q], 0, 0
        while place < rows.shape[1]:
            stop = _level_end(found.nearest.keys[q], first)
            for i in range(first, stop):
                cursors[i] = groups.starts[points[i]]
            while place < rows.shape[1]:
                chosen, row = NOBODY, len(groups.members)
                for i in range(first, stop):
                    if (
                        cursors[i] < groups.starts[points[i] + 1]
                        and groups.members[cursors[i]] < row
                    ):
                        chosen, row = i, groups.members[cursors[i]]
                if chosen == NOBODY:
                    break
                cursors[chosen] += 1
                rows[query, place] = row
                place += row != own_rows[query]
            first = stop


@step
def _add_ballot(ballots: Csr, at: int, sign: float, level: np.ndarray) -> None:
    for entry in range(ballots.starts[at], ballots.starts[at + 1]):
        level[ballots.columns[entry]] += sign * ballots.values[entry]


@kernel
def _vote(
    found: Found,
    weights: np.ndarray,
    starts: np.ndarray,
    own_rows: np.ndarray,
    own_points: np.ndarray,
    by_row: Csr,
    by_point: Csr,
    level: np.ndarray,
    means: np.ndarray,
) -> None:
    """Nothing is divided by a level's size, so votes that are equal come out exactly equal."""
    k = weights.shape[1]
    for q in range(len(found.which)):
        query, place, first, total = found.which[q], 0, 0, 0.0
        votes = means[query]
        while place < k:
            stop, n_rows, weight = _level_end(found.nearest.keys[q], first), 0, 0.0
            level[:] = 0.0
            for point in found.nearest.points[q, first:stop]:
                n_rows += _row_count(starts, point, own_points[query])
                _add_ballot(by_point, point, 1.0, level)
                if point == own_points[query]:
                    _add_ballot(by_row, own_rows[query], -1.0, level)
            for i in range(place, min(place + n_rows, k)):
                weight += weights[q, i]
            earlier, each = (n_rows, weight) if place + n_rows > k else (1, weight / max(n_rows, 1))
            for j in range(len(level)):
                votes[j] = votes[j] * earlier + level[j] * each
            total, place, first = total * earlier + n_rows * each, place + n_rows, stop
        for j in range(len(level)):
            votes[j] /= total
