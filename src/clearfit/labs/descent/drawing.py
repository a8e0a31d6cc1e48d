"""The panels that several experiments share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clearfit import plot
from clearfit.labs.descent.runs import Problem

MARGIN = 0.35  # Around the start and the optimum, as a share of the distance between them.


def draw_lines(ax: Any, problem: Problem, lines: Mapping[str, np.ndarray]) -> None:
    """The rows, and a line for each θ. The view stays on the rows if a line has run away."""
    x, y = problem.X[:, 0], problem.y
    ends = np.array([min(x.min(), 0), x.max()])
    ax.scatter(x, y, s=18, color="0.25", zorder=3, rasterized=len(x) > 500)
    for at, (label, (w, b)) in enumerate(lines.items()):
        ax.plot(ends, w * ends + b, color=plot.COLOURS[at], linestyle=plot.LINES[at], label=label)
    low, high = min(y.min(), 0), y.max()
    ax.set(xlabel="$x$", ylabel="$y$", ylim=(low - 0.05 * (high - low), high + 0.25 * (high - low)))
    ax.legend(loc="upper left")


def draw_paths(
    ax: Any, problem: Problem, paths: Mapping[str, np.ndarray], names: tuple[str, str] = ("w", "b")
) -> None:
    """Paths on the loss contours, seen around the start and the optimum. One unit for both axes
    keeps the contours' true shape."""
    optimum = problem.least_squares()
    reach = (0.5 + MARGIN) * abs(optimum).max()
    limits = tuple((middle - reach, middle + reach) for middle in optimum / 2)
    plot.optimiser_paths(problem.loss, paths, names=names, optimum=optimum, limits=limits, ax=ax)
