"""Named estimates with their intervals: bars, and odds ratios."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from clearfit.errors import UserError
from clearfit.plot.canvas import (
    CHARACTER,
    ROW,
    legend,
    name_axes,
    name_columns,
    name_ticks,
    panel,
    room,
)
from clearfit.plot.draws import mean_of
from clearfit.plot.fonts import CJK, has_math
from clearfit.plot.inputs import given_names, last_step, numbers, require, series, step_names
from clearfit.plot.look import COLOURS, GREY, INK, colour
from clearfit.plot.wording import label, literal, written

HATCHES = ("", "///", "...", "xxx", "\\\\\\")
NAME_WIDTH = 26
FURTHEST = 1e6  # An odds ratio's axis stops here, and at its inverse.


def bars(
    groups: Any,
    values: Any,
    *,
    measure: str | None = None,
    limit: Any = None,
    horizontal: bool = False,
    name: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Bars from zero. `values` maps labels to (groups,), or to (draws, groups) for 95% intervals.

    `limit` is the Bayes limit, one for all groups or one for each; `name` says what the groups are.
    """
    groups = [written(group, NAME_WIDTH if horizontal else 40) for group in groups]
    means = [(series_name, mean_of(draws, len(groups))) for series_name, draws in series(values)]
    places, thickness = np.arange(len(groups)), 0.76 / len(means)
    with panel(ax) as ax:
        draw, span, along = (ax.barh, ax.vlines, "x") if horizontal else (ax.bar, ax.hlines, "y")
        for k, (series_name, (mean, reach)) in enumerate(means):
            look = {"color": colour(k), "hatch": HATCHES[k % len(HATCHES)], "edgecolor": "white"}
            whiskers = {f"{along}err": reach, "error_kw": {"lw": 0.9, "capsize": 2, "ecolor": INK}}
            centres = places + (k - (len(means) - 1) / 2) * thickness
            draw(centres, mean, thickness, label=series_name, lw=0, **look, **whiskers)
        if limit is not None:
            limits = np.broadcast_to(numbers(limit, "limit"), places.shape)
            dashed = {"color": INK, "linewidth": 1, "linestyle": "--", "label": label("limit")}
            span(limits, places - 0.46, places + 0.46, **dashed)
        titles = [
            label("group") if name is None else written(name),
            written(measure or label("value")),
        ]
        name_axes(ax, titles[horizontal], titles[not horizontal])
        ax.grid(True, axis=along)
        unused = 0 if horizontal or titles[0] else ROW  # The room for the x axis's name.
        legend(ax, drop=_name_groups(ax, groups, horizontal) - unused)
        return ax


def _name_groups(ax: Axes, groups: list[str], horizontal: bool) -> float:
    if horizontal:
        _name_rows(ax, groups)
        return 0.0
    width = room(ax)[0]
    wrapped = [_wrapped(group, int(width / len(groups) / CHARACTER)) for group in groups]
    return name_columns(ax, range(len(groups)), wrapped, width)


def _wrapped(name: str, width: int) -> str:
    """On up to three lines if that fits, and otherwise short enough to slant."""
    if has_math(name) or "\n" in name:
        return name
    chinese = bool(CJK.search(name))
    lines = textwrap.wrap(name, max(width // (1 + chinese), 1), break_long_words=chinese)
    fits = len(lines) <= 3 and all(len(line) <= width for line in lines)
    return "\n".join(lines) if fits else written(name, 18)


def _name_rows(ax: Axes, names: list[str]) -> None:
    points = min(8, 0.8 * room(ax)[1] / len(names))
    name_ticks(ax.yaxis, range(len(names)), names, fontsize=points)
    ax.set_ylim(len(names) - 0.4, -0.6)


def odds_ratios(
    model: Any,
    ratios: Any = None,
    lows: Any = None,
    highs: Any = None,
    *,
    names: Any = None,
    max_terms: int = 15,
    ax: Axes | None = None,
) -> Axes:
    """A logistic model's odds ratios and 95% intervals, or (names, ratios, lows, highs).

    Of more than `max_terms`, those whose intervals lie furthest from 1 are shown.
    """
    if ratios is None:
        terms, ratios, lows, highs = _from_summary(model, names)
    else:
        terms = given_names(model, len(ratios), "The list of terms", NAME_WIDTH)
    blank = np.full(len(terms), np.nan)
    ends = [blank if each is None else each for each in (lows, highs)]
    table = numbers([ratios, *ends], "The ratios and their intervals")
    logs = np.log(table.clip(1 / FURTHEST**2, FURTHEST**2))
    certain = np.where(np.isnan(logs[1]), abs(logs[0]), np.maximum(logs[1], -logs[2]))
    kept = np.sort(np.argsort(-certain, kind="stable")[: max(max_terms, 1)])
    ratio, low, high = np.exp(logs[:, kept])
    with panel(ax) as ax:
        ax.axvline(1, color=GREY, linewidth=0.9, dashes=(4, 3))
        ax.hlines(range(len(kept)), low, high, color=COLOURS[0], linewidth=1.4)
        ax.plot(ratio, range(len(kept)), "o", color=COLOURS[0], markersize=4.5)
        _ratio_axis(ax, np.concatenate([ratio, low, high, [1]]))
        _name_rows(ax, [terms[j] for j in kept])
        across = label("odds" if np.isfinite(low).any() else "odds_alone")
        some = label("some_terms", shown=len(kept), count=len(terms))
        name_axes(ax, across, some if len(kept) < len(terms) else label("term"), grid=True)
        return ax


def _ratio_axis(ax: Axes, shown: np.ndarray) -> None:
    low, high = np.clip([np.nanmin(shown), np.nanmax(shown)], 1 / FURTHEST, FURTHEST)
    pad = max((high / low) ** 0.06, 1.01)
    ax.set(xscale="log", xlim=(low / pad, high * pad))
    subs = (1, 2, 5) if high / low < 100 else (1,)
    locator = MaxNLocator(4) if high / low < 5 else LogLocator(subs=subs, numticks=6)
    ax.xaxis.set(major_locator=locator, minor_locator=NullLocator())
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))


def _from_summary(model: Any, names: Any) -> tuple[list[str], Any, Any, Any]:
    require(step := last_step(model), "summary")
    summary = step.summary()
    if summary.odds_ratio is None:
        raise UserError(f"Odds ratios need a logistic model, not {type(step).__name__}.")
    width, constant = step.n_features_in_, int(step.fit_intercept)
    kept = np.flatnonzero(np.arange(len(summary.terms)) % (width + constant) >= constant)
    if names is not None:
        columns = given_names(names, width, "names", NAME_WIDTH)
    else:
        found = step_names(model)
        found = summary.terms[constant : width + constant] if found is None else found
        columns = [literal(column, NAME_WIDTH) for column in found]
    terms = columns * (len(kept) // width)
    if summary.classes is not None:
        terms = [
            f"{literal(summary.classes[j], 12)}: {t}" for j, t in zip(kept, terms, strict=True)
        ]
    parts = (summary.odds_ratio, summary.odds_lower, summary.odds_upper)
    ratios, lows, highs = (None if part is None else part[kept] for part in parts)
    return terms, ratios, lows, highs
