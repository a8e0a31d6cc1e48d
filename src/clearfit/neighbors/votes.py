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
from clearfit._runtime.ordering import sift_down, sort_heap
from clearfit.blocks.distinct import Distinct
from clearfit.neighbors.ballots import Ballots, add_ballot
from clearfit.neighbors.index import Index
from clearfit.neighbors.nearest import Nearest
from clearfit.neighbors.training import Prepared

GROWTH = 8  # Of the points that are asked for. A later search is cheap: it knows the distance.
HELD_POINTS = 1 << 16  # By all the queries of one search together.
TIED = 1 + 1e-13  # Keys this close are one level: 0.3 − 0.2 and 0.2 − 0.1 differ only in floats.
ROW, POINT = range(2)


class Asked(NamedTuple):
    queries: Any
    own: np.ndarray  # (queries, 2): a training row to leave out, and its point. Or empty.


class Found(NamedTuple):
    """Whole levels for some of the queries."""

    nearest: Nearest
    own: np.ndarray
    starts: np.ndarray  # Of each point's rows; empty if every point is one row.
    place_keys: np.ndarray  # (queries, k)

    def take(self, at: np.ndarray) -> "Found":
        nearest = Nearest(*(each.take(at, axis=0) for each in self.nearest))
        own = self.own[at] if len(self.own) else self.own
        return Found(nearest, own, self.starts, self.place_keys.take(at, axis=0))


