"""Gaussians as ellipses: the points at Mahalanobis distance 1 and 2 from each mean."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse
from matplotlib.patheffects import withStroke
from sklearn.pipeline import Pipeline

from clearfit.errors import UserError
from clearfit.mixture.shapes import expanded
from clearfit.plot import scatter
from clearfit.plot.canvas import key, legend, name_axes, panel
from clearfit.plot.inputs import Classes, Space, check_width, last_step, numbers, require, target
from clearfit.plot.look import INK, colour
from clearfit.plot.wording import label

DISTANCES = {1: "-", 2: "--"}


def mixture_ellipses(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    names: Any = None,
    labels: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """A GaussianMixture, GaussianNB, KMeans or (means, covariances) pair, over the rows.

    The rows are coloured by `y`, or else by prediction.
    """
    means, covariances = _pair(model) if isinstance(model, tuple | list) else _gaussians(model)
    space = Space.of(means if X is None else X, 2, names, model)
    rows, own = space.rows[space.complete], getattr(model, "classes_", np.arange(len(means)))
    # An unsupervised component has no class, so it must not borrow the colour of one.
    matched = y is None or X is None or hasattr(model, "classes_") or not hasattr(model, "predict")
    if X is not None and y is not None:
        y = target(y, len(space.rows))[space.complete]
        classes = Classes.of(getattr(model, "classes_", []), y, labels=labels)
    else:
        if labels is None and not hasattr(model, "classes_"):
            kind = "component" if len(covariances) else "cluster"
            labels = [label(kind, number=k + 1) for k in own]
        classes = Classes.of(own, labels=labels)
        y = space.ask(model, "predict", rows) if hasattr(model, "predict") else None
    with panel(ax) as ax:
        if X is not None and y is not None:
            scatter.by_class(ax, rows, y, classes, alpha=0.6)
        elif X is not None:
            scatter.plain(ax, rows)
        matched = matched and len(classes.names) == len(means)
        for k, covariance in enumerate(covariances):
            _rings(ax, means[k], covariance, colour(k) if matched else INK)
        centre = {"color": INK, "markeredgecolor": "white", "markersize": 8, "zorder": 5}
        ax.plot(*means.T, "X", label=label("centre"), **centre)
        for distance, line in DISTANCES.items() if len(covariances) else ():
            key(ax, f"{distance}σ", color=INK, linewidth=1.2, linestyle=line)
        name_axes(ax, space.names[0], space.names[1])
        legend(ax)
        return ax


def _rings(ax: Axes, mean: np.ndarray, covariance: np.ndarray, shade: str) -> None:
    variances, directions = np.linalg.eigh(covariance)
    short, long = 2 * np.sqrt(variances.clip(0))
    angle = np.degrees(np.arctan2(directions[1, 1], directions[0, 1]))
    for distance, line in DISTANCES.items():
        ring = Ellipse(tuple(mean), distance * long, distance * short, angle=angle, fill=False)
        ring.set(edgecolor=shade, linestyle=line, linewidth=1.3, zorder=4)
        ring.set_path_effects([withStroke(linewidth=2.6, foreground="white")])
        ax.add_patch(ring)


def _pair(pair: Any) -> tuple[np.ndarray, np.ndarray]:
    arrays = [numbers(each, "The means and covariances") for each in pair]
    count = len(arrays[0]) if arrays and arrays[0].ndim else 0
    if [each.shape for each in arrays] != [(count, 2), (count, 2, 2)]:
        raise UserError("Give means of the shape (k, 2) and covariances of the shape (k, 2, 2).")
    return arrays[0], arrays[1]


def _gaussians(model: Any) -> tuple[np.ndarray, np.ndarray]:
    require(step := last_step(model), "means_", "theta_", "cluster_centers_")
    check_width(model, 2)
    check_width(step, 2)
    if hasattr(step, "cluster_centers_"):
        means, spreads = step.cluster_centers_, np.empty((0, 2, 2))
    elif hasattr(step, "theta_"):
        means, spreads = step.theta_, step.var_
    else:
        means = step.means_
        spreads = expanded(step.covariances_, step.covariance_type, len(means), 2, "covariances_")
    spreads = spreads[:, :, None] * np.eye(2) if spreads.ndim == 2 else spreads
    if isinstance(model, Pipeline) and len(model) > 1:
        return _in_original_units(model[:-1], means, spreads)
    return means, spreads


def _in_original_units(
    steps: Pipeline, means: np.ndarray, covariances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """If the steps are undone by x = zA + b, a mean becomes μA + b and a covariance AᵀΣA."""
    if hasattr(steps, "inverse_transform"):
        probes = np.vstack([np.zeros(2), np.eye(2), means, [-0.7, 1.9]])
        back = np.asarray(steps.inverse_transform(probes))
        A = back[1:3] - back[0]
        if np.allclose(probes @ A, back - back[0], atol=1e-6 * abs(A).max()):
            return back[3:-1], A.T @ covariances @ A
    raise UserError(
        "Only scaling and rotation keep an ellipse an ellipse, and this pipeline does more. "
        "Draw its last step on the transformed rows."
    )
