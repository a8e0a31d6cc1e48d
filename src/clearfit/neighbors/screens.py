"""Searches for Euclidean distance that meet every point, but measure few.

‖q − x‖² = ‖q‖² + ‖x‖² − 2 q·x makes a tile of distances a matrix product, which for dense rows is
in float32 and about a centre. Rounding moves it by less than δ·(‖q‖² + ‖x‖²), with δ = (d + 8)·ε.
So a point's key is at least floor − 2·score, where

    floor = (1 − δ)·‖q‖²,    score = q·x − (1 − δ)·‖x‖²/2

A point that by this cannot beat the query's m-th best is passed over. Every other is measured by
direct differences, so the screen changes only the speed.
"""

from typing import Any, NamedTuple

import numpy as np

from clearfit._runtime.jit import kernel, step
from clearfit._runtime.ordering import sift_down
from clearfit._runtime.pool import stop_if_abandoned
from clearfit._runtime.simd import aligned, lowest_bit, run_not_below
from clearfit._runtime.tiles import RUN
from clearfit.blocks import MemoryBlocks
from clearfit.blocks.block import Csr, whole
from clearfit.blocks.centring import typical_row
from clearfit.blocks.products import add_products, by_column
from clearfit.neighbors.metrics import Metric, key_to_point, squared_distance
from clearfit.neighbors.nearest import Nearest, offer, sort_all

TILE_POINTS = 256  # With a task's queries, the scores take 2 MB.
SPARSE_TILE_POINTS = 4096
UNDERFLOW = 1e-30  # More than float32 loses to underflow, as the points span about 1.
FAR = 1e30  # A row with a larger squared norm could overflow, and passes every screen.
LOWEST_SCORE = -1e38  # Below it, a score marks a point that was already measured.
DEAR_COLUMNS = 100  # From here on, measuring a point costs more than ranking its score.


class _Search(NamedTuple):
    metric: Metric
    points: Any  # Both are arrays, or both `Csr`.
    queries: Any
    floors: np.ndarray
    nearest: Nearest
    shortlist: Nearest  # Scratch for one query's highest scores, negated. It may be empty.

    @classmethod
    def of(
        cls, screen: Any, metric: Metric, queries: Any, norms: np.ndarray, nearest: Nearest
    ) -> "_Search":
        floors = np.where(norms < FAR, screen.kept_share * norms - UNDERFLOW, -np.inf)
        is_dear = not isinstance(queries, np.ndarray) or queries.shape[1] >= DEAR_COLUMNS
        shortlist = Nearest.below(np.zeros(int(is_dear)), nearest.keys.shape[1])
        return cls(metric, whole(screen.points), whole(queries), floors, nearest, shortlist)


