"""How well a classifier did. Each function takes (model, X, y), or (y, its output)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from scipy.special import ndtri
from sklearn import metrics

from clearfit.errors import UserError
from clearfit.plot.canvas import legend, name_axes, name_columns, name_ticks, panel, room
from clearfit.plot.inputs import Classes, numbers, require, series, target
from clearfit.plot.look import COLOURS, GREY, INK, colour, marker, stroke
from clearfit.plot.wording import label

REFERENCE: dict[str, Any] = {"color": GREY, "linewidth": 0.9, "dashes": (4, 3), "zorder": 1}
MOST_TICKS = 20
SMALLEST_COUNT = 4.5  # Points. Below this the cells show shades only.


def confusion_matrix(
    model: Any, X: Any, y: Any = None, *, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Counts of true class (rows) by predicted class, shaded by their share of the row."""
    if y is None:
        y, predicted = _labels_first(model), X
    else:
        require(model, "predict")
        predicted = model.predict(X)
    predicted = target(predicted)
    y = target(y, len(predicted))
    classes = Classes.of(getattr(model, "classes_", []), y, predicted, labels=labels, width=16)
    size = len(classes.names)
    cells = classes.codes(y) * size + classes.codes(predicted)
    counts = np.bincount(cells, minlength=size**2).reshape(size, size)
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    with panel(ax) as ax:
        blues = LinearSegmentedColormap.from_list("share", ["#F7FAFC", COLOURS[0]])
        ax.imshow(shares, cmap=blues, vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        step, width = -(-size // MOST_TICKS), room(ax)[0] - 3.0 * max(map(len, classes.names))
        depth = name_columns(ax, range(0, size, step), classes.names[::step], width)
        name_ticks(ax.yaxis, range(0, size, step), classes.names[::step])
        _write_counts(ax, counts, shares, width / size, (room(ax)[1] - depth) / size)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        name_axes(ax, label("predicted"), label("true"))
        return ax


def _write_counts(
    ax: Axes, counts: np.ndarray, shares: np.ndarray, width: float, height: float
) -> None:
    points = min(11, 0.7 * height, 1.4 * width / len(f"{counts.max():,}"))
    if points < SMALLEST_COUNT:
        return
    for (row, column), count in np.ndenumerate(counts):
        if count or len(counts) <= 5:  # Among many classes, zeros would hide the mistakes.
            ink = "white" if shares[row, column] > 0.65 else INK
            text = ax.text(column, row, f"{count:,}", ha="center", va="center", color=ink)
            text.set(fontsize=points, in_layout=False)


def _labels_first(y: Any) -> Any:
    if hasattr(y, "predict"):
        raise UserError("With a model, give both X and y. Without one, give y and the output.")
    return y


class Contest(NamedTuple):
    """One class against the rest."""

    name: str
    positive: np.ndarray
    scores: np.ndarray


def _contests(model: Any, X: Any, y: Any, labels: Any, *methods: str) -> list[Contest]:
    """Of two classes the second is positive. With more, each that y holds takes its turn."""
    if y is None:
        y, outputs = target(_labels_first(model)), X
    else:
        require(model, *methods)
        outputs = getattr(model, next(name for name in methods if hasattr(model, name)))(X)
        y = target(y)
    classes = Classes.of(getattr(model, "classes_", []), y, labels=labels, width=18)
    codes, found = classes.codes(y), []
    if len(present := np.unique(codes)) < 2:
        raise UserError("y holds one class only. This plot needs rows of at least two.")
    for name, output in series(outputs, 28):
        scores = _columns(output, len(y), len(classes.names))
        if len(classes.names) == 2:
            found.append(Contest(name, codes == 1, scores[:, -1]))
            continue
        prefix = f"{name}: " if isinstance(outputs, Mapping) else ""
        found += [Contest(prefix + classes.names[k], codes == k, scores[:, k]) for k in present]
    return found


def _columns(output: Any, rows: int, classes: int) -> np.ndarray:
    scores = numbers(output, "The scores")
    if scores.shape not in [(rows, classes)] + [(rows,), (rows, 1)] * (classes == 2):
        raise UserError(
            f"For {rows:,} rows of {classes} classes the scores need the shape "
            f"({rows}, {classes}), not {scores.shape}."
        )
    if not np.isfinite(scores).all():
        raise UserError("The scores have missing or infinite values. Leave those rows out.")
    return scores.reshape(rows, -1)


def _with_figure(name: str, figure: str) -> str:
    return label("with_figure", name=name, figure=figure) if name else figure


def _unit_square(ax: Axes, across: str, up: str) -> Axes:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    name_axes(ax, label(across), label(up), grid=True)
    legend(ax)
    return ax


def roc_curve(
    model: Any, X: Any, y: Any = None, *, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """True against false positive rate, with the area under each curve in the legend."""
    contests = _contests(model, X, y, labels, "predict_proba", "decision_function")
    with panel(ax) as ax:
        for k, (name, positive, scores) in enumerate(contests):
            false, true, _ = metrics.roc_curve(positive, scores)
            area = f"AUC {metrics.auc(false, true):.3f}"
            ax.plot(false, true, label=_with_figure(name, area), **stroke(k))
        ax.plot([0, 1], [0, 1], label=label("chance"), **REFERENCE)
        return _unit_square(ax, "false_rate", "true_rate")


def precision_recall(
    model: Any, X: Any, y: Any = None, *, labels: Any = None, ax: Axes | None = None
) -> Axes:
    """Precision against recall, with each curve's average precision (AP) in the legend."""
    contests = _contests(model, X, y, labels, "predict_proba", "decision_function")
    with panel(ax) as ax:
        for k, (name, positive, scores) in enumerate(contests):
            precision, recall, _ = metrics.precision_recall_curve(
                positive, scores, drop_intermediate=True
            )
            name = _with_figure(name, f"AP {-np.diff(recall) @ precision[:-1]:.3f}")
            ax.plot(recall, precision, drawstyle="steps-post", label=name, **stroke(k))
        if len(rates := {contest.positive.mean() for contest in contests}) == 1:
            ax.axhline(rates.pop(), label=label("chance"), **REFERENCE)
        return _unit_square(ax, "recall", "precision")


def calibration(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    labels: Any = None,
    bins: int = 10,
    ax: Axes | None = None,
) -> Axes:
    """The share of positives in equal bins of predicted probability, with 95% Wilson intervals."""
    contests = _contests(model, X, y, labels, "predict_proba")
    if any(each.scores.min() < 0 or each.scores.max() > 1 for each in contests):
        raise UserError("Calibration needs probabilities, from 0 to 1. Use predict_proba.")
    if bins < 1:
        raise UserError(f"bins must be at least 1, not {bins}.")
    with panel(ax) as ax:
        for k, (name, positive, chances) in enumerate(contests):
            places = np.unique((chances * bins).astype(int).clip(0, bins - 1), return_inverse=True)
            rows = np.bincount(places[1])
            said, seen = (np.bincount(places[1], each) / rows for each in (chances, positive))
            ax.plot(said, seen, marker=marker(k), label=name or label("model"), **stroke(k))
            ax.vlines(said, *_wilson(seen, rows), color=colour(k), linewidth=0.9, alpha=0.5)
        ax.plot([0, 1], [0, 1], label=label("calibrated"), **REFERENCE)
        return _unit_square(ax, "said", "seen")


def _wilson(share: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pull = ndtri(0.975) ** 2 / rows
    centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (centre - reach) / (1 + pull), (centre + reach) / (1 + pull)
