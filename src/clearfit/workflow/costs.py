"""Warn of a long fit, or refuse it, before it begins.

The time comes from each family's cost model and never from a clock, so a table has the same outcome
on every run and machine.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from clearfit.errors import UserError, counted
from clearfit.tables import Column, Table
from clearfit.workflow.encoding import Values, learn_encoders, row_keys
from clearfit.workflow.splits import OUTER_FOLDS

if TYPE_CHECKING:
    from clearfit.workflow.families import Family

MINUTE, HOUR = 60, 3600
WORTH_SAYING, TOO_LONG = 2 * MINUTE, 1.5 * HOUR


@dataclass(frozen=True)
class Workload:
    """The size of a fit. What takes work to count is counted only if a family asks."""

    columns: tuple[Column, ...]
    values: Values
    y: np.ndarray
    classes: int
    test: Table | None

    @property
    def rows(self) -> int:
        return len(self.y)

    @cached_property
    def distinct_rows(self) -> int:
        return pl.Series(row_keys(self.values)).n_unique()

    @cached_property
    def terms(self) -> int:
        return sum(len(each.terms) for each in learn_encoders(self.columns, self.values))


def total_seconds(recipe: "Family", work: Workload) -> float:
    """For the saved model, and for the test file or every fold."""
    # Choosing a threshold takes about as long as another four fits.
    fits = OUTER_FOLDS if recipe.options.chooses_threshold else 1
    if work.test is not None:
        return fits * recipe.seconds(work, 1.0, len(work.test))
    fold = recipe.seconds(work, 1 - 1 / OUTER_FOLDS, work.rows // OUTER_FOLDS)
    return fits * (recipe.seconds(work, 1.0, 0) + OUTER_FOLDS * fold)


def check_time(recipe: "Family", work: Workload, announce: Callable[[str], None]) -> None:
    """Announce minutes, and refuse hours unless they are allowed."""
    if (seconds := total_seconds(recipe, work)) < WORTH_SAYING:
        return
    wait = (
        f"--model {recipe.name} on {counted(work.rows, 'row')} may take about "
        f"{_duration(seconds)} on two cores. --model {recipe.faster} would be far quicker"
    )
    if seconds >= TOO_LONG and not recipe.options.allow_slow:
        raise UserError(f"{wait}. Use one of those or fewer rows, or give --allow-slow to go on.")
    announce(f"{wait}.")


def _duration(seconds: float) -> str:
    unit, name = (HOUR, "hour") if seconds >= TOO_LONG else (MINUTE, "minute")
    return counted(round(seconds / unit), name)
