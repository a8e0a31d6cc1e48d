"""The panels that several experiments share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clearfit import plot
from clearfit.labs.descent.runs import Problem

MARGIN = 0.4
SHAPE = np.array([1.5, 1.0])  # A panel's width and height.
RUNAWAY = 10  # Times the loss at the start.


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
    ax: Any,
    problem: Problem,
    paths: Mapping[str, np.ndarray],
    names: tuple[str, str] = ("$w$", "$b$"),
) -> None:
    """Paths on the loss contours. Both axes have one unit, which keeps the contours' true shape."""
    optimum = problem.least_squares()
    paths = {label: _legible(problem, path) for label, path in paths.items()}
    seen = np.vstack([optimum, *paths.values()])
    middle, reach = (seen.min(axis=0) + seen.max(axis=0)) / 2, np.ptp(seen, axis=0) / 2
    reach = (1 + MARGIN) * max(reach / SHAPE) * SHAPE
    limits = np.column_stack([middle - reach, middle + reach])
    plot.optimiser_paths(problem.loss, paths, names=names, optimum=optimum, limits=limits, ax=ax)
    ax.set_aspect("equal")


def _legible(problem: Problem, path: np.ndarray) -> np.ndarray:
    """Of a diverging path, the part up to its first point far above the start."""
    ceiling = RUNAWAY * problem.loss(path[0])
    end = next((at for at, theta in enumerate(path) if problem.loss(theta) > ceiling), len(path))
    return path[: end + 1]