class Screen(NamedTuple):
    points: np.ndarray
    centre: np.ndarray
    tiles: list[np.ndarray]  # Transposed: x, and then −(1 − δ)·‖x‖²/2.
    kept_share: float  # 1 − δ

    @classmethod
    def build(cls, points: np.ndarray) -> "Screen":
        kept_share = 1 - (points.shape[1] + 8) * 2.0**-23
        screen = cls(points, typical_row(MemoryBlocks(points)), [], kept_share)
        for start in range(0, len(points), TILE_POINTS):
            tile, _ = screen._extended(points[start : start + TILE_POINTS], is_query=False)
            screen.tiles.append(tile.T)
        return screen

    def search(self, metric: Metric, queries: np.ndarray, nearest: Nearest) -> None:
        extended, norms = self._extended(queries, is_query=True)
        search = _Search.of(self, metric, queries, norms, nearest)
        room = aligned(len(norms) * TILE_POINTS // 2).view(np.float32)
        for number, tile in enumerate(self.tiles):
            stop_if_abandoned()
            scores = room[: len(norms) * tile.shape[1]].reshape(len(norms), -1)
            _meet_tile(np.matmul(extended, tile, out=scores), number * TILE_POINTS, search)
        sort_all(nearest)

    def _extended(self, rows: np.ndarray, is_query: bool) -> tuple[np.ndarray, np.ndarray]:
        """Centred rows with one more column, which for a query is 1; and ‖x‖²."""
        extended, norms = np.empty((len(rows), rows.shape[1] + 1), np.float32), np.empty(len(rows))
        _centre(rows, self.centre, extended, norms)
        extended[:, -1] = 1.0 if is_query else _offsets(norms, self.kept_share)
        return extended, norms


class SparseScreen(NamedTuple):
    points: Any
    tiles: list[Csr]  # By column.
    offsets: np.ndarray  # −(1 − δ)·‖x‖²/2
    kept_share: float

    @classmethod
    def build(cls, points: Any) -> "SparseScreen":
        (n, d), norms = points.shape, _squared_norms(points)
        size = max(
            SPARSE_TILE_POINTS, n * d // max(points.size, d)
        )  # A tile's index has d entries.
        parts = (points[at : at + size] for at in range(0, n, size)) if n > size else [points]
        kept_share = 1 - (d + 8) * 2.0**-52
        return cls(points, list(map(by_column, parts)), _offsets(norms, kept_share), kept_share)

    def search(self, metric: Metric, queries: Any, nearest: Nearest) -> None:
        search, start = _Search.of(self, metric, queries, _squared_norms(queries), nearest), 0
        for tile in self.tiles:
            stop_if_abandoned()
            offsets = self.offsets[start : start + tile.shape[1]]
            _meet_sparse_tile(tile, offsets, aligned(len(offsets)), start, search)
            start += len(offsets)
        sort_all(nearest)


def _offsets(norms: np.ndarray, kept_share: float) -> np.ndarray:
    """The points' own part of their scores."""
    return np.where(norms < FAR, -kept_share / 2 * norms, np.inf)


def _squared_norms(rows: Any) -> np.ndarray:
    row_of = np.arange(rows.shape[0]).repeat(np.diff(rows.indptr))
    return np.bincount(row_of, rows.data[: len(row_of)] ** 2, rows.shape[0]).astype(np.float64)


@kernel
def _centre(rows: np.ndarray, centre: np.ndarray, extended: np.ndarray, norms: np.ndarray) -> None:
    """A far row becomes zero."""
    for i in range(len(rows)):
        norms[i] = squared_distance(centre, rows[i])
        is_near = norms[i] < FAR
        for j in range(len(centre)):
            extended[i, j] = rows[i, j] - centre[j] if is_near else 0.0


@kernel
def _meet_tile(scores: np.ndarray, start: int, search: _Search) -> None:
    for q in range(len(scores)):
        _measure_hopeful(scores[q], start, search, q)


@kernel
def _meet_sparse_tile(
    tile: Csr, offsets: np.ndarray, scores: np.ndarray, start: int, search: _Search
) -> None:
    for q in range(len(search.floors)):
        for i in range(len(scores)):
            scores[i] = offsets[i]
        if search.floors[q] > -np.inf:
            add_products(search.queries, q, tile, scores)
        _measure_hopeful(scores, start, search, q)


@step
def _measure_hopeful(scores: np.ndarray, start: int, search: _Search, q: int) -> None:
    if start == 0 and len(search.shortlist.keys):
        _measure_likeliest(scores, search, q)
    bar = _bar(search, q)
    for first in range(0, len(scores), RUN):
        hopeful = _not_below(scores, first, bar)
        while hopeful:
            i, hopeful = first + lowest_bit(hopeful), hopeful & (hopeful - 1)
            if not scores[np.uint64(i)] < bar:
                _measure(search, q, start + i)
                bar = _bar(search, q)


@step
def _measure_likeliest(scores: np.ndarray, search: _Search, q: int) -> None:
    """With the highest scores first, the bar is at once about as high as it will get."""
    negated, places = search.shortlist.keys[0], search.shortlist.points[0]
    for at in range(len(places)):
        negated[at], places[at] = -_bar(search, q), -1
    for first in range(0, len(scores), RUN):
        hopeful = _not_below(scores, first, -negated[0])
        while hopeful:
            i, hopeful = first + lowest_bit(hopeful), hopeful & (hopeful - 1)
            if -scores[np.uint64(i)] < negated[0]:
                sift_down(negated, places, len(places), 0, -scores[np.uint64(i)], i)
    for i in places:
        if i >= 0:
            _measure(search, q, i)
            scores[i] = -np.inf


@step
def _not_below(scores: np.ndarray, first: int, bar: float) -> int:
    """A bit for each score of a run that may reach the bar. Rounding the bar keeps every order."""
    left = len(scores) - first
    return run_not_below(scores, first, bar) if left >= RUN else (1 << left) - 1


@step
def _bar(search: _Search, q: int) -> float:
    bar = (search.floors[q] - search.nearest.keys[q, 0]) / 2
    return bar if bar > LOWEST_SCORE else LOWEST_SCORE


@step
def _measure(search: _Search, q: int, point: int) -> None:
    search.nearest.met[q] += 1
    key = key_to_point(search.points, point, search.metric, search.queries, q)
    offer(search.nearest, q, key, point)
