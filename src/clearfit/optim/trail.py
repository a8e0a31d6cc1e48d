"""What the driver remembers of a run, and what it can tell from that."""

import math
import time

import numpy as np

from clearfit.optim.problem import Point, curvature_change
from clearfit.optim.result import History

ROUNDING_GAP = 1e-13  # A relative gap that a sum of many rounded terms can barely show.
STEADY_CURVATURE = 1.05  # The factor by which it may have changed, in any coordinate.
IDLE_STEPS = 4  # So many steps without a new lowest value show that only rounding is left.
# A bounded loss can leap, but it does not go on rising.
EXPLODING_STEPS, EXPLODING_GROWTH = 10, 1e6


class Trail:
    """The last two points, and the history of all."""

    def __init__(self, start: Point, started: float | None, record_path: bool) -> None:
        self._started = time.perf_counter() if started is None else started
        self._entries: list[tuple[float, float, float]] = []
        self._path: list[np.ndarray] | None = [] if record_path else None
        self.point = start
        self.gap = self._lowest = math.inf  # The gap is the latest estimate, relative to |f|.
        self.n_iter = -1
        self.idle = self._rises = 0
        self.extend(start)

    def extend(self, point: Point) -> None:
        self.previous, self.point = self.point, point
        self.n_iter += 1
        self.idle = 0 if point.value < self._lowest else self.idle + 1
        self._rises = self._rises + 1 if point.value > self.previous.value else 0
        self._lowest = min(self._lowest, point.value)
        grad_norm = math.sqrt(point.gradient.dot(point.gradient))
        self._entries.append((point.value, time.perf_counter() - self._started, grad_norm))
        if self._path is not None:
            self._path.append(point.x)

    def trusts_gap(self) -> bool:
        """Whether the quadratic model behind an estimate of the gap held over the last step."""
        return self.n_iter > 0 and (
            self.gap <= ROUNDING_GAP
            or curvature_change(self.previous.curvature, self.point.curvature) <= STEADY_CURVATURE
        )

    def is_idle(self) -> bool:
        return self.idle >= IDLE_STEPS

    def is_exploding(self) -> bool:
        first = abs(self._entries[0][0])
        return self._rises >= EXPLODING_STEPS and self.point.value > EXPLODING_GROWTH * first

    def history(self) -> History:
        loss, seconds, grad_norm = np.array(self._entries).T.copy()
        return History(loss, seconds, grad_norm, np.array(self._path) if self._path else None)
