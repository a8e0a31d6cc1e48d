"""Rows as points, with a colour and a marker for each class."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from clearfit.plot.canvas import legend, name_axes, panel
from clearfit.plot.inputs import Classes, Space, target
from clearfit.plot.look import GREY, colour, marker

MOST_POINTS = 2000
FEWEST_OF_A_CLASS = 50  # Thinning must not hide a rare class.


def points(
    X: Any, y: Any = None, *, names: Any = None, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Scatter two columns by class."""
    space = Space.of(X, 2, names)
    y = None if y is None else target(y, len(space.rows))
    classes = None if y is None else Classes.of(y, labels=labels)
    with panel(ax) as ax:
        if classes is None:
            plain(ax, space.rows[space.complete])
        else:
            by_class(ax, space.rows[space.complete], np.asarray(y)[space.complete], classes)
        name_axes(ax, space.names[0], space.names[1])
        legend(ax)
        return ax


def thinned(codes: np.ndarray) -> np.ndarray:
    """The places of a seeded sample that keeps the classes' shares."""
    if len(codes) <= MOST_POINTS:
        return np.arange(len(codes))
    random, kept = np.random.default_rng(0), []
    for code in np.unique(codes):
        members = np.flatnonzero(codes == code)
        count = max(len(members) * MOST_POINTS // len(codes), FEWEST_OF_A_CLASS)
        kept.append(random.choice(members, min(count, len(members)), replace=False))
    return np.sort(np.concatenate(kept))


def dot_area(count: int) -> float:
    return float(np.clip(260 / np.sqrt(count), 7, 36))


def plain(ax: Any, rows: np.ndarray, name: str = "") -> None:
    rows = rows[thinned(np.zeros(len(rows), int))]
    ax.scatter(*rows.T, s=dot_area(len(rows)), color=GREY, alpha=0.7, linewidths=0, label=name)


def by_class(
    ax: Any, rows: np.ndarray, y: np.ndarray, classes: Classes, alpha: float = 0.9
) -> np.ndarray:
    """Returns the places of the rows that were drawn."""
    codes = classes.codes(y)
    kept = thinned(codes)
    counts = np.bincount(codes[kept], minlength=len(classes.names))
    for code, name in enumerate(classes.names):
        ax.scatter(
            *rows[kept[codes[kept] == code]].T,
            s=dot_area(len(kept)),
            color=colour(code),
            marker=marker(code),
            edgecolors="white",
            linewidths=0.3,
            alpha=alpha,
            label=name,
            zorder=3 - counts[code] / len(kept),  # Rare classes lie on top.
            **({"depthshade": False} if rows.shape[1] == 3 else {}),
        )
    return kept
