"""Fitted curves, and what a setting does to scores and coefficients."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from clearfit.errors import UserError
from clearfit.plot import scatter
from clearfit.plot.canvas import legend, legend_columns, name_axes, panel
from clearfit.plot.draws import mean_of
from clearfit.plot.inputs import (
    Space,
    axis_names,
    given_names,
    last_step,
    numbers,
    padded,
    require,
    series,
    step_names,
    target,
)
from clearfit.plot.look import COLOURS, GREY, INK, colour, marker, stroke
from clearfit.plot.wording import label, literal, written


def polynomial_fit(
    models: Any,
    x: Any,
    y: Any,
    *,
    truth: Callable[[np.ndarray], Any] | None = None,
    names: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Regression curves through the rows. The view holds the rows, so a wild curve leaves it."""
    space = Space.of(x, 1)
    own_names = [_series_name(x, *space.names), _series_name(y, "$y$")]
    across, up = own_names if names is None else given_names(names, 2, "names")
    rows = Space.of(np.column_stack([space.rows, numbers(target(y, len(space.rows)), "y")]), 2)
    seen = rows.rows[rows.complete]
    left, right = space.limits(0.0)[0]
    grid = np.linspace(left, right, 400)
    curves = [(name, _predicted(model, x, grid)) for name, model in series(models)]
    with panel(ax) as ax:
        scatter.plain(ax, seen, label("rows"))
        heights = seen[:, 1]
        if truth is not None:
            true = np.broadcast_to(np.ravel(truth(grid)), grid.shape)
            ax.plot(grid, true, color=INK, linewidth=1, dashes=(4, 3), label=label("truth"))
            heights = np.append(heights, true[np.isfinite(true)])
        for k, (name, curve) in enumerate(curves):
            ax.plot(grid, curve, label=name or label("fit"), **stroke(k))
        ax.set_ylim(*padded(heights[:, None], 0.2)[0])
        name_axes(ax, across, up)
        legend(ax)
        return ax


def _series_name(values: Any, default: str) -> str:
    return literal(name, 32) if (name := getattr(values, "name", None)) else default


def _predicted(model: Any, x: Any, grid: np.ndarray) -> np.ndarray:
    require(model, "predict")
    return Space.of(x, 1, model=model).ask(model, "predict", grid[:, None])


