"""The difference between two models on the same held-out rows.

Both find the same rows hard, so their errors move together, and two intervals can overlap although
one model is plainly ahead. The difference has each row's influence on one less that on the other.
"""

import math
from typing import NamedTuple

import numpy as np

from clearfit.workflow.estimates import Estimate, Interval, Sampling, ratio
from clearfit.workflow.metrics import _auc, _log_loss
from clearfit.workflow.validation import HeldOut

LOSSES = ("log_loss", "rmse")  # Of the other metrics, more is better.


class Gap(NamedTuple):
    """How far one model is behind another, in the metric's units."""

    behind: float
    interval: Interval | None  # 95%. None with only one row or group.

    @property
    def is_clear(self) -> bool:
        return self.interval is not None and self.interval[0] > 0


class _Paired(Sampling):
    def reach(self, difference: Estimate) -> float | None:
        """Half of the interval's width."""
        return None if self.units < 2 else self._quantile * math.sqrt(self._variance(difference))


def gap(metric: str, held: HeldOut, best: HeldOut) -> Gap:
    weight = np.ones(len(held.y)) if held.weight is None else held.weight
    # Errors are squared in units of the largest, so that none overflows.
    unit = max(abs(each.outputs - each.y).max() for each in (held, best)) if metric == "rmse" else 1
    own, other = (_estimate(metric, each, weight, unit or 1) for each in (held, best))
    behind = (own.value - other.value) * (1 if metric in LOSSES else -1)
    difference = Estimate(behind, own.influence - other.influence, own.trials)
    if (reach := _Paired(weight, held.group).reach(difference)) is None:
        return Gap(float(unit * behind), None)
    behind, reach = float(unit * behind), float(unit * reach)
    return Gap(behind, (behind - reach, behind + reach))


def _estimate(metric: str, held: HeldOut, weight: np.ndarray, unit: float) -> Estimate:
    if metric == "rmse":
        found = ratio(((held.outputs - held.y) / unit) ** 2, 1, weight)
        if found and (root := math.sqrt(found.value)):
            found = Estimate(root, found.influence / (2 * root), found.trials)
    elif metric == "accuracy":
        found = ratio(held.y == held.predicted, 1, weight)
    else:
        found = (_auc if metric == "auc" else _log_loss)(held.y, held.outputs, weight)
    assert found is not None  # A model is ranked only by a metric that it has.
    return found
