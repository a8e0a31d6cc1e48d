"""How a run ended, and how it got there."""

from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from clearfit.optim.problem import Point


class Status(Enum):
    CONVERGED = "the estimated gap to the optimum is within the tolerance"
    MAX_ITER = "the limit on iterations was reached"
    STALLED = "no step lowers the objective any further"
    STOPPED = "a callback asked to stop"
    DIVERGED = "the objective changed without bound"


@dataclass(frozen=True, eq=False)
class History:
    """One entry for the start, then one for each iteration."""

    loss: np.ndarray
    seconds: np.ndarray
    grad_norm: np.ndarray | None = None  # If the method has gradients.
    path: np.ndarray | None = None  # The points themselves, if they were recorded.


class Result(NamedTuple):
    point: Point
    previous: Point
    status: Status
    history: History

    @property
    def x(self) -> np.ndarray:
        return self.point.x

    @property
    def fun(self) -> float:
        return self.point.value

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def n_iter(self) -> int:
        return len(self.history.loss) - 1


class DivergenceError(ValueError):
    """A fixed learning rate made the objective grow without bound. `history` shows how."""

    def __init__(self, learning_rate: float, stable_rate: float, history: History) -> None:
        super().__init__(
            f"The loss diverged with learning_rate={learning_rate:g}: it went from "
            f"{history.loss[0]:.4g} to {history.loss[-1]:.4g} in {len(history.loss) - 1} "
            f"iterations. A stable rate is {stable_rate:.4g}; with learning_rate=None one is "
            "chosen for you."
        )
        self.learning_rate, self.stable_rate, self.history = learning_rate, stable_rate, history

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.learning_rate, self.stable_rate, self.history)
