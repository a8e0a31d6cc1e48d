"""Measuring every sparse point, for the metrics that no screen serves."""

from typing import Any, NamedTuple

from clearfit._runtime.jit import kernel
from clearfit._runtime.pool import stop_if_abandoned
from clearfit.blocks.block import Rows, whole
from clearfit.neighbors.metrics import Metric, key_to_point
from clearfit.neighbors.nearest import Nearest, offer, sort_all

CALL_WORK = 1 << 23


class SparseScan(NamedTuple):
    points: Any

    def search(self, metric: Metric, queries: Any, nearest: Nearest) -> None:
        n, points, asked = self.points.shape[0], whole(self.points), whole(queries)
        size = CALL_WORK // (queries.size + queries.shape[0] * (self.points.size // n + 1)) + 1
        for start in range(0, n, size):
            stop_if_abandoned()
            _scan(metric, points, start, min(start + size, n), asked, nearest)
        sort_all(nearest)


@kernel
def _scan(
    metric: Metric, points: Rows, start: int, stop: int, queries: Rows, nearest: Nearest
) -> None:
    for q in range(queries.shape[0]):
        for i in range(start, stop):
            offer(nearest, q, key_to_point(points, i, metric, queries, q), i)