def validation_curve(
    values: Any,
    scores: Any = None,
    *,
    name: str | None = None,
    measure: str | None = None,
    log_x: bool = False,
    log_y: bool = False,
    limit: Any = None,
    best: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Scores against a setting's values, or those of a fitted LogisticRegressionCV.

    `scores` maps labels to (values,) or (draws, values); the latter gets a 95% band for its mean.
    """
    if scores is None:
        search = _search(values)
        values, scores = search.Cs_, {label("held_out"): _by_fold(search, search.scores_)[0]}
        name, measure = name or "$C$", measure or _measure(search.scoring)
        log_x, best = True, np.ravel(search.C_)[0] if best is None else best
    values = numbers(values, "The values").ravel()
    means = [(legend_name, mean_of(draws, len(values))) for legend_name, draws in series(scores)]
    order = np.argsort(values)
    with panel(ax) as ax:
        for k, (legend_name, (mean, reach)) in enumerate(means):
            dots = marker(k) if len(values) <= 30 else ""
            ax.plot(values[order], mean[order], label=legend_name, marker=dots, **stroke(k))
            if reach is not None:
                low, high = (mean - reach)[order], (mean + reach)[order]
                ax.fill_between(values[order], low, high, color=colour(k), alpha=0.18, linewidth=0)
        if limit is not None:
            heights = np.broadcast_to(limit, values.shape)[order]
            ax.plot(values[order], heights, color=INK, lw=1, dashes=(4, 3), label=label("limit"))
        _mark(ax, best)
        _scale_values(ax, values, log_x)
        if log_y and any((mean.value > 0).any() for _, mean in means):
            ax.set_yscale("log")
        name_axes(ax, written(name or label("value")), written(measure or label("score")), True)
        legend(ax)
        return ax


def coefficient_paths(
    values: Any,
    coefficients: Any = None,
    *,
    name: str | None = None,
    names: Any = None,
    log_x: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Coefficients (values, columns) against a setting, or a LogisticRegressionCV's fold means.

    Up to eight that reach furthest from zero are named, and the rest are grey.
    """
    best, columns, classes = None, None, []
    if coefficients is None:
        search, columns = _search(values), step_names(values)
        values, name, best = search.Cs_, name or "$C$", np.ravel(search.C_)[0]
        coefficients = _mean_paths(search)
        classes = list(search.classes_) if len(search.coef_) > 1 else []
    values, paths = numbers(values, "The values").ravel(), numbers(coefficients, "coefficients")
    if paths.ndim != 2 or len(paths) != len(values):
        raise UserError(
            f"coefficients needs the shape ({len(values)}, columns), not {paths.shape}."
        )
    terms = axis_names(names, columns, paths.shape[1] // max(len(classes), 1))
    terms = [f"{literal(each, 12)}: {term}" for each in classes for term in terms] or terms
    order = np.argsort(values)
    largest = np.argsort(-np.nan_to_num(abs(paths)).max(axis=0))[: len(COLOURS)]
    with panel(ax) as ax:
        named = np.sort(largest[: 4 * legend_columns(ax, [terms[j] for j in largest])])
        ax.axhline(0, color=GREY, linewidth=0.6)
        for k, j in enumerate(named):
            ax.plot(values[order], paths[order, j], label=terms[j], zorder=3, **stroke(k))
        if rest := len(terms) - len(named):
            others = np.delete(paths, named, axis=1)[order].T
            joined = np.column_stack([others, np.full(rest, np.nan)]).ravel()  # One broken line.
            places = np.tile(np.append(values[order], np.nan), rest)
            ax.plot(places, joined, color="#BBBBBB", lw=0.6, label=label("more", count=rest))
        _mark(ax, best)
        _scale_values(ax, values, log_x)
        name_axes(ax, written(name or label("value")), label("coefficient"), grid=True)
        legend(ax)
        return ax


def _search(model: Any) -> Any:
    require(search := last_step(model), "Cs_")
    return search


def _by_fold(search: Any, values: Any) -> list[np.ndarray]:
    """Arrays of (folds, Cs, ...) at the chosen l1_ratio; in the legacy layout, one a class."""
    ratios = list(search.l1_ratios_)
    ratio = ratios.index(np.ravel(search.l1_ratio_)[0])
    if not isinstance(values, Mapping):
        return [values[:, ratio]]
    by_ratio = next(iter(search.scores_.values())).ndim == 3
    return [each[:, :, ratio] if by_ratio else each for each in values.values()]


def _mean_paths(search: Any) -> np.ndarray:
    width, count = search.coef_.shape[1], len(search.Cs_)
    paths = _by_fold(search, search.coefs_paths_)
    return np.hstack([each[..., :width].mean(axis=0).reshape(count, -1) for each in paths])


def _measure(scoring: Any) -> str:
    if scoring in (None, "neg_log_loss"):
        return label("neg_log_loss")
    return literal(scoring) if isinstance(scoring, str) else label("score")


def _mark(ax: Axes, best: float | None) -> None:
    if best is not None:
        ax.axvline(best, color=GREY, linewidth=1.1, linestyle=":", label=label("best", value=best))


def _scale_values(ax: Axes, values: np.ndarray, log: bool) -> None:
    if log and (values > 0).all():
        ax.set_xscale("log")
    elif log and values.any():  # Such as a penalty of 0 among powers of ten.
        ax.set_xscale("symlog", linthresh=abs(values[values != 0]).min())
    elif (values == values.round()).all():
        ax.xaxis.set_major_locator(MaxNLocator(9, integer=True, steps=[1, 2, 5, 10]))
