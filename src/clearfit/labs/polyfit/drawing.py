"""The panels that several experiments share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clearfit import plot
from clearfit.labs.polyfit.settings import Settings
from clearfit.labs.polyfit.trials import SineDraw, typical
from clearfit.labs.session import Lab


def draw_fit(ax: Any, draw: SineDraw, models: Mapping[str, Any], title: str = "") -> None:
    """The training rows, the true sine and each model."""
    x, y = draw.train.X[:, 0], draw.train.y
    plot.polynomial_fit(models, x, y, truth=lambda x: np.sin(2 * np.pi * x), ax=ax)
    ax.set_title(title)


def draw_errors(
    ax: Any,
    lab: Lab[Settings],
    name: str,
    values: Sequence[float],
    logs: Mapping[str, np.ndarray],
    is_close_up: bool,
) -> None:
    """Geometric means with their intervals, against `values`. `logs` are (draws, values)."""
    label, noise = lab.text.label, lab.settings.noise
    means = {key: [typical(column) for column in each.T] for key, each in logs.items()}
    plot.validation_curve(
        values,
        {key: np.array([each.mean for each in row]) for key, row in means.items()},
        name=label(f"labels.{name}"),
        measure=label("labels.error"),
        log_x=name == "rows",
        log_y=not is_close_up,
        limit=noise,
        ax=ax,
    )
    for colour, row in zip(plot.COLOURS, means.values(), strict=False):
        lows, highs = [each.low for each in row], [each.high for each in row]
        ax.fill_between(values, lows, highs, color=colour, alpha=0.18, linewidth=0)
    if name == "rows":
        ax.set_xticks(values, map(str, values))
        ax.set_xticks([], minor=True)
    if is_close_up:
        ax.set_ylim(0, 1.3 * np.hypot(noise, 0.5**0.5))  # Predicting 0 errs by the root.
    else:
        ax.set_ylim(bottom=max(ax.get_ylim()[0], noise / 100))
    ax.set_title(label("labels.close_up" if is_close_up else "labels.whole"))
