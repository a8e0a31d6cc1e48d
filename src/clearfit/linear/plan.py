"""The cost model: which curvature an objective can afford, and from how many rows.

A sample of the rows gives a start and a Hessian at a small part of the cost. It can only speed a
fit up: gradients, and so convergence, come from all rows.
"""

import numpy as np

from clearfit.linear import curvature
from clearfit.linear.objective import LinearObjective
from clearfit.optim import Newton, Point, wolfe
from clearfit.optim.preconditioner import Approximation
from clearfit.optim.problem import curvature_change

# Costs are in passes over all rows; work is in the unit of `blocks.memory`.
NEWTON_COST = 3.0  # Up to here, a fresh exact Hessian at every step is the quickest method.
AFFORDABLE_COST = 60.0  # About what a diagonal preconditioner would waste on raw data.
AFFORDABLE_WORK = 2e8  # Some ten milliseconds, which nobody misses.
BY_CLASS_SAVING = 3.0  # Matrices by class need more passes, so they must be this much cheaper.
MAX_MATRIX_ENTRIES = 6000**2  # 290 MB.
# From the null model the curvature changes fast, so a matrix that costs more than this waits
# until half of its cost has gone into steps with the diagonal.
EARLY_COST = 4.0

SAMPLE_COST = 0.5
LEAST_ROWS_PER_UNKNOWN = 12  # A sample's Hessian is then right within a factor of two.
START_ROWS_PER_UNKNOWN = 40
LEAST_SAMPLE = 4000
FAITHFUL = 3.0  # A sample is dropped if it misjudges a column's curvature by more than this factor.
START_ITERATIONS = 8


class Plan:
    """Chooses a kind of curvature, "exact", "by class" or "diagonal", and supplies it."""

    def __init__(self, objective: LinearObjective) -> None:
        self.objective = objective
        self._pass = curvature.pass_work(objective)
        self._sample: LinearObjective | None = None
        self._sample_rows = self._rows_worth_sampling()
        self._has_waited = False
        exact = self._exact_cost(self._sample_rows)
        self.affords_exact = self._affords(exact, objective.size**2)
        self.kind = "exact" if self.affords_exact else "diagonal"
        if objective.n_scores > 1:
            by_class = curvature.by_class_work(objective) / self._pass
            saves = not self.affords_exact or exact > BY_CLASS_SAVING * by_class
            if saves and self._affords(by_class, objective.size * objective.shape[0]):
                self.kind = "by class"

    def best_solver(self) -> str:
        if self.kind != "exact":
            return "newton-cg"
        n_rows = self.objective.blocks.n_rows
        cheap = self._sample_rows == n_rows and self._exact_cost(n_rows) <= NEWTON_COST
        return "newton" if cheap else "lbfgs"

    def draw_sample(self, class_weights: np.ndarray) -> None:
        objective, rows = self.objective, self._sample_rows
        if self.kind == "exact" and rows < objective.blocks.n_rows:
            # Halfway to equal classes: a rare one tells more per row, but is not everything.
            shares = np.sqrt(class_weights) / np.sqrt(class_weights).sum()
            self._sample = objective.on(objective.blocks.sample(rows * shares / class_weights))

    def sample_optimum(self, x: np.ndarray) -> np.ndarray | None:
        """Where the sample's objective is least, to within its sampling error."""
        sample = self._sample
        if sample is None or sample.blocks.n_rows < START_ROWS_PER_UNKNOWN * sample.size:
            return None
        point, enough = sample(x), 0.5 * sample.size / sample.blocks.n_rows
        newton = newton_direction(sample)
        for _ in range(START_ITERATIONS if point.is_finite() else 0):
            step, gap = newton(point)
            if gap <= enough * point.value:
                return point.x + step
            point = wolfe(sample, point, step) or point
        return point.x

    def approximate(self, point: Point) -> Approximation:
        objective, sample = self.objective, self._sample
        if self.kind == "diagonal":
            return Approximation(curvature.diagonal_inverse(objective, point), 1.0, whole=False)
        if sample and curvature_change(sample(point.x).curvature, point.curvature) > FAITHFUL:
            self._sample = sample = None
        if self.kind == "exact":
            cost = self._exact_cost((sample or objective).blocks.n_rows)
        else:
            cost = curvature.by_class_work(objective) / self._pass
        if cost > EARLY_COST and not self._has_waited:
            self._has_waited = True
            return Approximation(
                curvature.diagonal_inverse(objective, point), cost / 2, whole=False
            )
        if self.kind == "exact":
            return Approximation(
                curvature.exact_inverse(objective, point, sample), cost, whole=True
            )
        return Approximation(curvature.by_class_inverse(objective, point), cost, whole=False)

    def _affords(self, cost: float, entries: int) -> bool:
        cheap = cost <= AFFORDABLE_COST or cost * self._pass <= AFFORDABLE_WORK
        return cheap and entries <= MAX_MATRIX_ENTRIES

    def _exact_cost(self, rows: float) -> float:
        return curvature.exact_work(self.objective, rows) / self._pass

    def _rows_worth_sampling(self) -> int:
        """All rows, if a sample would be more than a quarter of them."""
        n_rows = self.objective.blocks.n_rows
        if n_rows < 4 * LEAST_SAMPLE:
            return n_rows
        rows = n_rows * min(SAMPLE_COST / self._exact_cost(n_rows), 1 / 16)
        rows = max(rows, LEAST_ROWS_PER_UNKNOWN * self.objective.size, LEAST_SAMPLE)
        return int(rows) if rows <= n_rows / 4 else n_rows


def newton_direction(objective: LinearObjective) -> Newton:
    return Newton(lambda point: curvature.exact_inverse(objective, point))
