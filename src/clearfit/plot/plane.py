"""The plane w·x + b = 0 of a linear classifier of three columns.

It is found from `decision_function`, so a scaler in front of the model changes nothing. The work is
done in the unit cube that the axes show.
"""

from itertools import combinations, product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d.art3d import Poly3DCollection

from clearfit.errors import UserError
from clearfit.plot import fonts
from clearfit.plot.canvas import AXIS_ROOM, key, legend, panel
from clearfit.plot.inputs import Classes, Space, require, target
from clearfit.plot.look import GREY, INK
from clearfit.plot.scatter import by_class
from clearfit.plot.wording import label

CORNERS = np.array(list(product((0.0, 1.0), repeat=3)))
ELEVATION = 18  # Degrees.
SLANT = 0.2  # The cosine between the view and the normal: nearly edge-on, so both sides show.


def separating_plane(
    model: Any, X: Any, y: Any, *, names: Any = None, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Two classes in three dimensions, and the plane between them. `ax` must be 3-D."""
    if ax is not None and ax.name != "3d":
        raise UserError('This plot needs 3-D axes: use figure.add_subplot(projection="3d").')
    require(model, "decision_function")
    space = Space.of(X, 3, names, model)
    y = target(y, len(space.rows))[space.complete]
    classes = Classes.of(getattr(model, "classes_", []), y, labels=labels)
    low, high = space.limits(0.03).T
    normal, offset = _plane(model, space, low, high)
    with panel(ax, projection="3d") as axes:
        axes.computed_zorder = False
        by_class(axes, space.rows[space.complete], y, classes)
        if len(outline := _section(normal, offset)):
            sheet = [low + outline * (high - low)]
            look = {"facecolor": (GREY, 0.3), "edgecolor": INK, "linewidth": 0.7, "zorder": 4}
            axes.add_collection3d(Poly3DCollection(sheet, **look))
            key(axes, label("plane"), color=GREY, alpha=0.5, linewidth=6)
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), zlim=(low[2], high[2]))
        for axis, name in zip((axes.xaxis, axes.yaxis, axes.zaxis), space.names, strict=True):
            axis.set_label_text(name)
            axis.labelpad = -3
            axis.set_major_locator(MaxNLocator(4))
            axis.set_tick_params(pad=-1)
            fonts.fit_fonts(axis.label)
        axes.zaxis.labelpad = 2
        axes.zaxis.set_rotate_label(False)
        axes.zaxis.label.set_rotation(90)
        axes.view_init(ELEVATION, _azimuth(normal))
        axes.set_box_aspect((1, 1, 1), zoom=0.98)
        legend(axes, drop=16 - AXIS_ROOM)
        return axes


def _plane(model: Any, space: Space, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, float]:
    probes = np.vstack([CORNERS, np.random.default_rng(0).random((8, 3))])
    scores = space.ask(model, "decision_function", low + probes * (high - low))
    if scores.size != len(probes):
        raise UserError("One plane separates two classes, and this model has more. Fit it on two.")
    design = np.column_stack([probes, np.ones(len(probes))])
    weights = np.linalg.lstsq(design, scores.ravel())[0]
    if abs(design @ weights - scores.ravel()).max() > 1e-4 * abs(scores).max():
        raise UserError("This model's boundary is not a plane. Use a linear model.")
    return weights[:3], weights[3]


def _section(normal: np.ndarray, offset: float) -> np.ndarray:
    """Where the plane cuts the cube's edges, in order around the polygon."""
    heights = CORNERS @ normal + offset
    cuts = np.array(
        [
            a + (b - a) * above / (above - below)
            for (a, above), (b, below) in combinations(zip(CORNERS, heights, strict=True), 2)
            if abs(a - b).sum() == 1 and (above > 0) != (below > 0)
        ]
    )
    if len(cuts) == 0:
        return cuts
    across, up = np.linalg.svd(normal[None])[2][1:] @ (cuts - cuts.mean(axis=0)).T
    return cuts[np.argsort(np.arctan2(up, across))]


def _azimuth(normal: np.ndarray) -> float:
    """Of the views in which no axis points at the eye, the one nearest to the wanted slant."""
    degrees = np.array([angle for angle in range(-160, 0, 5) if 20 <= angle % 90 <= 70])
    turn, rise = np.radians(degrees), np.radians(ELEVATION)
    towards = np.cos(rise) * (normal[0] * np.cos(turn) + normal[1] * np.sin(turn))
    cosines = abs(towards + np.sin(rise) * normal[2]) / (np.linalg.norm(normal) or 1)
    return float(degrees[abs(cosines - SLANT).argmin()])
