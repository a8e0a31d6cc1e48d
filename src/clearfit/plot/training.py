"""How a fit went: its losses, and its path across the objective."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from clearfit.errors import UserError
from clearfit.plot.canvas import legend, name_axes, panel
from clearfit.plot.inputs import given_names, last_step, mesh, numbers, padded, require, series
from clearfit.plot.look import INK, marker, stroke
from clearfit.plot.wording import label, written

HUGE = 1e100  # Matplotlib's transforms overflow not far beyond the square of this.
FEW = 25  # Up to this many steps each get a marker.
CELLS = 60
CONTOURS = 11


def loss_curves(
    fits: Any,
    *,
    against: str = "iteration",
    optimum: float | None = None,
    log: bool = False,
    measure: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The loss at each iteration, or with `optimum` its gap to that value on a log axis.

    `fits` is a model, a History, an array of losses, or a dict from label to those.
    """
    if against not in ("iteration", "seconds"):
        raise UserError(f'against must be "iteration" or "seconds", not {against!r}.')
    curves = [(name, *_curve(fit, against, optimum)) for name, fit in series(fits)]
    losses = [loss[np.isfinite(loss)] for _, _, loss in curves if np.isfinite(loss).any()]
    wants_log = log or optimum is not None or all(map(_explodes, losses))
    log = wants_log and any((x > 0).any() for x in losses) and all((x >= 0).all() for x in losses)
    with panel(ax) as ax:
        for k, (name, steps, loss) in enumerate(curves):
            dots = marker(k) if len(loss) <= FEW else ""
            ax.plot(steps, loss, label=name, marker=dots, **stroke(k))
        if log:
            ax.set_yscale("log")
        _frame_the_settled(ax, losses, log)
        if against == "iteration":
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        default = label("loss" if optimum is None else "gap")
        name_axes(ax, label(against), written(measure) if measure else default, grid=True)
        legend(ax)
        return ax


def _history(fit: Any) -> Any:
    """A model's, a Result's or a DivergenceError's history. Anything else is returned as it is."""
    if hasattr(fit, "fit"):
        require(fit := last_step(fit), "history_")
        return fit.history_
    return getattr(fit, "history", fit)


def _curve(fit: Any, against: str, optimum: float | None) -> tuple[np.ndarray, np.ndarray]:
    history = _history(fit)
    loss = numbers(getattr(history, "loss", history), "The losses")
    if loss.ndim != 1 or len(loss) == 0:
        raise UserError(f"The losses must be a list of numbers, not of the shape {loss.shape}.")
    if against == "seconds" and not hasattr(history, "seconds"):
        raise UserError('against="seconds" needs a model or a History; an array has no times.')
    if optimum is not None:  # A smaller gap is rounding, and a log axis has no zero.
        loss = np.maximum(loss - optimum, np.finfo(float).eps * (abs(optimum) or abs(loss[0])))
    steps = history.seconds if against == "seconds" else np.arange(len(loss))
    return steps, np.where(abs(loss) < HUGE, loss, np.nan)


def _explodes(loss: np.ndarray) -> bool:
    return bool(loss[-1] > loss[0] + 9 * abs(loss[0]) > 0)


def _frame_the_settled(ax: Axes, losses: list[np.ndarray], log: bool) -> None:
    """Let a diverging curve leave by the top, or it would flatten the others."""
    settled = [loss for loss in losses if not _explodes(loss)]
    if len(settled) in (0, len(losses)):
        return
    shown = np.concatenate([*settled, *([loss[0], loss.min()] for loss in losses)])
    if log and (shown > 0).any():
        ax.set_ylim(shown[shown > 0].min() / 3, shown.max() * 1e3)
    else:
        span = np.ptp(shown) or 1.0
        ax.set_ylim(shown.min() - 0.05 * span, shown.max() + 0.6 * span)


def optimiser_paths(
    objective: Callable[[np.ndarray], float],
    paths: Any,
    *,
    names: Any = ("w", "b"),
    optimum: Any = None,
    limits: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Paths on the contours of `objective(point)`. `limits` is ((left, right), (bottom, top))."""
    across, up = given_names(names, 2, "names")
    trails = [(name, _path(fit)) for name, fit in series(paths)]
    marks = np.empty((0, 2)) if optimum is None else _pairs([optimum], "optimum")
    if limits is None:
        held = [path[:3] if _diverges(objective, path) else path for _, path in trails]
        limits = padded(np.vstack([marks, *held]), 0.2)
    limits = _pairs(np.reshape(limits, (-1, 2)), "limits")
    with panel(ax) as ax:
        _contours(ax, objective, limits)
        for k, (name, path) in enumerate(trails):
            if _diverges(objective, path):
                path = _until_gone(path, limits)
            every = 1 if len(path) <= FEW else [0, len(path) - 1]
            ax.plot(*path.T, label=name, marker=marker(k), markevery=every, lw=1.2, **stroke(k))
        starts = np.array([path[0] for _, path in trails])
        ax.plot(*starts.T, "o", color=INK, markerfacecolor="white", ms=6, label=label("start"))
        if len(marks):
            ax.plot(*marks.T, "*", color=INK, markersize=9, label=label("optimum"))
        ax.set(xlim=limits[0], ylim=limits[1])
        name_axes(ax, across, up)
        legend(ax)
        return ax


def _pairs(values: Any, what: str) -> np.ndarray:
    pairs = numbers(values, what)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or len(pairs) == 0:
        raise UserError(f"{what} must have two parameters, but has the shape {pairs.shape}.")
    return pairs


def _path(fit: Any) -> np.ndarray:
    history = _history(fit)
    if (path := getattr(history, "path", history)) is None:
        raise UserError("This fit kept no path. Fit it with record_path=True.")
    path = _pairs(path, "A path")
    path = path[np.logical_and.accumulate((abs(path) < HUGE).all(axis=1))]
    if len(path) == 0:
        raise UserError("A path must start at a finite point.")
    return path


def _diverges(objective: Callable[[np.ndarray], float], path: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        ends = np.array([objective(path[0]), objective(path[-1])])
    return not np.isfinite(ends[1]) or _explodes(ends)


def _until_gone(path: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """After it has left the view for good, a diverging path would only scribble across it."""
    inside = ((limits[:, 0] <= path) & (path <= limits[:, 1])).all(axis=1)
    return path[: np.flatnonzero(inside).max(initial=0) + 2]


def _contours(ax: Axes, objective: Callable[[np.ndarray], float], limits: np.ndarray) -> None:
    grid = mesh(limits, CELLS)
    with np.errstate(all="ignore"):
        heights = np.array([objective(point) for point in grid.reshape(2, -1).T], float)
    finite = heights[np.isfinite(heights)]
    if len(finite) and np.ptp(finite) > 0:
        # The contours of a quadratic bowl are evenly spaced in the square root of its height.
        levels = np.unique(finite.min() + np.ptp(finite) * np.linspace(0.04, 0.95, CONTOURS) ** 2)
        surface = np.ma.masked_invalid(heights.reshape(CELLS, CELLS))
        ax.contour(*grid, surface, levels, colors="#BBBBBB", linewidths=0.7, linestyles="-")