def search(index: Index, asked: Asked, k: int) -> Iterator[tuple[np.ndarray, Found]]:
    """Which queries have been settled, and what was found for them."""
    (which, leaves), m = index.in_good_order(asked.queries), k + 1 + bool(len(asked.own))
    ceilings = np.full(len(which), np.inf)
    while len(which):
        m, met, unsettled = min(m, index.n_points), 0, []
        for first in range(0, len(which), size := max(HELD_POINTS // m, 1)):
            some = which[first : first + size]
            found = _search_once(index, asked, some, leaves, Nearest.below(ceilings[some], m), k)
            cuts = found.place_keys[:, -1] * TIED
            if m < index.n_points and (goes_on := cuts >= found.nearest.keys[:, -1]).any():
                unsettled.append(some[goes_on])
                met = max(met, int(found.nearest.met[goes_on].max()))
                ceilings[some[goes_on]] = np.nextafter(cuts[goes_on], np.inf)
                some, found = some[~goes_on], found.take(np.flatnonzero(~goes_on))
            if len(some):
                yield some, found
        which, m = np.concatenate(unsettled or [which[:0]]), met + 1 if met >= m else m * GROWTH


def _search_once(
    index: Index, asked: Asked, some: np.ndarray, leaves: np.ndarray, nearest: Nearest, k: int
) -> Found:
    queries = asked.queries
    if isinstance(queries, np.ndarray):
        queries = queries.take(some, axis=0)
    elif len(some) < queries.shape[0]:  # Sparse ones are never reordered.
        queries = queries[some]
    index.search(queries, leaves[some], nearest)
    starts = index.groups.starts[: None if index.groups.has_repeats else 0]
    own = asked.own[some] if len(asked.own) else asked.own
    found = Found(nearest, own, starts, np.empty((len(some), k)))
    if not _fill_places(found):
        raise FloatingPointError
    return found


def neighbours(known: Prepared, asked: Asked, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Distances and rows, (queries, k). Among tied rows the first come first."""
    shape = (asked.queries.shape[0], k)
    keys, rows = np.empty(shape), np.empty(shape, np.intp)
    for which, found in search(known.index, asked, k):
        keys[which] = found.place_keys
        _choose_rows(found, known.index.groups, np.empty(k), which, rows)
    return known.index.distances(keys), rows


def averages(
    known: Prepared, asked: Asked, k: int, weigh: Callable[[np.ndarray], np.ndarray] | None
) -> np.ndarray:
    """The neighbours' weighted mean ballot."""
    means = np.empty((asked.queries.shape[0], known.by_row.width))
    for which, found in search(known.index, asked, k):
        keys, room = found.place_keys, np.zeros((2, means.shape[1]))
        weights = np.ones(keys.shape) if weigh is None else weigh(known.index.distances(keys))
        _vote(found, weights, known.by_row, known.by_point, room[0], room[1], which, means)
    return means


@step
def _is_own(found: Found, q: int, point: int) -> bool:
    return len(found.own) > 0 and found.own[q, POINT] == point


@step
def _row_count(found: Found, q: int, point: int) -> int:
    count = found.starts[point + 1] - found.starts[point] if len(found.starts) else 1
    return count - _is_own(found, q, point)


@step
def _level_end(keys: np.ndarray, first: int) -> int:
    stop = first + 1
    while stop < len(keys) and keys[np.uint64(stop)] <= keys[np.uint64(first)] * TIED:
        stop += 1
    return stop


@kernel
def _fill_places(found: Found) -> bool:
    """False if a distance overflowed."""
    keys, k = found.place_keys, found.place_keys.shape[1]
    for q in range(len(keys)):
        i, left = -1, 0
        for place in range(k):
            while left == 0 and i + 1 < found.nearest.keys.shape[1]:
                i += 1
                left = _row_count(found, q, found.nearest.points[q, np.uint64(i)])
            keys[q, place], left = found.nearest.keys[q, np.uint64(i)], left - 1
        if not keys[q, k - 1] < np.inf:
            return False
    return True


@kernel
def _choose_rows(
    found: Found, groups: Distinct, first_rows: np.ndarray, which: np.ndarray, rows: np.ndarray
) -> None:
    """A heap keeps each level's first rows, as many as there are places left."""
    for q in range(len(which)):
        place, first = 0, 0
        while place < rows.shape[1]:
            stop, n_rows = _level_end(found.nearest.keys[q], first), 0
            for point in found.nearest.points[q, first:stop]:
                n_rows += _row_count(found, q, point)
            count, chosen = min(n_rows, rows.shape[1] - place), rows[which[q], place:]
            first_rows[:count] = np.inf
            for point in found.nearest.points[q, first : stop if count else first]:
                for row in groups.members[groups.starts[point] : groups.starts[point + 1]]:
                    if row >= first_rows[0]:
                        break
                    if not (len(found.own) > 0 and row == found.own[q, ROW]):
                        sift_down(first_rows, chosen, count, 0, float(row), row)
            sort_heap(first_rows, chosen, count)
            place, first = place + count, stop


@kernel
def _vote(
    found: Found,
    weights: np.ndarray,
    by_row: Ballots,
    by_point: Ballots,
    votes: np.ndarray,
    level: np.ndarray,
    which: np.ndarray,
    means: np.ndarray,
) -> None:
    """Nothing is divided by a level's size, so votes that are equal come out exactly equal."""
    k = weights.shape[1]
    for q in range(len(which)):
        points, place, first, total = found.nearest.points[q], 0, 0, 0.0
        while place < k:
            stop, point = _level_end(found.nearest.keys[q], first), points[np.uint64(first)]
            if (
                stop == first + 1
                and _row_count(found, q, point) == 1
                and not _is_own(found, q, point)
            ):
                add_ballot(by_point, point, weights[q, np.uint64(place)], votes)
                total, place, first = total + weights[q, np.uint64(place)], place + 1, stop
                continue
            n_rows, weight = 0, 0.0
            for i in range(first, stop):
                n_rows += _row_count(found, q, points[i])
                add_ballot(by_point, points[i], 1.0, level)
                if _is_own(found, q, points[i]):
                    add_ballot(by_row, found.own[q, ROW], -1.0, level)
            for i in range(place, min(place + n_rows, k)):
                weight += weights[q, i]
            # Where rows share places, the earlier votes are multiplied instead of these divided.
            earlier, each = (n_rows, weight) if place + n_rows > k else (1, weight / max(n_rows, 1))
            for j in range(len(votes)):
                votes[j], level[j] = votes[j] * earlier + level[j] * each, 0.0
            total, place, first = total * earlier + n_rows * each, place + n_rows, stop
        for j in range(len(votes)):
            means[np.uint64(which[q]), j], votes[j] = votes[j] / total, 0.0
