"""What the families share in choosing a setting by cross-validation within the training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from clearfit.workflow.options import SEED
from clearfit.workflow.splits import Split, make_splits

# The more data, the fewer folds it takes to see where the loss is least.
_FOLDS, _FOLDS_IF_LARGE, _LARGE_CELLS = 5, 3, 1_000_000
_ROWS_FOR_ONE_SPLIT = 100_000
_LEAST_OF_A_CLASS = 10  # In a sample.


@dataclass(frozen=True)
class Tuning:
    """A setting, and where it came from."""

    value: float
    method: Literal["given", "cross-validation", "too few rows"]
    folds: int | None = None  # 1 if a single fold was held out.
    tried: tuple[float, ...] = ()
    sample: int | None = None  # How many rows were scored, if they were a sample.

    @classmethod
    def best(
        cls, tried: Sequence[float], losses: Any, folds: int, sample: int | None = None
    ) -> "Tuning":
        """The first setting with the least loss."""
        return cls(tried[int(np.argmin(losses))], "cross-validation", folds, tuple(tried), sample)

    def origin(self, loss: str, flag: str = "", grid: Sequence[float] = ()) -> str:
        """In words. `grid` runs from the strongest penalty to the weakest."""
        if self.method == "given":
            return "as given"
        if self.method == "too few rows":
            return "as the rows are too few to cross-validate it"
        where = "on a held-out fifth of the rows" if self.folds == 1 else f"in {self.folds} folds"
        if self.sample:
            where += f", on a sample of {self.sample:,} rows"
        if grid and self.value in (grid[0], grid[-1]):
            where += f", the {'strongest' if self.value == grid[0] else 'weakest'} tried"
        return f"chosen by {loss} {where}" + f" ({flag} fixes it)" * bool(flag)


def inner_splits(
    design: Any, y: np.ndarray, regression: bool, *, in_one_pass: bool = False
) -> list[Split]:
    """The folds to tune on. `in_one_pass` is for a model to which more folds cost no more."""
    if len(y) >= _ROWS_FOR_ONE_SPLIT and not in_one_pass:
        splits = make_splits(y, _FOLDS, regression)
        return splits[:1] if len(splits) == _FOLDS else splits
    is_large = len(y) * design.shape[1] >= _LARGE_CELLS
    return make_splits(y, _FOLDS_IF_LARGE if is_large else _FOLDS, regression)


def sample_rows(y: np.ndarray, size: int, regression: bool) -> np.ndarray:
    """About `size` seeded rows, in order. Classes keep their shares, but none is lost."""
    if len(y) <= size:
        return np.arange(len(y))
    shuffled = np.random.default_rng(SEED).permutation(len(y))
    if regression:
        return np.sort(shuffled[:size])
    counts = np.bincount(y)
    by_class = np.split(shuffled[y[shuffled].argsort(kind="stable")], counts.cumsum()[:-1])
    kept = [rows[: max(round(len(rows) * size / len(y)), _LEAST_OF_A_CLASS)] for rows in by_class]
    return np.sort(np.concatenate(kept))


def squared_error(outputs: np.ndarray, y: np.ndarray) -> float:
    """Summed over rows. For probabilities it is the Brier score, which no one mistake can sway."""
    errors = outputs - (y if outputs.ndim == 1 else y[:, None] == np.arange(outputs.shape[1]))
    return float((errors * errors).sum())


def squared_error_name(regression: bool) -> str:
    return "squared error" if regression else "Brier score"
