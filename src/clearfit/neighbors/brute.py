"""Searches that meet every point, a tile at a time.

For Euclidean distance, ‖q − x‖² = ‖q‖² + ‖x‖² − 2 q·x makes that a matrix product, here in float32
on centred rows. Rounding moves it by less than δ·(‖q‖² + ‖x‖²), with δ = (d + 8)·ε. A point whose
distance less that much cannot beat the query's m-th best is passed over. Every other is measured
by direct differences, so the screen changes only the speed.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from clearfit._runtime.jit import kernel
from clearfit._runtime.pool import stop_if_abandoned
from clearfit._runtime.simd import aligned, lowest_bit, run_not_below
from clearfit._runtime.tiles import RUN
from clearfit.blocks import MemoryBlocks
from clearfit.blocks.block import Rows, whole
from clearfit.blocks.centring import typical_row
from clearfit.neighbors.metrics import Metric, key_to_point, squared_distance
from clearfit.neighbors.nearest import Nearest, offer, put_in_order

TILE_POINTS = 512  # With a few hundred queries, the scores stay in the second-level cache.
SPARSE_TILE_POINTS = 4096
SCAN_CALL_WORK = 1 << 23
UNDERFLOW = 1e-30  # More than float32 loses to underflow, as the points span about 1.
FAR = 1e30  # A row with a larger squared norm could overflow, and passes every screen.


class SparseScan(NamedTuple):
    points: Any

    def search(self, metric: Metric, queries: Any, nearest: Nearest) -> None:
        n, points, asked = self.points.shape[0], whole(self.points), whole(queries)
        size = SCAN_CALL_WORK // (queries.size + queries.shape[0] * (self.points.size // n + 1)) + 1
        for start in range(0, n, size):
            stop_if_abandoned()
            _scan(metric, points, start, min(start + size, n), asked, nearest)
        _sort(nearest)


class Screen(NamedTuple):
    points: Any
    centre: np.ndarray
    tiles: list[Any]  # Transposed: x, and then −(1 − δ)·‖x‖²/2.
    kept_share: float  # 1 − δ

    @classmethod
    def build(cls, points: Any) -> "Screen":
        n, d = points.shape
        if sparse.issparse(points):
            centre, size, error = np.empty(0), SPARSE_TILE_POINTS, 2.0**-52
        else:
            centre = typical_row(MemoryBlocks(points))
            size, error = TILE_POINTS, 2.0**-23
        screen = cls(points, centre, [], 1 - (d + 8) * error)
        if sparse.issparse(points):  # Each transposed tile has an index as long as a row.
            size = max(size, n * d // max(points.size, d))
        for start in range(0, n, size):
            tile, _ = screen._extended(points[start : start + size], -screen.kept_share / 2, 0.0)
            screen.tiles.append(tile.T.tocsr() if sparse.issparse(tile) else tile.T)
        return screen

    def search(self, metric: Metric, queries: Any, nearest: Nearest) -> None:
        extended, norms = self._extended(queries, 0.0, 1.0)
        floors = np.where(norms < FAR, self.kept_share * norms - UNDERFLOW, -np.inf)
        points, asked, start = whole(self.points), whole(queries), 0
        room = aligned(len(norms) * TILE_POINTS // 2).view(np.float32)
        for tile in self.tiles:
            stop_if_abandoned()
            if sparse.issparse(tile):
                scores = (extended @ tile).toarray()
            else:
                scores = room[: len(norms) * tile.shape[1]].reshape(len(norms), -1)
                np.matmul(extended, tile, out=scores)
            _recheck(scores, floors, metric, points, start, asked, nearest)
            start += tile.shape[1]
        _sort(nearest)

    def _extended(self, rows: Any, factor: float, constant: float) -> tuple[Any, np.ndarray]:
        """Centred rows with one more column, factor·‖x‖² + constant; and ‖x‖²."""
        if sparse.issparse(rows):
            norms = np.ravel(rows.multiply(rows).sum(axis=1))
            last = sparse.csr_array(
                np.where(norms < FAR, factor * norms + constant, constant or np.inf)[:, None]
            )
            return sparse.hstack([rows, last], "csr"), norms
        extended, norms = np.empty((len(rows), rows.shape[1] + 1), np.float32), np.empty(len(rows))
        _centre(rows, self.centre, extended, norms)
        extended[:, -1] = factor * norms + constant
        extended[~(norms < FAR)] = np.append(np.zeros(rows.shape[1]), constant or np.inf)
        return extended, norms


@kernel
def _centre(rows: np.ndarray, centre: np.ndarray, centred: np.ndarray, norms: np.ndarray) -> None:
    for i in range(len(rows)):
        for j in range(len(centre)):
            centred[i, j] = rows[i, j] - centre[j]
        norms[i] = squared_distance(centre, rows[i])


@kernel
def _recheck(
    scores: np.ndarray,
    floors: np.ndarray,
    metric: Metric,
    points: Rows,
    start: int,
    queries: Rows,
    nearest: Nearest,
) -> None:
    """A point's key is at least floor − 2·score. Rounding the bar keeps every order."""
    count = scores.shape[1]
    for q in range(len(scores)):
        bar = (floors[q] - nearest.keys[q, 0]) / 2
        for first in range(0, count, RUN):
            hopeful = run_not_below(scores, (q, first), bar) if first + RUN <= count else -1
            while hopeful:
                i, hopeful = first + lowest_bit(hopeful), hopeful & (hopeful - 1)
                if i < count and not scores[q, i] < bar:
                    nearest.met[q] += 1
                    offer(
                        nearest, q, key_to_point(points, start + i, metric, queries, q), start + i
                    )
                    bar = (floors[q] - nearest.keys[q, 0]) / 2


@kernel
def _scan(
    metric: Metric, points: Rows, start: int, stop: int, queries: Rows, nearest: Nearest
) -> None:
    for q in range(queries.shape[0]):
        for i in range(start, stop):
            offer(nearest, q, key_to_point(points, i, metric, queries, q), i)


@kernel
def _sort(nearest: Nearest) -> None:
    for q in range(len(nearest.keys)):
        put_in_order(nearest, q)
