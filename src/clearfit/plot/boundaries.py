"""A classifier of two columns, asked about every point of a grid."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree
from sklearn.pipeline import Pipeline

from clearfit.plot import fonts
from clearfit.plot.canvas import key, legend, name_axes, panel
from clearfit.plot.inputs import Classes, Space, last_step, mesh, numbers, require, target
from clearfit.plot.look import INK, colour, tint
from clearfit.plot.scatter import by_class, dot_area
from clearfit.plot.wording import label

CELLS = 220  # Along each axis.
ON_MARGIN = 1e-3  # Solvers stop about this near to a margin of exactly 1.


@dataclass(frozen=True)
class Scene:
    model: Any
    space: Space
    grid: np.ndarray  # (2, CELLS, CELLS): the coordinates of each cell.
    regions: np.ndarray  # (CELLS, CELLS): each cell's class, as a place in `classes`.
    classes: Classes
    rows: np.ndarray
    y: np.ndarray
    title: str | None  # Of the legend.

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, names: Any, labels: Any) -> "Scene":
        require(model, "predict")
        space = Space.of(X, 2, names, model)
        rows, title = space.rows[space.complete], label("predicted") if y is None else None
        if y is None:
            y = space.ask(model, "predict", rows).ravel()
        else:
            y = target(y, len(space.rows))[space.complete]
        grid = mesh(space.limits(), CELLS)
        predicted = space.ask(model, "predict", grid.reshape(2, -1).T).ravel()
        classes = Classes.of(getattr(model, "classes_", []), y, predicted, labels=labels)
        regions = classes.codes(predicted).reshape(CELLS, CELLS)
        return cls(model, space, grid, regions, classes, rows, y, title)

    def surfaces(self, method: str) -> np.ndarray:
        """(outputs, CELLS, CELLS)"""
        values = self.space.ask(self.model, method, self.grid.reshape(2, -1).T)
        return values.T.reshape(-1, CELLS, CELLS)

    def shade(self, ax: Axes) -> None:
        shades = np.array([tint(colour(k), 0.2) for k in range(len(self.classes.names))])
        ax.imshow(
            (255 * shades).astype(np.uint8)[self.regions],
            extent=tuple(self.space.limits().ravel()),
            origin="lower",
            aspect=ax.get_aspect(),
            interpolation="nearest",
        )

    def outline(self, ax: Axes) -> None:
        present = np.unique(self.regions)
        for code in present[1:]:
            # Smoothing by about a cell takes the stairs out of a slanted border.
            inside = gaussian_filter((self.regions == code).astype(float), 1.2)
            self.contour(ax, inside, 0.5, linewidths=0.9)

    def contour(self, ax: Axes, surface: np.ndarray, level: float, **look: Any) -> None:
        if surface.min() < level < surface.max():
            ax.contour(*self.grid, surface, [level], **{"colors": INK, "zorder": 3.5, **look})

    def scatter(self, ax: Axes) -> np.ndarray:
        return by_class(ax, self.rows, self.y, self.classes)

    def finish(self, ax: Axes) -> Axes:
        across, up = self.space.limits()
        ax.set(xlim=across, ylim=up)
        name_axes(ax, self.space.names[0], self.space.names[1])
        legend(ax, title=self.title)
        return ax


def decision_regions(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    names: Any = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Shade the plane by what `model.predict` says, under the rows."""
    scene = Scene.of(model, X, y, names, labels)
    with panel(ax) as ax:
        scene.shade(ax)
        scene.outline(ax)
        scene.scatter(ax)
        return scene.finish(ax)


def probability_contours(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    names: Any = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The probability of the second class; with more classes, each one's lines at 0.5 and 0.9."""
    require(model, "predict_proba")
    scene = Scene.of(model, X, y, names, labels)
    chances = scene.surfaces("predict_proba")
    codes = scene.classes.codes(getattr(model, "classes_", scene.classes.values))
    with panel(ax) as ax:
        scene.scatter(ax)
        if len(chances) == 2:
            _two_sided(ax, scene, chances[1], codes)
        else:
            scene.shade(ax)
            for code, chance in zip(codes, chances, strict=False):
                scene.contour(ax, chance, 0.5, colors=colour(code), linewidths=1.1)
                scene.contour(ax, chance, 0.9, colors=colour(code), linewidths=1, linestyles=":")
            key(ax, label("level", level=0.9), color=INK, linewidth=1, linestyle=":")
        key(ax, label("level", level=0.5), color=INK, linewidth=1.1)
        return scene.finish(ax)


def _two_sided(ax: Axes, scene: Scene, chance: np.ndarray, codes: np.ndarray) -> None:
    first, second = (tint(colour(code), 0.36) for code in codes[:2])
    shades = LinearSegmentedColormap.from_list("chance", [first, (1, 1, 1), second])
    levels = np.linspace(0, 1, 11)
    bands = ax.contourf(*scene.grid, chance.clip(1e-9, 1 - 1e-9), levels, cmap=shades, zorder=0)
    scene.contour(ax, chance, 0.5, linewidths=1.1)
    bar = ax.figure.colorbar(bands, cax=ax.inset_axes((1.03, 0, 0.04, 1)), ticks=[0, 0.5, 1])
    bar.set_label(label("chance_of", name=scene.classes.names[codes[1]]))
    fonts.fit_fonts(bar.ax.yaxis.label)


def svm_margins(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    names: Any = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The boundary f = 0, the margins f = ±1, and a ring around each support vector.

    With more than two classes there is no single f, so no margins are drawn.
    """
    require(model, "decision_function")
    scene = Scene.of(model, X, y, names, labels)
    scores = scene.surfaces("decision_function")
    with panel(ax) as ax:
        scene.shade(ax)
        drawn = scene.scatter(ax)
        if len(scores) == 1:
            scene.contour(ax, scores[0], 0, linewidths=1.3)
            for side in (-1, 1):
                scene.contour(ax, scores[0], side, linewidths=0.9, linestyles="--")
            key(ax, label("boundary"), color=INK, linewidth=1.3)
            key(ax, label("margin"), color=INK, linewidth=0.9, linestyle="--")
        else:
            scene.outline(ax)
        ringed = scene.rows[drawn][_supports(scene, drawn)]
        ring: dict[str, Any] = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.7}
        ax.scatter(*ringed.T, s=3.5 * dot_area(len(drawn)), label=label("support"), **ring)
        return scene.finish(ax)


def _supports(scene: Scene, drawn: np.ndarray) -> np.ndarray:
    """Which drawn rows the model lists as support vectors, or else lie within its margin."""
    model, rows = scene.model, scene.rows[drawn]
    if hasattr(last_step(model), "support_vectors_"):
        if isinstance(model, Pipeline) and len(model) > 1:
            rows = scene.space.ask(model[:-1], "transform", rows)
        vectors = numbers(last_step(model).support_vectors_, "support_vectors_")
        scale = np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
        return KDTree(vectors / scale).query(rows / scale)[0] < 1e-5
    scores = scene.space.ask(model, "decision_function", rows).reshape(len(rows), -1)
    classes = np.asarray(getattr(model, "classes_", scene.classes.values))[-scores.shape[1] :]
    signs = np.where(scene.y[drawn, None] == classes, 1, -1)
    return (signs * scores <= 1 + ON_MARGIN).any(axis=1)
