"""What is known of some rows besides their predictors."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    y: np.ndarray  # Each row's quantity, or its class's position.
    weight: np.ndarray | None = None  # Above 0. A weight of k stands for k copies of the row.
    group: np.ndarray | None = None  # Codes from 0.
    time: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: np.ndarray | slice) -> "Rows":
        return Rows(*(each if each is None else each[rows] for each in vars(self).values()))

    @property
    def is_regression(self) -> bool:
        return self.y.dtype.kind == "f"

    @property
    def copies(self) -> np.ndarray:
        """The weights, which are 1 if none were given."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def total(self) -> float:
        return len(self) if self.weight is None else float(self.weight.sum())

    @property
    def method(self) -> str:
        """What keeps held-out rows apart from training rows."""
        return "time" if self.time is not None else "folds" if self.group is None else "groups"
